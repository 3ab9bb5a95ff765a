"""`ske vote` and the last stage of `ske run`: predictions, submissions and scores."""

from ske.calibration import apply_calibration, fit_calibration
from ske.config import Vote
from ske.evaluation.summary import StageScores, score_stages
from ske.formats.predictions import write_sentences
from ske.pipeline.calibrate import store_calibration
from ske.pipeline.predict import has_candidates, predict_set, read_candidates
from ske.pipeline.selection import update_selection
from ske.pipeline.vote import load_or_compute_votes, store_votes
from ske.progress import logger
from ske.rules.loader import RuleSet, choose_rules
from ske.workspace.run_directory import OptionalPath, Run, lock_run, open_run
from ske.workspace.submissions import write_submission

MIN_RELIABLE_TEXT_COUNT = 100


def vote(
    folder: OptionalPath = None, *, rules: OptionalPath = None, **vote_overrides: float | None
) -> list[StageScores]:
    """Rewrite the submissions of the run in `folder`, or the latest, and return the scores.

    `n`, `m`, `probability` and `log_likelihood` replace the selected vote with the recipe's.
    """
    run = open_run(folder)
    vote_settings = run.manifest.recipe.vote.with_overrides(**vote_overrides)
    rule_set = choose_rules(rules, model=run.directory)
    members = run.get_voting_members(vote_settings)
    with lock_run(run.directory):
        for text_set in run.manifest.sets:
            if has_candidates(run, text_set, members):
                predict_set(run, text_set, members, scheduler=None)  # rebuilds damaged files
        if all(value is None for value in vote_overrides.values()):
            vote_settings = update_selection(run)
        scores = write_submissions(run, vote_settings, rule_set)
        if rules is None:  # like the other options, `rules` applies to this call only
            rule_set.save(run.directory)
    return scores


def write_submissions(run: Run, vote: Vote, rules: RuleSet) -> list[StageScores]:
    """Write a submission for each test file, and score each file that has labels."""
    calibration = None
    recipe_vote = run.manifest.recipe.vote
    is_selected = vote.select and vote != recipe_vote
    baseline = recipe_vote if is_selected and not run.is_blend else None
    numbers = (baseline or vote).get_member_numbers()
    members = run.get_voting_members(baseline or vote)
    scores: list[StageScores] = []
    for text_set in run.manifest.sets:  # dev is first
        name, gold = text_set.name, run.read_texts(text_set)
        has_labels = any(sentence.triples for sentence in gold)
        candidates = read_candidates(run, text_set, members) if has_labels else []
        voters = [
            item
            for number, item in zip(numbers, candidates, strict=False)
            if number not in vote.without
        ]
        voted = load_or_compute_votes(run, text_set, vote, voters)
        store_votes(run, text_set, vote, voted)
        predicted = list(map(rules.apply, voted))
        if not text_set.is_test:
            calibration = fit_calibration(gold, predicted)
            store_calibration(run, vote, rules, calibration)
        predicted = [apply_calibration(sentence, calibration) for sentence in predicted]
        write_sentences(predicted, run.get_predictions_path(text_set))
        if text_set.is_test:
            write_submission(run, text_set, predicted, vote, rules, scores)
        if has_labels:
            if len(gold) < MIN_RELIABLE_TEXT_COUNT:
                logger.warning(
                    f"{name} has only {len(gold)} texts, so its scores have a high variance"
                )
            scores.append(
                score_stages(name, gold, candidates, vote, voted, predicted, baseline=baseline)
            )
    return scores
