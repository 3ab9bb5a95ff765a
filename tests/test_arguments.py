import inspect
import pickle
import re
import shutil

import pytest
import toy
from test_stored_formats import FORMAT_1

import ske

FUNCTIONS = [name for name in ske.__all__ if inspect.isfunction(getattr(ske, name))]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_public_function_rejects_bad_arguments(name):
    function = getattr(ske, name)
    with pytest.raises(ske.SkeError, match=f"{name}.*"):
        function(3.5)
    assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ske.load("export").extract([None]), "texts[0] must be str or Sentence or Mapping"),
        (lambda: ske.load("export").extract(None), "texts must be"),
        (lambda: ske.load("export").extract(b"a"), "texts must be"),
        (lambda: list(ske.load("export").stream(iter(["a", 1]))), "texts[1] must be"),
        (lambda: ske.load("export", confidence="high"), "confidence must be float"),
        (lambda: ske.load("export", m="3"), "vote.m must be int"),
        (lambda: ske.load("export", votes=3), "votes"),
        (lambda: ske.run(recipie="quick"), "did you mean 'recipe'"),
        (lambda: ske.write_sentences(["a"], "out.json"), "sentences[0] must be Sentence"),
        (lambda: ske.combine(["a.json"], ske.Vote(1, 1)), "members[0] must be"),
        (lambda: ske.combine([[]], ske.Vote(1, 2)), "vote.m is 2"),
        (lambda: ske.Vote(n="7"), "vote.n must be int"),
        (lambda: ske.Metric("fuzzy"), "match must be one of"),
        (lambda: ske.Metric(aliases={"a": "b"}), "aliases['a'] must be"),
        (lambda: ske.Metric()("gold.json", []), "gold must be"),
        (lambda: ske.load_rules().apply("text"), "sentence must be Sentence"),
    ],
    ids=lambda value: value if isinstance(value, str) else "call",
)
def test_error_names_the_argument(call, message):
    shutil.copytree(FORMAT_1 / "export", "export")
    with pytest.raises(ske.SkeError, match=re.escape(message)):
        call()


@pytest.mark.parametrize(
    ("vote", "expected"),
    [(ske.Vote(1, 2), {"a", "b"}), (ske.Vote(1, 3, without=(2,)), {"a", "c"})],
    ids=["first-m", "without"],
)
def test_combine_selects_members_by_m_and_without(vote, expected):
    members = [[toy.sentence("t", (subject, "p", "o"))] for subject in "abcd"]
    assert {triple.subject for triple in ske.combine(members, vote)[0].triples} == expected
