import shutil
from pathlib import Path


def test_overridden_model_rules_are_logged(ske, project):
    command = "extract", "run", "data/dev.json"
    shutil.copytree("run/rules", "rules")
    assert "differs" not in ske(*command).stderr
    Path("rules/15-dates.toml").unlink()
    assert "./rules differs from run/rules" in ske(*command).stderr
