from pathlib import Path

import pytest
import toy
from toy import FORMAT_1, write_recipe

from ske import SkeError, Vote, load, read_sentences, resources
from ske.storage.manifests import MemberManifest, read_manifest
from ske.workspace.recipes import load_recipe


@pytest.mark.parametrize(
    "path", sorted(resources.RECIPES_DIRECTORY.glob("*.toml")), ids=lambda path: path.stem
)
def test_packaged_recipe_loads(path):
    assert load_recipe(path).format == 2


# The hashes in the names of the stored run, and those that format 1 computes with "nearest".
NEAREST_HASHES = {
    "107709b623b7": "a3c5d7ae3a8f",
    "e4b1f4af70c2": "771b57f9e942",
    "028ed8bdbd94": "86bb622e4024",
}
RUN = Path("ensemble/runs/data-default")


def replace_hashes(text):
    for old, new in NEAREST_HASHES.items():
        text = text.replace(old, new)
    return text


@pytest.fixture
def nearest_project():
    """The format-1 project, as if it had been trained with `placement = "nearest"`."""
    for source in FORMAT_1.rglob("*.*"):
        target = Path(replace_hashes(str(source.relative_to(FORMAT_1))))
        target.parent.mkdir(parents=True, exist_ok=True)
        content = source.read_bytes()
        if source.name in ("default.toml", "run.json", "member.json", "export.json"):
            content = replace_hashes(content.decode()).replace("likeliest", "nearest").encode()
        target.write_bytes(content)


@pytest.mark.parametrize("model", [RUN, "export"], ids=["run", "export"])
def test_model_with_obsolete_placement_gives_same_triples(nearest_project, model):
    expected = list(read_sentences("extracted.json"))
    predicted = load(model, all_votes=True).extract([sentence.text for sentence in expected])
    assert list(map(toy.facts, predicted)) == list(map(toy.facts, expected))


def test_obsolete_placement_is_migrated_only_for_new_members(ske, nearest_project):
    assert "up to date" in ske("train").stderr
    arguments = write_recipe("default", "members.min_steps = 2", "vote = { n = 1, m = 1 }")
    stored_paths = set(RUN.glob("members/*/member.json"))
    assert '"nearest" was removed' in ske("train", *arguments, "--run", RUN).stderr
    [path] = set(RUN.glob("members/*/member.json")) - stored_paths
    assert read_manifest(path, MemberManifest).network.placement == "likeliest"


def test_impossible_vote_reports_key_and_value():
    with pytest.raises(SkeError, match=r"vote.n must be between 1 and vote.m \(5\), got 7"):
        Vote(n=7, m=5)
