"""Table 1 of Liu et al. (2019) on a data directory's labelled test file, in Markdown.

python benchmarks/proposal_table.py DATA [--recipe NAME]

A single-model row is the mean over the run's members. Trained members are reused.
"""

import argparse
import contextlib
from pathlib import Path
from statistics import fmean

from harness import WORK_DIRECTORY

import ske
from ske.pipeline.predict import read_candidates
from ske.voting import combine_voters
from ske.workspace.run_directory import open_run


def train_run(data_directory, base, *, distill):
    name = f"{data_directory.name}-{base}{'-distilled' * distill}"
    Path(f"{name}.toml").write_text(f'base = "{base}"\ndata.distill = {str(distill).lower()}')
    ske.run(data_directory, recipe=f"{name}.toml", folder=name)
    return open_run(name)


def print_row(title, paper_scores, run, *, n=1, m=1, apply_rules=False):
    [test] = [texts for texts in run.manifest.sets if texts.is_test]
    gold, rules = (
        list(ske.read_sentences(run.get_texts_path(test))),
        ske.load_rules(model=run.directory),
    )
    members, scores = read_candidates(run, test, run.list_members()), []
    for start in range(0, len(members), m):
        voted = combine_voters(members[start : start + m], ske.Vote(n, m), keep_rejected=True)
        scores.append(ske.Metric()(gold, map(rules.apply, voted) if apply_rules else voted).rates())
    mean_scores = " | ".join(f"{fmean(rates[key] for rates in scores):.3f}" for key in scores[0])
    print(f"| {title} | {mean_scores} | {paper_scores} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda name: Path(name).resolve())
    parser.add_argument(
        "--recipe", default="quick", help="for the rows on BERT; `paper` with a GPU"
    )
    arguments = parser.parse_args()
    WORK_DIRECTORY.mkdir(exist_ok=True)
    with contextlib.chdir(WORK_DIRECTORY):
        print("| | precision | recall | F1 | the paper's |\n| --- | --- | --- | --- | --- |")
        print_row("BiLSTM", "0.874, 0.811, 0.841", train_run(arguments.data, "lstm", distill=False))
        print_row(
            "BERT",
            "0.875, 0.849, 0.862",
            train_run(arguments.data, arguments.recipe, distill=False),
        )
        run = train_run(arguments.data, arguments.recipe, distill=True)
        print_row("and distillation", "0.881, 0.864, 0.872", run)
        print_row("and rules", "0.880, 0.889, 0.884", run, apply_rules=True)
        print_row("4 in 5", "0.896, 0.884, 0.890", run, n=4, m=5, apply_rules=True)
        print_row("7 in 10", "0.895, 0.886, 0.890", run, n=7, m=10, apply_rules=True)


if __name__ == "__main__":
    main()
