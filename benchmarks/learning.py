"""Train on the first sentences of a data directory, once for each setting, and print dev F1.

python benchmarks/learning.py DATA 200 1000 6000
python benchmarks/learning.py DATA 6000 --recipe quick --members 2 --try 'network.placement="first"'

With --prose, a file of unrelated sentences, it also counts the false positives in that file.
"""

import argparse
import contextlib
import time
from pathlib import Path
from statistics import fmean

from harness import WORK_DIRECTORY, describe_machine

import ske
from ske.workspace.dataset import load_dataset


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sizes", nargs="+", type=int)
    parser.add_argument("--recipe", default="default")
    parser.add_argument("--members", type=int, default=10)
    parser.add_argument(
        "--try", dest="settings", action="append", default=[], help="a line of TOML"
    )
    parser.add_argument("--prose")
    arguments = parser.parse_args()

    dataset, vote = load_dataset(arguments.data), ske.Vote().with_overrides(m=arguments.members)
    prose = (
        [sentence.text for sentence in ske.read_sentences(arguments.prose, plain_text=True)]
        if arguments.prose
        else []
    )
    print(describe_machine())
    for size in arguments.sizes:
        project_directory = WORK_DIRECTORY / f"first-{size}"
        ske.write_sentences(dataset.train[:size], project_directory / "data/train.json")
        ske.write_sentences(*dataset.dev.values(), project_directory / "data/dev.json")
        for setting in ["", *arguments.settings]:
            recipe = (
                f'base = "{arguments.recipe}"\nvote = {{ n = {vote.n}, m = {vote.m} }}\n{setting}'
            )
            (project_directory / "recipe.toml").write_text(recipe, encoding="utf-8")
            start_time = time.perf_counter()
            with contextlib.chdir(project_directory):
                [stage_scores] = ske.run(recipe="recipe.toml", folder=arguments.recipe)
            minutes, members = (
                (time.perf_counter() - start_time) / 60,
                [member.f1 for member in stage_scores.members],
            )
            line = (
                f"{size:,} {setting or arguments.recipe}: {minutes:.1f} minutes, "
                f"members {fmean(members):.4f} ({min(members):.4f} to {max(members):.4f}), "
                f"vote {stage_scores.vote.f1:.4f}, rules {stage_scores.rules.f1:.4f}"
            )
            if prose:
                triple_count = sum(
                    len(row.triples)
                    for row in ske.load(project_directory / arguments.recipe).stream(prose)
                )
                line += (
                    f", {100 * triple_count / len(prose):.1f} triples per 100 sentences of prose"
                )
            print(line, flush=True)


if __name__ == "__main__":
    main()
