import random
from pathlib import Path

import pytest
from msgspec.structs import replace
from synthetic_predictions import GOLD, generate_members

from ske import Metric, Sentence, Triple, Vote, combine
from ske.config import Thresholds
from ske.evaluation.vote_matrix import VoteMatrix
from ske.tuning.soft_vote import MemberGroup
from ske.tuning.vote_search import search_votes
from ske.workspace.recipes import load_recipe, write_vote


def choose_result(members, text_count=None, vote=None, kinds="a"):
    vote = vote or Vote()
    matrix = VoteMatrix(GOLD[:text_count], [member[:text_count] for member in members], vote)
    groups = {n: MemberGroup(0, kinds[(n - 1) % len(kinds)]) for n in vote.get_member_numbers()}
    [chosen] = [result for result in search_votes(matrix, vote, groups) if result.chosen]
    return chosen


@pytest.mark.parametrize(
    ("correct_probability", "incorrect_probability", "name"),
    [
        (lambda *_: 0.9, lambda *_: 0.2, "recipe"),
        (lambda *_: 0.9, lambda *_: 0.55, "soft vote"),
        (
            lambda t, _: 0.35 if t.predicate == "作者" else 0.9,
            lambda t, _: 0.15 if t.predicate == "作者" else 0.55,
            "and each predicate",
        ),
    ],
    ids=["no-gain", "global-threshold", "per-predicate"],
)
def test_search_chooses_only_significant_improvements(
    correct_probability, incorrect_probability, name
):
    chosen = choose_result(generate_members(correct_probability, incorrect_probability))
    assert (chosen.name, chosen.f1) == (name, 1)


def test_forty_texts_escape_a_collapse():
    members = generate_members(
        lambda _, rng: rng.uniform(0.1, 0.5), lambda _, rng: rng.uniform(0.1, 0.3)
    )
    assert Metric()(GOLD, combine(members, Vote())).f1 < 0.05
    assert Metric()(GOLD, combine(members, choose_result(members, 40).vote)).f1 > 0.9


def test_kind_with_low_scores_is_not_silenced():
    informative = generate_members(
        lambda _, rng: rng.uniform(0.15, 0.35), lambda _, rng: rng.uniform(0.1, 0.22)
    )
    noisy = generate_members(lambda _, rng: rng.random(), lambda _, rng: rng.random())
    members = [(informative, noisy)[index % 2][index] for index in range(10)]
    vote = choose_result(members, kinds="ab").vote
    assert Metric()(GOLD, combine(members, vote)).f1 > 0.93


def test_outstanding_member_is_chosen_over_the_ensemble():
    members = generate_members(lambda _, rng: rng.random(), lambda _, rng: rng.random())
    members[3] = generate_members(lambda *_: 0.3, lambda *_: 0.15)[0]
    chosen = choose_result(members)
    assert (chosen.vote.get_member_numbers(), chosen.f1) == ([4], 1)


@pytest.mark.parametrize("text_count", [1, 3, 50])
def test_members_without_correct_candidates_keep_the_recipe(text_count):
    rng = random.Random(0)
    wrong = [Sentence(s.text, [Triple("a", "p", "b", probability=rng.random())]) for s in GOLD]
    for member in (wrong, [Sentence(sentence.text) for sentence in GOLD]):
        assert choose_result([member] * 10, text_count, kinds="ab").vote == Vote()


THRESHOLDS = "{ n = 1, probability = 0.5, log_likelihood = -2 }"


@pytest.mark.parametrize(
    "predicates",
    [{}, {"主演": Thresholds(2, 0.3, -1), "a.b": Thresholds(1, 0.2, -3)}],
    ids=["global", "per-predicate"],
)
@pytest.mark.parametrize(
    "content",
    [
        "members.epochs = 5",
        "vote.n = 1\nmembers.epochs = 5\nvote.m = 2",
        "vote = { n = 1, m = 2 }\nmembers.epochs = 5",
        f'[vote]\npredicates."作者" = {THRESHOLDS}\n[members]\nepochs = 5',
        f'[vote]\nn = 2\n[members]\nepochs = 5\n[vote.predicates]\n"作者" = {THRESHOLDS}',
    ],
    ids=[
        "no-vote-table",
        "dotted-keys",
        "inline-table",
        "dotted-predicate",
        "separate-predicates-table",
    ],
)
def test_vote_is_written_into_any_recipe_layout(content, predicates):
    Path("mine.toml").write_text(f"# mine\n{content}\n", encoding="utf-8")
    tuned = replace(
        load_recipe("mine.toml"), vote=Vote(3, 4, without=(2,), predicates=predicates, select=False)
    )
    write_vote(tuned, Path("mine.toml"))
    assert load_recipe("mine.toml") == tuned
    assert Path("mine.toml").read_text(encoding="utf-8").startswith("# mine")


def test_members_that_the_recipe_excludes_stay_excluded():
    members = generate_members(lambda *_: 0.9, lambda *_: 0.55)
    chosen = choose_result(members, vote=Vote(9, 10, without=(2,)))
    assert (chosen.name, chosen.vote.without) == ("soft vote", (2,))
