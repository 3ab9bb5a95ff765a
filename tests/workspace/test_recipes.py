from pathlib import Path

import pytest

from ske import SkeError
from ske.workspace.recipes import load_recipe, migrate_recipe


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[members]\n\nepoch = 2", "mine.toml:3: .*did you mean 'epochs'"),
        ("[vote]\nprobability = 40", "mine.toml:2: vote.probability"),
        ("[vote]\nm = 5", "mine.toml: (a vote of 7 in 5|vote.n must be between 1 and vote.m)"),
        ("format = 3", "mine.toml:1: format"),
        ('base = "quik"', "did you mean 'quick'"),
        ('base = "mine.toml"', "its own base"),
    ],
    ids=["unknown-key", "out-of-range", "n-above-m", "later-format", "unknown-base", "base-cycle"],
)
def test_recipe_error_names_file_and_key(content, message):
    Path("mine.toml").write_text(content)
    with pytest.raises(SkeError, match=message):
        load_recipe("mine.toml")


def test_run_with_several_trunks_keeps_them():
    Path("mine.toml").write_text("trunk.count = 2")
    recipe = load_recipe("mine.toml")
    assert migrate_recipe(recipe, recipe) == recipe
    assert migrate_recipe(recipe, None) == load_recipe()
