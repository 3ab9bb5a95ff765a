"""Exports leak no training data, users' files survive, and damaged files are detected."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import toy
from msgspec.structs import replace
from test_stored_formats import FORMAT_1, RUN

from ske import SkeError, export, load, load_rules, read_sentences, resources
from ske.storage.hashing import compute_digest
from ske.storage.manifests import read_facts, write_manifest
from ske.workspace.dataset import load_dataset
from ske.workspace.plan import make_plan
from ske.workspace.recipes import load_recipe, write_vote
from ske.workspace.run_directory import LATEST_RUN_FILE, find_latest_run, open_run

TEXTS = [sentence.text for sentence in read_sentences(FORMAT_1 / "data/dev.json")]
USER_RULE = '[[rule]]\nname = "mine"\nkind = "deduplicate"\n'
RESCUE_RULE = '[[rule]]\nname = "authors"\nkind = "rescue"\nvotes = 0\npredicates = ["作者"]\n'


@pytest.fixture(scope="module")
def upgraded_project(tmp_path_factory, ske):
    directory = tmp_path_factory.mktemp("upgraded")
    shutil.copytree(FORMAT_1, directory, dirs_exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        ske("run")
        ske("export")
    return directory


@pytest.fixture
def small_project(upgraded_project, tmp_path):
    shutil.copytree(upgraded_project, tmp_path, dirs_exist_ok=True)


def write_file(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content, encoding="utf-8")


def zero_middle(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 64] = bytes(64)
    path.write_bytes(content)


def test_default_export_contains_no_planted_name(ske):
    names = "Zqxtitle", "Zqxauthor"
    planted = toy.sentence(f"《{names[0]}》是{names[1]}写的", (names[0], "作者", names[1]))
    repeated = toy.sentence(planted.text + "小说", (names[0], "作者", names[1]))
    toy.write(Path("data/train.json"), [*toy.sentences(40, 0), planted, repeated])
    toy.write(Path("data/dev.json"), toy.sentences(5, 1))
    write_file("mine.toml", 'base = "lstm"\nmembers = {epochs = 0.1, min_steps = 3, patience = 0}')
    examples = "".join(f'[[rule.example]]\ntext = "{text}"\n' for text in (planted.text, "own"))
    write_file("rules/mine.toml", USER_RULE + examples)
    ske("run", "--recipe", "mine.toml", "--run", "run")
    assert any(b"Zqxauthor" in path.read_bytes() for path in Path("run").rglob("tokenizer.json"))
    export(folder="run", output="model")
    for path in filter(Path.is_file, Path("model").rglob("*")):
        assert not [name for name in names if name.encode() in path.read_bytes()], path
    run_model, exported_model = load("run"), load("model")
    assert [example.text for example in exported_model.rules.rules[0].example] == ["own"]
    for text in (planted.text, "没见过的词 [CLS] [UNK]"):
        expected = run_model.ensemble.inputs[0].tokenizer(text)
        assert exported_model.ensemble.inputs[0].tokenizer(text) == expected


def test_export_includes_facts_only_on_request(ske, small_project):
    assert not read_facts(Path("export")).facts
    write_file("rules/facts.toml", RESCUE_RULE)
    for command in (["export"], ["extract", "export", "data/dev.json", "--rules", "rules"]):
        assert "omits: 'authors'" in ske(*command, fails=True).stderr
    ske("export", "--include-facts")
    expected = tuple(fact for fact in read_facts(RUN).facts if fact[1] == "作者")
    assert read_facts(Path("export")).facts == expected != ()
    assert load("export").extract(TEXTS) == load(RUN).extract(TEXTS)


def test_extraction_leaves_the_home_directory_empty(tmp_path):
    Path("home").mkdir()
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("ORT_", "XDG_", "CI"))}
    command = [sys.executable, "-m", "ske", "extract", FORMAT_1 / "export"]
    environment["HOME"] = str(tmp_path / "home")
    subprocess.run(command, input=TEXTS[0].encode(), env=environment, check=True)
    assert not list(Path("home").iterdir())


@pytest.mark.parametrize(
    ("command", "model"), [("export", Path("export")), ("run", RUN)], ids=["export", "run"]
)
def test_user_files_in_a_model_survive(ske, small_project, command, model):
    user_files = {"rules/mine.toml": USER_RULE, "rules/a/b.txt": "b", "members/notes.txt": "c"}
    for name, content in (user_files | {"rules/10-normalization.toml": "# edited"}).items():
        write_file(model / name, content)
    Path("rules/15-dates.toml").unlink()
    ske(command)
    ske(command)
    assert {name: (model / name).read_text() for name in user_files} == user_files
    assert [path.read_text() for path in model.glob("rules/*.bak")] == ["# edited"]
    assert not (model / "rules/15-dates.toml").exists()
    assert not (model / "rules/05-known-facts.toml").exists()


@pytest.mark.parametrize("is_absolute", [False, True], ids=["relative", "absolute"])
def test_copied_project_uses_its_own_run(tmp_path, monkeypatch, is_absolute):
    shutil.copytree(FORMAT_1 / RUN, "original/run")
    monkeypatch.chdir("original")
    open_run(Path("run").resolve()).mark_latest()
    if is_absolute:  # as in format 1
        LATEST_RUN_FILE.write_text(str(Path("run").resolve()))
    shutil.copytree(".", tmp_path / "copy")
    monkeypatch.chdir(tmp_path / "copy")
    assert find_latest_run() == Path("run")


def test_rule_directory_precedence():
    write_file("rules/firewall.txt", "deny")
    write_file("rules/linter.toml", 'title = "linter"\n[[rules]]\nid = "a"')
    assert load_rules(model=FORMAT_1 / RUN).directory == FORMAT_1 / RUN / "rules"
    assert load_rules().directory == resources.RULES_DIRECTORY
    write_file("rules/linter.toml", USER_RULE.replace("[[rule]]", "[[rules]]"))
    with pytest.raises(SkeError, match="did you mean 'rule'"):
        load_rules()
    write_file("rules/linter.toml", USER_RULE)
    assert load_rules(model=FORMAT_1 / RUN).directory == Path("rules")
    assert load(FORMAT_1 / "export").rules.directory == FORMAT_1 / "export/rules"


def test_vote_saves_the_project_rules_with_the_run(ske, small_project):
    write_file("trial/mine.toml", USER_RULE)
    ske("vote", "--rules", "trial")
    assert not (RUN / "rules/mine.toml").exists()
    write_file("rules/mine.toml", USER_RULE)
    ske("vote")
    assert load_rules(RUN / "rules").rules == load_rules("rules").rules


@pytest.mark.parametrize("has_checksums", [True, False], ids=["checksums", "format-1"])
@pytest.mark.parametrize("command", ["vote", "run"])
def test_emptied_derived_files_are_rebuilt(ske, small_project, command, has_checksums):
    expected = Path("submissions/test.json").read_bytes()
    for pattern in ("votes/*/*.json", "candidates/*/0[12]*.json", "calibrations/*.json"):
        for path in RUN.glob(pattern):
            path.write_bytes(b"")
            if not has_checksums:
                path.with_name(f".{path.name}.crc32").unlink(missing_ok=True)
    ske(command)
    assert Path("submissions/test.json").read_bytes() == expected


def test_emptied_texts_are_refused(ske, small_project):
    (RUN / "data/test.json").write_bytes(b"")
    assert "test.json" in ske("vote", fails=True).stderr
    assert Path("submissions/test.json").stat().st_size


@pytest.mark.parametrize("has_checksum", [True, False], ids=["checksum", "format-1"])
def test_damaged_graph_is_compiled_again(ske, small_project, has_checksum):
    [path] = RUN.glob("encoders/*/encoder.onnx")
    expected = path.read_bytes()
    zero_middle(path)
    if not has_checksum:
        path.with_name(".encoder.onnx.crc32").unlink()
    damaged = path.read_bytes()
    assert load(RUN).extract(TEXTS) == load("export").extract(TEXTS)
    assert path.read_bytes() == damaged
    ske("train")
    assert path.read_bytes() == expected


def test_load_writes_nothing_to_a_run_without_valid_derived_files(small_project):
    expected = load(RUN).extract(TEXTS)
    shutil.rmtree(RUN / "calibrations")
    shutil.rmtree(RUN / "votes")
    next(RUN.glob("members/*/emit.onnx")).unlink()
    next(RUN.glob("candidates/dev/01-*.json")).write_bytes(b"")
    modification_times = {path: path.stat().st_mtime_ns for path in RUN.rglob("*")}
    assert load(RUN).extract(TEXTS) == expected
    assert {path: path.stat().st_mtime_ns for path in RUN.rglob("*")} == modification_times


@pytest.mark.parametrize("name", ["encoder.onnx", "network.safetensors", "tokenizer.json"])
def test_damaged_export_names_the_file(small_project, name):
    zero_middle(next(Path("export").rglob(name)))
    with pytest.raises(SkeError, match=f"{name} is missing or damaged"):
        load("export")


def test_temporary_files_of_exited_processes_are_deleted(ske, small_project):
    with subprocess.Popen([sys.executable, "-c", ""]) as process:
        suffix = f"{process.pid}.partial"
    for path in (RUN / f"votes/.a.json.{suffix}", f"submissions/.test.zip.{suffix}"):
        write_file(path, "")
    live_path = Path(f"submissions/.test.zip.{os.getppid()}.partial")
    live_path.touch()
    write_file("export/rules/notes.txt", "mine")
    Path(f".export.{suffix}").mkdir()
    Path("export").rename(f".export.{suffix}/old")  # killed between the two renames
    ske("vote")
    ske("export")
    assert list(Path().rglob(".*.partial")) == [live_path]
    assert Path("export/rules/notes.txt").read_text() == "mine"


def test_format_1_run_keeps_the_hash_of_a_float_zero(ske, small_project):
    run = open_run(RUN)
    recipe = run.manifest.recipe
    recipe = replace(recipe, members=replace(recipe.members, adversarial=0.0))
    plan = make_plan(RUN, recipe, load_dataset(Path("data")))
    for old_path, new_path in zip(run.list_members(), plan.list_members(), strict=True):
        assert old_path.name != new_path.name
        old_path.rename(new_path)
    members = tuple(f"members/{path.name}" for path in plan.list_members())
    write_manifest(RUN / "run.json", replace(run.manifest, recipe=recipe, members=members))
    assert "up to date" in ske("train").stderr
    assert json.loads((RUN / "run.json").read_bytes())["members"] == list(members)


@pytest.mark.parametrize("key", ["trunk.adversarial", "data.negatives", "members.adversarial"])
@pytest.mark.parametrize("values", [("0", "0.0", "-0.0"), ("1", "1.0")], ids=["zero", "one"])
def test_equal_values_give_equal_hashes(key, values):
    hashes = set()
    for value in values:
        write_file("mine.toml", f"{key} = {value}")
        hashes.add(compute_digest(load_recipe("mine.toml")))
    assert len(hashes) == 1


@pytest.mark.parametrize("name", [path.stem for path in resources.RECIPES_DIRECTORY.glob("*.toml")])
def test_tuned_recipe_reproduces_every_setting(name):
    recipe = load_recipe(name)
    write_file("ensemble/default.toml", "data.train_on_dev = true\ntrunk.adversarial = 1")
    write_vote(recipe, Path("tuned.toml"))
    assert load_recipe("tuned.toml") == recipe


def test_typo_is_reported_in_the_file_that_has_it():
    write_file("ensemble/default.toml", "[members]\nepoch = 2")
    with pytest.raises(SkeError, match=r"^ensemble/default.toml:2: .*'epochs'"):
        load_recipe("folds")


@pytest.mark.parametrize("base", ["common", "common.toml", "../recipes/common.toml"])
def test_base_resolves_against_the_recipe_directory(base):
    write_file("common.toml", "seed = 2")
    write_file("recipes/common.toml", "seed = 3")
    write_file("recipes/mine.toml", f'base = "{base}"')
    assert load_recipe("recipes/mine.toml").seed == 3
