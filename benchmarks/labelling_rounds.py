"""Measure the path from few or no labels to a model, by dev F1 and seconds.

python benchmarks/labelling_rounds.py DATA_ROOT CHECK [--seed N] [--arm ARM] [--recipe RECIPE]

table     6,000 SKE texts: their true labels, against those from a table of half of their triples.
          Arms: true, undistilled, distilled.
continue  CMeIE: 500 texts, then 1,000 from the pretrained encoder or from the first run's trunk.
          Arms: initial, restarted, continued.

With --arm, only that arm and the one it depends on are trained; arms can run as parallel
processes. Without it, every missing arm is trained, and all are compared. An interrupted arm
resumes, and its seconds include every attempt.
"""

import argparse
import logging
import os
import random
import time
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import msgspec
import tomlkit
from filelock import FileLock
from harness import WORK_DIRECTORY, describe_machine
from labelling import list_facts

import ske
from ske.config import ContinuedTrunkSettings
from ske.evaluation.bootstrap import compare_paired
from ske.metrics import sum_scores
from ske.storage.hashing import compute_digest
from ske.workspace.recipes import find_recipe, load_recipe
from ske.workspace.run_directory import open_run

ARMS = {  # the first is the baseline
    "table": ("true", "undistilled", "distilled"),
    "continue": ("restarted", "continued", "initial"),
}


@contextmanager
def record_seconds(directory):
    path, start_time = directory / "seconds.txt", time.monotonic()
    try:
        yield
    finally:
        path.write_text(str(read_seconds(directory) + time.monotonic() - start_time))


def read_seconds(directory):
    path = directory / "seconds.txt"
    return float(path.read_text()) if path.exists() else 0


def write_recipe(path, base, **tables):
    path.write_text(tomlkit.dumps({"base": str(base), **tables}), encoding="utf-8")
    return path


def describe_score(score):
    return f"precision {score.precision:.3f}, recall {score.recall:.3f}"


class Benchmark:
    def __init__(self, options):
        self.options = options
        self.source_directory = options.root / ("ske" if options.check == "table" else "cmeie")
        self.dev = self.read_split("dev", 0, options.dev_size / options.scale)
        recipe_key = compute_digest(load_recipe(options.recipe), options.scale)
        name = f"{options.check}-seed-{options.seed}-{recipe_key}"
        self.directory = WORK_DIRECTORY / "labelling-rounds" / name
        self.directory.mkdir(parents=True, exist_ok=True)

    def scale_count(self, count):
        return round(count * self.options.scale)

    def read_split(self, split, start, stop):
        [path] = self.source_directory.glob(f"{split}*")
        bounds = self.scale_count(start), self.scale_count(stop)
        return list(islice(ske.read_sentences(path), *bounds))

    def get_arm_directory(self, arm):
        """Each setting of an arm has its own directory."""
        options, parts = self.options, [arm]
        if arm == "continued":
            parts.append(f"{options.step_fraction:.3g}")
        if arm == "distilled":
            parts += [options.folds_recipe.stem, *options.folds_vote]
        if self.uses_machine_dev(arm):
            parts.append("machine-dev")
        return self.directory / "_".join(map(str, parts))

    def uses_machine_dev(self, arm):
        return self.options.machine_dev and arm in ("undistilled", "distilled")

    def train_arm(self, arm):
        """Train `arm` unless it is complete, and return its run directory."""
        directory = self.get_arm_directory(arm)
        directory.mkdir(exist_ok=True)
        with FileLock(directory / "lock"):
            if not (directory / "complete").exists():
                continue_from = self.train_arm("initial") if arm == "continued" else None
                data = directory / "data"
                self.write_data(data, self.build_labels(arm, directory))
                # As a test file, the true dev set is scored but selects nothing.
                dev_name = "test.json" if self.uses_machine_dev(arm) else "dev.json"
                ske.write_sentences(self.dev, data / dev_name)
                recipe = write_recipe(
                    directory / "arm.toml", self.options.recipe, seed=self.options.seed
                )
                with record_seconds(directory):
                    ske.run(
                        data, recipe=recipe, folder=directory / "run", continue_from=continue_from
                    )
                (directory / "complete").touch()
        return directory / "run"

    def write_data(self, directory, labels):
        ske.write_sentences(labels, directory / "train.json")
        for path in self.source_directory.glob("*schema*"):
            path.copy_into(directory)

    def build_labels(self, arm, directory):
        if self.options.check == "continue":
            return self.read_split("train", 0, 500 if arm == "initial" else 1000)
        gold = self.read_split("train", 0, 6000)
        if arm == "true":
            return gold
        labels = self.label_from_table(gold, directory)
        return self.distill_labels(labels, directory) if arm == "distilled" else labels

    def label_from_table(self, gold, directory):
        facts = list_facts(gold)
        known_facts = random.Random(self.options.seed).sample(facts, len(facts) // 2)
        rows = [dict(zip(("subject", "predicate", "object"), f, strict=True)) for f in known_facts]
        table, texts, output = (directory / f"{name}.json" for name in ("table", "texts", "labels"))
        table.write_bytes(msgspec.json.Encoder().encode_lines(rows))
        ske.write_sentences([ske.Sentence(sentence.text) for sentence in gold], texts)
        ske.label(texts, output, triples=table)
        return list(ske.read_sentences(output))

    def distill_labels(self, labels, directory):
        """The folds' members are shared by all values of --folds-vote."""
        self.write_data(directory / "undistilled", labels)
        recipe = write_recipe(
            directory / "arm-folds.toml",
            self.options.folds_recipe,
            encoder={"name": load_recipe(self.options.recipe).encoder.name},
            vote=dict(
                zip(("n", "probability", "log_likelihood"), self.options.folds_vote, strict=False)
            ),
        )
        output = directory / "distilled.json"
        with FileLock(self.directory / "folds.lock"), record_seconds(directory):
            ske.distill(
                directory / "undistilled", output, recipe=recipe, folder=self.directory / "folds"
            )
        return list(ske.read_sentences(output))

    def report_arm(self, arm):
        """Print the figures of `arm`, and return its score on each dev text."""
        run = open_run(self.train_arm(arm))
        predicted = ske.read_sentences(run.get_predictions_path(run.manifest.sets[-1]))
        scores = list(ske.Metric().score_by_text(self.dev, predicted).values())
        total, directory = sum_scores(scores), run.directory.parent
        print(
            f"{directory.name}: dev F1 {total.f1:.4f} ({describe_score(total)}), "
            f"{read_seconds(directory):.0f} s, of which {run.manifest.training_seconds:.0f} s "
            "for the trunk and the members"
        )
        labels = list(ske.read_sentences(directory / "data" / "train.json"))
        if arm in ("undistilled", "distilled"):
            texts = {sentence.text for sentence in labels}
            gold = [row for row in self.read_split("train", 0, 6000) if row.text in texts]
            print(f"  labels of {len(texts):,} texts: {describe_score(ske.Metric()(gold, labels))}")
        return scores

    def compare_arms(self):
        baseline, *others = arms = ARMS[self.options.check]
        scores = {arm: self.report_arm(arm) for arm in arms}
        baseline_f1 = sum_scores(scores[baseline]).f1
        baseline_seconds = read_seconds(self.get_arm_directory(baseline))
        for arm in others:
            f1_ratio = sum_scores(scores[arm]).f1 / baseline_f1 if baseline_f1 else float("nan")
            time_ratio = read_seconds(self.get_arm_directory(arm)) / baseline_seconds
            print(
                f"{arm} against {baseline}: {compare_paired(scores[baseline], scores[arm])}, "
                f"{f1_ratio:.1%} of its F1 in {time_ratio:.0%} of its time"
            )


def parse_options():
    def resolve_recipe(name):
        return find_recipe(name).resolve()

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("root", type=lambda name: Path(name).resolve())
    parser.add_argument("check", choices=ARMS)
    parser.add_argument("--arm")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--recipe", type=resolve_recipe, default="default")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the training counts")
    parser.add_argument("--dev-size", type=int, default=1000)
    parser.add_argument("--step-fraction", type=float, default=ContinuedTrunkSettings.step_fraction)
    parser.add_argument("--folds-recipe", type=resolve_recipe, default="folds")
    parser.add_argument(
        "--folds-vote",
        nargs=3,
        type=msgspec.json.decode,
        default=(),
        metavar=("N", "PROBABILITY", "LOG_LIKELIHOOD"),
    )
    parser.add_argument(
        "--machine-dev",
        action="store_true",
        help="stop training and select the vote on held-out labels from the table",
    )
    options = parser.parse_args()
    if options.arm and options.arm not in ARMS[options.check]:
        parser.error(f"--arm must be one of {', '.join(ARMS[options.check])}, got {options.arm}")
    return options


def main():
    options = parse_options()
    logging.basicConfig(level="INFO", format="%(message)s")
    ContinuedTrunkSettings.step_fraction = options.step_fraction
    benchmark = Benchmark(options)
    os.chdir(benchmark.directory)  # a run writes ensemble/runs/latest, and reads ./rules
    print(f"{describe_machine()}; {benchmark.directory.name}")
    if options.arm:
        benchmark.report_arm(options.arm)
    else:
        benchmark.compare_arms()


if __name__ == "__main__":
    main()
