"""Tables 2 to 4 and figure 3 of Wei et al. (2020) for WebNLG, beside ske's scores, in Markdown.

python benchmarks/tagging_tables.py DATA [RECIPE[:EPOCHS]...]

`ensemble` is ten light members on the encoder of `hbt`, tuned further. Runs are reused.
"""

import argparse
import contextlib
from pathlib import Path

from harness import WORK_DIRECTORY

import ske
from ske.evaluation.summary import compute_breakdown
from ske.workspace.dataset import load_dataset
from ske.workspace.run_directory import open_run

PAPER_SCORES = {
    "hbt": (93.4, 90.1, 91.8),
    "hbt-random": (84.7, 79.5, 82.0),
    "hbt-lstm": (86.9, 80.6, 83.7),
    "ensemble": (),
}
ENSEMBLE_RECIPE = """
data.augment = false
encoder = {{ name = '{encoder}', layers = "all" }}
network = {{ kinds = ["proposal", "tagging"], width = 256, extended = false }}
trunk = {{ kinds = [], tuned_layers = 6, epochs = 4, encoder_learning_rate = 1e-4 }}
members.epochs = 8
vote.n = 5
"""
PAPER_F1_BY_CLASS = {
    **dict(zip(["1", "2", "3", "4", "5+"], [89.3, 90.8, 94.2, 92.4, 90.9], strict=True)),
    "subject": 95.7,
    "object": 95.3,
    "predicate": 94.0,
    "subject, predicate": 92.5,
    "predicate, object": 93.2,
    "subject, object": 93.5,
    "triple": 91.8,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("recipes", nargs="*")
    arguments = parser.parse_args()
    data, recipes = arguments.data.resolve(), arguments.recipes or list(PAPER_SCORES)
    [(name, gold)], metric = load_dataset(data).tests.items(), ske.Metric("partial")
    predictions = {}
    empty_rules_directory = (
        WORK_DIRECTORY / "no-rules"
    )  # the paper has none, and the shipped ones are for SKE
    empty_rules_directory.mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(WORK_DIRECTORY):
        for recipe, _, epochs in (argument.partition(":") for argument in recipes):
            run_directory, recipe_path = (
                Path(f"{data.name}-{recipe}"),
                Path(f"{data.name}-{recipe}.toml"),
            )
            settings = f'base = "{recipe}"'
            if recipe == "ensemble":
                [encoder] = open_run(f"{data.name}-hbt").list_members()
                settings = ENSEMBLE_RECIPE.format(encoder=encoder)
            recipe_path.write_text(settings + (epochs and f"\nmembers.epochs = {epochs}"))
            ske.run(data, recipe=recipe_path, folder=run_directory, rules=empty_rules_directory)
            predictions[recipe] = list(
                ske.read_sentences(run_directory / f"predictions/{name}.json")
            )

    print("| recipe | precision | recall | F1 | the paper's |\n| --- | --- | --- | --- | --- |")
    for recipe, predicted in predictions.items():
        cells = " | ".join(f"{100 * rate:.1f}" for rate in metric(gold, predicted).rates().values())
        print(f"| `{recipe}` | {cells} | {', '.join(map(str, PAPER_SCORES.get(recipe, ())))} |")

    tables = [compute_breakdown(gold, predicted, metric) for predicted in predictions.values()]
    for title in ("overlap", "triples_per_sentence", "element"):
        print(f"\n| F1 by {title.replace('_', ' ')} | {' | '.join(recipes)} | the paper's `hbt` |")
        print("| --- " * (len(recipes) + 2) + "|")
        for row in tables[0][title]:
            cells = " | ".join(f"{100 * table[title][row].f1:.1f}" for table in tables)
            print(f"| {row} | {cells} | {PAPER_F1_BY_CLASS.get(row, '')} |")


if __name__ == "__main__":
    main()
