"""The `ske` command. Commands import their dependencies when called, for a fast start."""

import gc
from typing import Any

import click

import ske
from ske.cli import blending, data, evaluation, extraction, labelling, rules, runs, training, voting
from ske.errors import SkeError
from ske.progress import configure_logging


class ErrorReportingGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SkeError as error:
            raise click.ClickException(str(error)) from error
        except BrokenPipeError:
            raise  # click exits without a message
        except OSError as error:
            prefix = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{prefix}{error.strerror or error}") from error


@click.group(cls=ErrorReportingGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(ske.__version__, prog_name="ske")
def main() -> None:
    """Extract (subject, predicate, object) triples from Chinese text."""
    configure_logging()
    gc.set_threshold(100_000)  # commands hold millions of small lists, and none is in a cycle


for command in (
    data.init_project,
    data.print_statistics,
    data.convert_file,
    labelling.label_texts,
    training.run_pipeline,
    training.train_members,
    training.distill_labels,
    runs.print_runs,
    extraction.extract_triples,
    extraction.export_model,
    extraction.serve_model,
    voting.vote_on_candidates,
    voting.tune_vote,
    blending.blend_sources,
    rules.manage_rules,
    evaluation.write_report,
    evaluation.evaluate_predictions,
):
    main.add_command(command)
