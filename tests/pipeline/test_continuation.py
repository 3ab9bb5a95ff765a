import json
import shutil
from pathlib import Path

import pytest
import toy
from safetensors.numpy import load_file

import ske
from ske.pipeline import train
from ske.workspace.run_directory import open_run, read_dev_texts

SHORT_SCHEDULE = "trunk.min_steps = 9", "members.min_steps = 2", "vote = { n = 1, m = 1 }"


def write_data(count, *extra_sentences):
    """Write distinct training texts without a dev file. A larger `count` appends texts."""
    distinct = {sentence.text: sentence for sentence in toy.sentences(200, seed=0)}
    toy.write(Path("data/train.json"), [*list(distinct.values())[:count], *extra_sentences])


def train_run(directory, continue_from=None, recipe="custom.toml"):
    ske.train("data", recipe=recipe, folder=directory, continue_from=continue_from)
    return open_run(directory)


def find_trunk(run):
    member = run.list_members()[0]
    return (member / json.loads((member / "member.json").read_text())["encoder"]).resolve()


@pytest.fixture(scope="module")
def first_round(tmp_path_factory, encoder):
    directory = tmp_path_factory.mktemp("first-round")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(directory)
        Path("toy.toml").write_text(toy.RECIPE.format(encoder=encoder.as_posix()))
        toy.write_recipe("toy", *SHORT_SCHEDULE)
        write_data(40)
        train_run("first")
    return directory


@pytest.fixture(autouse=True)
def _copy_first_round(first_round, tmp_path):
    shutil.copytree(first_round, tmp_path, dirs_exist_ok=True)


def forbid_training(monkeypatch):
    monkeypatch.setattr(train, "train_missing_members", lambda *_: pytest.fail("retrained"))


def test_run_continues_from_itself_once(monkeypatch):
    first_trunk, first_dev = find_trunk(open_run("first")), read_dev_texts(Path("first"))
    assert find_trunk(train_run("first", "first")) == first_trunk
    write_data(80, toy.sentence("林舟生在北京", ("林舟", "出生地", "北京")))
    run = train_run("first", "first")
    assert len(json.loads((first_trunk / "losses.json").read_text())) == 9
    assert len(json.loads((find_trunk(run) / "losses.json").read_text())) == 3
    initial, expected = (
        load_file(directory / "model.safetensors")
        for directory in (Path("first/encoders", run.manifest.initial_trunk), first_trunk)
    )
    assert all((initial[name] == expected[name]).all() for name in expected)
    assert set(first_dev) < set(read_dev_texts(Path("first")))
    with monkeypatch.context() as patch:
        forbid_training(patch)
        assert train_run("first", "first").manifest == run.manifest
        assert train_run("first").manifest == run.manifest
    write_data(90)
    assert train_run("first").manifest.initial_trunk is None


def test_interrupted_continuation_resumes_without_its_source(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    write_data(80)
    with monkeypatch.context() as patch:
        patch.setattr(train, "_train_members", interrupt)
        with pytest.raises(KeyboardInterrupt):
            train_run("second", "first")
    [trunk] = Path("second/encoders").glob("tuned-*")
    shutil.rmtree("first")
    run = train_run("second", "first")
    assert find_trunk(run) == trunk.resolve()
    assert len(ske.load("second").extract(["林舟毕业于北京大学"])) == 1
    forbid_training(monkeypatch)
    assert train_run("second", "first").manifest == run.manifest


def test_dev_text_that_an_ancestor_trained_on_is_refused():
    leaked = next(iter(ske.read_sentences("first/data/train.json")))
    toy.write(Path("data/train.json"), toy.sentences(20, seed=5))
    train_run("second", "first")
    toy.write(Path("data/dev.json"), [leaked])
    for source in ("first", "second"):
        with pytest.raises(ske.SkeError, match=f"trained on this run's dev texts.*{leaked.text}"):
            train_run("third", source)
    assert not Path("third").exists()


def test_source_without_a_usable_trunk_is_refused(ske):
    for name, key, value in (
        ("blend", "sources", [{"name": "first", "member_count": 1, "has_models": True}]),
        ("frozen", "trunk", {"tuned_layers": 0}),
        ("shallow", "encoder", {"layers": 1}),
    ):
        manifest_path = shutil.copytree(Path("first"), Path(name)) / "run.json"
        manifest = json.loads(manifest_path.read_text())
        if key in manifest:
            manifest[key] = value
        else:
            manifest["recipe"][key] |= value
        manifest_path.write_text(json.dumps(manifest))
    for source, recipe, expected in (
        (toy.FORMAT_1 / "export", "custom.toml", "an export has no trainable weights"),
        ("blend", "custom.toml", "a blend has no single trunk"),
        ("frozen", "custom.toml", "it has no tuned trunk"),
        ("shallow", "custom.toml", "only encoder.window may differ"),
        ("absent", "custom.toml", "is not a trained run"),
        ("first", "quick", "trunk.tuned_layers 0"),
    ):
        arguments = "--recipe", recipe, "--run", "second", "--continue-from", source
        assert expected in ske("run", *arguments, fails=True).output
