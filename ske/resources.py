"""Paths of the packaged rules, recipes and sample data."""

from pathlib import Path
from typing import Any

PACKAGE_DIRECTORY = Path(__file__).parent
# The wheel carries copies of the checkout's `rules/` and `ensemble/`.
_RESOURCE_DIRECTORY = (
    PACKAGE_DIRECTORY / "packaged"
    if (PACKAGE_DIRECTORY / "packaged").is_dir()
    else PACKAGE_DIRECTORY.parent
)
RULES_DIRECTORY = _RESOURCE_DIRECTORY / "rules"
RECIPES_DIRECTORY = _RESOURCE_DIRECTORY / "ensemble"
RETIRED_RECIPES_DIRECTORY = RECIPES_DIRECTORY / "retired"
SAMPLE_DIRECTORY = PACKAGE_DIRECTORY / "sample"


def render_template(name: str, **values: Any) -> str:
    """Render a self-contained page from `ske/web`. All `values` are escaped."""
    import jinja2  # deferred: every command imports this module

    environment = jinja2.Environment(loader=jinja2.PackageLoader("ske", "web"), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment.get_template(name).render(values)
