"""`ske vote` and `ske tune`."""

from pathlib import Path

import click

import ske
from ske.cli import options
from ske.cli.printing import print_line, print_stage_scores, print_table
from ske.errors import SkeError
from ske.progress import logger


@click.command("vote")
@click.argument("files", nargs=-1, type=options.PATH)
@options.vote
@options.output
@options.run
@options.rules
def vote_on_candidates(
    files: tuple[Path, ...],
    output: Path | None,
    run_directory: Path | None,
    rules: Path | None,
    **settings: float | None,
) -> None:
    """Vote on a run's candidates, apply the rules, rewrite the submissions and print the scores.

    The vote is the one selected on dev; any of the first four options switches to the recipe's
    n-in-m vote. With FILES, only filter them and keep the triples that n of them give.
    """
    from ske.formats.object_shape import ObjectShape
    from ske.workspace.outputs import check_output

    if files:
        if run_directory or rules:
            raise SkeError("with files, `vote` only filters and votes: drop --run and --rules")
        if directories := [path for path in files if path.is_dir()]:
            raise SkeError(f"{directories[0]} is a directory; name each member's file")
        if settings["m"] not in (None, len(files)):
            raise SkeError(f"--m is {settings['m']}, but {len(files)} files are given")
        check_output(output, files)
        vote = ske.Vote().with_overrides(**{**settings, "m": len(files)})
        logger.info(f"voting {vote.n} in {vote.m}")
        shape = ObjectShape()
        members = [
            shape.observe_input(ske.read_sentences(path, plain_text=False)) for path in files
        ]
        ske.convert(shape.mark_output(ske.combine(members, vote)), output, "json")
        return
    if output:
        raise SkeError("-o needs files to vote over; a run's results go to ./submissions")
    print_stage_scores(ske.vote(run_directory, rules=rules, **settings))


@click.command("tune")
@options.run
@options.rules
@click.option("-o", "--output", type=options.PATH, help="Write the chosen settings to this recipe.")
def tune_vote(run_directory: Path | None, rules: Path | None, output: Path | None) -> None:
    """Compare votes on dev by cross-validation, and store the chosen one with the run."""
    results = ske.tune(run_directory, rules=rules, recipe=output)
    rows = ([result.name, result.f1, result.difference, result.final_f1] for result in results)
    print_table(["searched", "held-out F1", "change [95% interval]", "dev F1 with rules"], rows)
    print_line()
    for result in results:
        print_line(f"{result.name}{' (chosen)' * result.chosen}: {result.vote}")
    if results[0].chosen:
        logger.info("no search improves F1 significantly, so the recipe's vote is kept")
