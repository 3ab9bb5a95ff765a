"""Finding, loading and updating recipe files."""

from pathlib import Path
from typing import Any

import msgspec
import tomlkit
from msgspec.structs import asdict, replace

from ske import resources
from ske.config import Recipe
from ske.errors import SkeError, format_suggestion
from ske.progress import logger
from ske.storage.atomic import write_atomic_bytes
from ske.storage.toml import TomlFile, read_toml

DEFAULT_RECIPE = "default"
THRESHOLD_KEYS = ("n", "probability", "log_likelihood", "predicates", "threshold", "weights")
# A format-1 recipe with every table, as `ske init` and `ske tune -o` wrote it, describes its run in
# full. It gets these values for the later keys, so that the run stays up to date.
FORMAT_1_TABLES = {"data", "encoder", "network", "trunk", "members", "student", "vote"}
FORMAT_1_VALUES: dict[str, dict[str, Any]] = {
    "data": {"augment": False},
    "network": {"extended": False},
    "trunk": {"kinds": ()},
}


def find_recipe(name: str | Path, directory: Path | None = None, *, is_base: bool = False) -> Path:
    """Resolve a path or a name in `directory`, else a name in `./ensemble` or the package.

    With `is_base`, retired recipes are found too, so that stored recipes keep their settings.
    """
    search_path = [
        *([directory] if directory else []),
        Path("ensemble"),
        resources.RECIPES_DIRECTORY,
    ]
    for path in (
        Path(directory or "", name),
        *(search_directory / f"{name}.toml" for search_directory in search_path),
        *([resources.RETIRED_RECIPES_DIRECTORY / f"{name}.toml"] if is_base else []),
    ):
        if path.is_file():
            return path
    names: set[str] = set()
    for search_directory in search_path:
        names.update(path.stem for path in search_directory.glob("*.toml"))
    recipe_names = sorted(names)
    suggestion = format_suggestion(str(name), recipe_names)
    raise SkeError(f"no recipe {str(name)!r} among {', '.join(recipe_names)}{suggestion}")


def load_recipe(name: str | Path = DEFAULT_RECIPE) -> Recipe:
    """Load a recipe. Omitted keys are inherited from the recipe in its `base`, or `default`."""
    return _convert_chain(_read_chain(find_recipe(name), ()))


def migrate_recipe(recipe: Recipe, stored_recipe: Recipe | None) -> Recipe:
    """Preserve the hashes of a format-1 run, in which `adversarial = 0.0` differs from `0`.

    The obsolete `trunk.count` applies only to a run that already has that many trunks.
    """
    if recipe.trunk.count not in (1, stored_recipe and stored_recipe.trunk.count):
        logger.warning(
            "trunk.count is removed, so this run has one trunk; for several, train runs with "
            "different seeds and combine them with `ske blend`"
        )
        recipe = replace(recipe, trunk=replace(recipe.trunk, count=1))
    if stored_recipe is None:
        return recipe
    for stage in ("trunk", "members"):
        settings, stored_value = getattr(recipe, stage), getattr(stored_recipe, stage).adversarial
        if settings.adversarial == stored_value:
            changes: dict[str, Any] = {stage: replace(settings, adversarial=stored_value)}
            recipe = replace(recipe, **changes)
    return recipe


def write_vote(recipe: Recipe, path: Path) -> None:
    """Replace the [vote] table at `path` with `recipe.vote`. A new file gets the whole recipe."""
    # Defaults are written too: an omitted key would take its value from the base recipe.
    tables = {}
    for key, value in asdict(recipe).items():
        tables[key] = msgspec.to_builtins(
            asdict(value) if isinstance(value, msgspec.Struct) else value
        )
    del tables["vote"]["member_thresholds"]
    if recipe.vote.select is not False:  # the values imply it; see `_merge_vote_table`
        del tables["vote"]["select"]
    document = tomlkit.parse(read_toml(path).content if path.exists() else tomlkit.dumps(tables))
    table = document.setdefault("vote", tomlkit.table())
    # Inline, since among dotted keys a new table header would capture the keys after it.
    predicate_table = tomlkit.inline_table()
    predicate_table.update(tables["vote"]["predicates"])
    table.pop("predicates", None)
    table.update(tables["vote"] | {"predicates": predicate_table})
    write_atomic_bytes(path, tomlkit.dumps(document).encode())


def _read_chain(path: Path, descendants: tuple[Path, ...]) -> list[TomlFile]:
    """Return the packaged default, each recipe derived from it, and last the one at `path`."""
    file = read_toml(path)
    if path.resolve() == (resources.RECIPES_DIRECTORY / f"{DEFAULT_RECIPE}.toml").resolve():
        return [file]
    if path.resolve() in descendants:
        raise file.make_error(".base", "this recipe is its own base")
    name = str(file.table.pop("base", DEFAULT_RECIPE))
    # A packaged recipe inherits from the project's recipes, and a user's `default.toml` from the
    # packaged one.
    packaged_directories = (resources.RECIPES_DIRECTORY, resources.RETIRED_RECIPES_DIRECTORY)
    is_packaged = path.parent.resolve() in map(Path.resolve, packaged_directories)
    if name == path.stem:
        packaged_paths = (directory / f"{name}.toml" for directory in packaged_directories)
        base_path = next(filter(Path.is_file, packaged_paths), path)
    else:
        try:
            base_path = find_recipe(name, None if is_packaged else path.parent, is_base=True)
        except SkeError as error:
            raise file.make_error(".base", str(error)) from error
    return [*_read_chain(base_path, (*descendants, path.resolve())), file]


def _convert_chain(files: list[TomlFile]) -> Recipe:
    """Merge and validate `files`. An error is reported in the file that introduced it."""
    try:
        return files[-1].convert(Recipe, _merge_tables(files))
    except SkeError as error:
        try:
            if len(files) > 1:
                _convert_chain(files[:-1])
        except SkeError as base_error:
            if str(base_error.__cause__) == str(error.__cause__):
                raise
        raise


def _merge_tables(files: list[TomlFile]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for file in files:
        is_full_format_1 = file.table.get("format") == 1 and file.table.keys() >= FORMAT_1_TABLES
        for key, value in file.table.items():
            if isinstance(value, dict):
                inherited = table[key] if isinstance(table.get(key), dict) else {}
                if is_full_format_1:
                    value = FORMAT_1_VALUES.get(key, {}) | value
                if "epochs" in value:  # an inherited time budget would override it
                    value = {"minutes": 0} | value
                if "augment" in value:  # which replaces `negatives`
                    value = {"negatives": 0} | value
                value = {name: _normalize_number(name, item) for name, item in value.items()}
                value = _merge_vote_table(inherited, value) if key == "vote" else inherited | value
            table[key] = value
    return table


def _merge_vote_table(inherited: dict[str, Any], table: dict[str, Any]) -> dict[str, Any]:
    """A table that changes a threshold turns the selection off; copied values do not.

    A change of `n` together with `m` sets the ensemble's size, which often forces a new `n`.
    """
    if not inherited:
        return {"select": True} | table
    changed_keys = {
        key for key, value in table.items() if (value or 0) != (inherited.get(key) or 0)
    }
    if "m" in changed_keys:
        changed_keys.discard("n")
    is_edited = not changed_keys.isdisjoint(THRESHOLD_KEYS)
    if is_edited and inherited["select"]:
        inherited = inherited | {"select": None}
    if is_edited or "select" in table or "m" in changed_keys:  # a soft vote fits only its ensemble
        inherited = inherited | {"threshold": 0, "weights": []}
    return inherited | table


def _normalize_number(key: str, value: Any) -> Any:
    """Give equal numbers one representation, and so one hash: 0, 0.0 and -0.0."""
    is_integral = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if is_integral and key in ("adversarial", "negatives") else value
