import json

import pytest
import toy
from hypothesis import given
from hypothesis import strategies as st

from ske import Sentence, Triple, Vote, combine, read_sentences
from ske.voting import Tally, combine_voters, decode_voted_sentences, make_tally_factory


def make_candidate(subject="a", probability=None, log_likelihood=None):
    return Triple(subject, "p", "o", probability=probability, log_likelihood=log_likelihood)


@pytest.mark.parametrize(
    ("scores", "is_accepted"),
    [
        ([(0.41, -0.99)], True),
        ([(0.4, -0.5)], False),
        ([(0.9, -1.0)], False),
        ([(None, None)], True),
        ([(None, -2.0)], False),
        ([(0.0, None)], False),
        ([(0.9, -2.0), (0.2, -0.1)], False),
        ([(0.9, -2.0), (0.5, -0.1)], True),
    ],
    ids=[
        "above-both",
        "at-probability",
        "at-log-likelihood",
        "no-scores",
        "low-log-likelihood",
        "zero-probability",
        "each-fails-one",
        "second-passes",
    ],
)
def test_one_candidate_must_exceed_both_thresholds(scores, is_accepted):
    member = [Sentence("t", [make_candidate("a", *pair) for pair in scores])]
    assert bool(combine([member], Vote(1, 1))[0].triples) == is_accepted


def test_equal_spellings_share_votes_and_a_member_votes_once():
    spellings = [["ABC", "abc"], ["《abc》"], [" abc"]]
    members = [[Sentence("t", [make_candidate(name) for name in names])] for names in spellings]
    assert [(t.subject, t.votes) for t in combine(members, Vote(2, 3))[0].triples] == [("ABC", 2)]


def test_sentences_are_matched_by_text(capsys):
    x, y, z = (Sentence(text, [make_candidate(text)]) for text in "xyz")
    voted = combine([[x, y, x], [z, y], [z, x]], Vote(2, 3))
    assert [(item.text, item.triples[0].subject) for item in voted] == [(t, t) for t in "xyxz"]
    assert "member 2 lacks 1 texts of the preceding members, and adds 1" in capsys.readouterr().err


@given(st.lists(st.sets(st.sampled_from("abcd")), min_size=1, max_size=10), st.data())
def test_decided_vote_equals_full_count(subjects_by_member, data):
    vote = Vote(data.draw(st.integers(1, len(subjects_by_member))), len(subjects_by_member))
    expected = {
        name for name in "abcd" if sum(name in item for item in subjects_by_member) >= vote.n
    }
    tally = Tally(vote)
    for subjects in subjects_by_member:
        tally.add_member(map(make_candidate, sorted(subjects)))
        if tally.is_decided():
            assert {triple.subject for triple in tally.build_sentence("").triples} == expected
    assert tally.is_decided()


def test_vote_over_files(ske, tmp_path):
    files = [
        toy.write(
            tmp_path / f"{index}.json", [toy.sentence("文", *[("甲", "p", "乙")] * (index < 7))]
        )
        for index in range(10)
    ]
    assert json.loads(ske("vote", *files).stdout)["spo_list"][0]["votes"] == 7
    assert json.loads(ske("vote", "--n", 8, "--m", 10, *files).stdout)["spo_list"] == []
    assert "10 files" in ske("vote", "--m", 9, *files, fails=True).stderr
    assert "between 1 and vote.m (10), got 11" in ske("vote", "--n", 11, *files, fails=True).stderr


def test_last_line_of_repeated_text_is_used():
    first, last = (
        [Sentence("t", [make_candidate(name)]) for name in names] for names in ("ab", "acb")
    )
    [voted, _] = combine([first, last], Vote(1, 2))
    assert [(triple.subject, triple.votes) for triple in voted.triples] == [("b", 2)]


def test_rejected_triples_are_stored_only_with_votes(tmp_path):
    members = [[Sentence("t", [make_candidate(name) for name in names])] for names in ("ab", "a")]
    voted = combine_voters(members, Vote(2, 2), keep_rejected=True)
    assert [triple.subject for triple in voted[0].rejected_triples] == ["b"]
    path = toy.write(tmp_path / "votes.json", voted)
    assert decode_voted_sentences(path.read_bytes()) == voted
    assert list(read_sentences(path)) == combine(members, Vote(2, 2))


def test_format_1_votes_are_decoded():
    [path] = toy.FORMAT_1.glob("ensemble/runs/*/votes/dev/*.json")
    rows = [json.loads(line) for line in path.read_bytes().splitlines()]
    counts = [len(row.rejected_triples) for row in decode_voted_sentences(path.read_bytes())]
    assert counts == [len(row["runners_up"]) for row in rows]


def test_soft_vote_averages_each_members_best_score():
    members = [
        [
            Sentence(
                "t", [make_candidate("a", 0.04), make_candidate("a", 0.64), make_candidate("b")]
            )
        ],
        [Sentence("other")],
        [Sentence("t", [make_candidate("a", 0.04)])],
    ]
    voted = combine(members, Vote(1, 3, threshold=0.26, weights=(1, 1, 2)))[0]
    assert [(t.subject, t.mean_score, t.votes) for t in voted.triples] == [("a", 0.3, 1)]


SCORES_BY_SUBJECT = st.dictionaries(st.sampled_from("abc"), st.sampled_from([0.04, 0.25, 0.9, 1]))


@given(
    st.lists(st.tuples(SCORES_BY_SUBJECT, st.integers(1, 4)), min_size=1, max_size=10),
    st.sampled_from([0.1, 0.25, 0.5, 0.9]),
)
def test_decided_soft_vote_equals_full_vote(members, threshold):
    vote = Vote(1, len(members), threshold=threshold, weights=tuple(w for _, w in members))
    tally, decided_subjects = make_tally_factory(vote)(), []
    for scores, _ in members:
        tally.add_member(make_candidate(*item) for item in scores.items())
        if tally.is_decided():
            triples = tally.build_sentence("").triples
            assert all(triple.votes >= 1 for triple in triples)
            decided_subjects.append([triple.subject for triple in triples])
    assert all(subjects == decided_subjects[-1] for subjects in decided_subjects)
    assert tally.is_decided()
