import shutil
from pathlib import Path

import pytest
from toy import FORMAT_1

from ske import load, load_rules, resources
from ske.rules.additions import Rescue
from ske.rules.context import TrainingFacts
from ske.rules.engine import apply_rules
from ske.storage.manifests import FactsManifest, read_facts
from ske.voting import VotedSentence

OPT_IN_FILE = resources.RULES_DIRECTORY / "optional/known-facts.toml"
RUN_DIRECTORY = FORMAT_1 / "ensemble/runs/data-default"
RETIRED_FILE = FORMAT_1 / "rules/05-known-facts.toml"


@pytest.mark.parametrize(
    ("text", "subject", "object_", "expected_count"),
    [
        ("拍完山海，周明休息了", "山海", "周明", 1),
        ("拍完《山海！》和《风月》，周明休息了", "山海！", "周明", 1),
        ("《山海》和《走吧！》里都有周明", "山海", "周明", 1),
        ("周明。《山海》这部电影里有周明", "山海", "周明", 1),
        ("PLAY是周明的专辑", "play", "周明", 1),
        ("PLAYBOY采访了周明", "play", "周明", 0),
        ("DISPLAY和周明", "play", "周明", 0),
        ("PLAY-OFF和周明", "play", "周明", 0),
        ("ＰＬＡＹＢＯＹ采访了周明", "play", "周明", 0),
        ("周明去了山海关", "山海", "周明", 0),
        ("约翰·史密斯看了《山海》", "山海", "约翰", 0),
        ("约翰·史密斯看了《山海》", "山海", "史密斯", 0),
        *[(f"看《山海》{stop}周明来了", "山海", "周明", 0) for stop in "。！？!?\n."],
        ("I saw Play. Ann left", "play", "ann", 0),
    ],
    ids=[
        "plain",
        "terminator-in-subject",
        "terminator-in-other-title",
        "second-mention",
        "upper-case",
        "word-prefix",
        "word-suffix",
        "hyphenated",
        "full-width",
        "inside-chinese-word",
        "first-name",
        "last-name",
        "full-stop",
        "wide-exclamation",
        "wide-question",
        "exclamation",
        "question",
        "newline",
        "period",
        "english-sentences",
    ],
)
def test_fact_without_vote_needs_whole_words_in_one_sentence(
    text, subject, object_, expected_count
):
    training_facts = TrainingFacts(lambda: FactsManifest(facts=((subject, "p", object_),)))
    result = apply_rules([Rescue(name="r", votes=0)], VotedSentence(text), training_facts)
    assert len(result.sentence.triples) == expected_count


def test_defaults_and_new_projects_read_no_facts(ske):
    ske("init", ".")
    for directory in ("rules", resources.RULES_DIRECTORY):
        assert not any(rule.READS_FACTS for rule in load_rules(directory).rules)
    assert "4 examples" in ske("rules", "check", "--rules", OPT_IN_FILE.parent).stdout


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "newline",
    ["\n", "\r\n"],
    ids=["lf", "crlf"],
)
def test_only_an_unedited_former_default_is_turned_off(capsys, encoding, newline):
    path = Path("rules/05-known-facts.toml")
    path.parent.mkdir()
    content = RETIRED_FILE.read_text(encoding="utf-8")
    path.write_text(content, encoding=encoding, newline=newline)
    original_bytes = path.read_bytes()
    assert not load_rules().rules
    assert f"{path} is turned off" in capsys.readouterr().err
    assert path.read_bytes() == original_bytes
    path.write_text(content.replace('"主演", "导演"', '"主演"'), encoding=encoding, newline=newline)
    assert len(load_rules().rules) == 2


def test_format_1_export_invents_triples_only_after_opting_in():
    shutil.copytree(FORMAT_1 / "export", "export")
    texts = [f"“{fact[0]}”，“{fact[2]}”" for fact in read_facts(RUN_DIRECTORY).facts]

    def count_unvoted_triples():
        return sum(not t.votes for row in load("export").extract(texts) for t in row.triples)

    assert count_unvoted_triples() == 0
    OPT_IN_FILE.copy("export/rules/05-known-facts.toml")
    assert count_unvoted_triples() > 0
