from pathlib import Path

import toy

from ske import resources
from ske.workspace.dataset import choose_data_directory
from ske.workspace.recipes import load_recipe


def test_init_preserves_existing_files(ske):
    ske("init", ".")
    assert load_recipe() == load_recipe(resources.RECIPES_DIRECTORY / "default.toml")
    assert choose_data_directory(None) == resources.SAMPLE_DIRECTORY
    assert "rules: rules" in ske("rules", "check").stderr
    Path("ensemble/default.toml").write_text("seed = 5")
    toy.write(Path("data/train.json"), toy.sentences(3, 0))
    ske("init", ".")
    assert (load_recipe("quick").seed, choose_data_directory(None)) == (5, Path("data"))
