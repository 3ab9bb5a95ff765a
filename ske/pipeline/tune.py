"""`ske tune`: the selection of the vote, with the result of every search."""

from pathlib import Path

from msgspec.structs import replace

from ske.evaluation.summary import report_machine_labels
from ske.metrics import Metric
from ske.pipeline.predict import read_candidates
from ske.pipeline.selection import build_dev_matrix, select_vote, store_selection
from ske.progress import logger
from ske.rules.loader import choose_rules
from ske.tuning.vote_search import SearchResult
from ske.voting import combine_voters
from ske.workspace.outputs import check_output
from ske.workspace.recipes import write_vote
from ske.workspace.run_directory import OptionalPath, lock_run, open_run


def tune(
    folder: OptionalPath = None, *, rules: OptionalPath = None, recipe: OptionalPath = None
) -> list[SearchResult]:
    """Select the vote on dev and store it with the run. With `recipe`, also write it there."""
    run = open_run(folder)
    dev_set, rule_set = run.get_dev_set(), choose_rules(rules, model=run.directory)
    if recipe:
        check_output(recipe, model=run.directory, rules=rule_set)
    matrix = build_dev_matrix(run)
    report_machine_labels(dev_set.name, matrix.gold)
    selection, results = select_vote(run, matrix)
    if run.manifest.recipe.vote.select is False:
        logger.info("the recipe has vote.select = false, so the run keeps the recipe's vote")
    else:
        with lock_run(run.directory):
            store_selection(run, selection)
        logger.info(f"{run.directory} uses the chosen vote; `ske vote` rewrites the submissions")
    if recipe:
        vote = replace(selection.vote, select=run.manifest.recipe.vote.select)
        write_vote(replace(run.manifest.recipe, vote=vote), Path(recipe))

    members = read_candidates(run, dev_set, run.list_members())
    for index, result in enumerate(results):
        voters = [members[number - 1] for number in result.vote.get_member_numbers()]
        predicted = map(rule_set.apply, combine_voters(voters, result.vote, keep_rejected=True))
        results[index] = result._replace(final_f1=Metric()(matrix.gold, predicted).f1)
    return results
