from pathlib import Path

from test_stored_formats import FORMAT_1

from ske.workspace.dataset import load_dataset
from ske.workspace.plan import make_plan
from ske.workspace.recipes import load_recipe

# The tables of a project's copy of the default recipe, with the values that have changed since.
RELEASED_DEFAULTS = """
format = 1
data.negatives = 0.2
encoder = {}
network.kinds = ["proposal", "tagging"]
trunk = { epochs = 3, encoder_learning_rate = 7e-5 }
members = { epochs = 2, min_steps = 800 }
student = {}
vote = {}
"""


def test_member_hashes_match_format_1():
    dataset = load_dataset(FORMAT_1 / "data")
    Path("released.toml").write_text(RELEASED_DEFAULTS)
    members = make_plan(Path("run"), load_recipe("released.toml"), dataset).list_members()
    assert [member.name for member in members[:2]] == ["01-3c78526bb45f", "02-c99aaa5455e7"]
