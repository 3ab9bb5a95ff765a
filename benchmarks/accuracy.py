"""Train a recipe on each data set, and print a Markdown table of test F1.

python benchmarks/accuracy.py DATA_ROOT [SET...] [--recipe NAME] [--peer] [--peer-epochs N...]

DATA_ROOT has a directory for each public data set. The table compares the run with the member and
the n-in-m vote that are best on dev, and with --peer, with GPLinker trained for the same time, or
with --peer-epochs, for those epochs. An interrupted benchmark resumes; nothing is trained twice.
"""

import argparse
import contextlib
import subprocess
import time
from functools import partial
from pathlib import Path

import numpy as np
import peer
from harness import WORK_DIRECTORY, describe_machine
from msgspec.structs import replace

import ske
import ske.models.encoder
from ske.evaluation.bootstrap import compare_paired
from ske.evaluation.vote_matrix import THRESHOLDS, VoteMatrix
from ske.metrics import sum_scores
from ske.pipeline.predict import read_candidates
from ske.progress import configure_logging
from ske.text.alignment import MentionFinder
from ske.text.tokenizer import TOKENIZATION_VERSION, write_tokenization_version
from ske.tuning.hard_vote import fit_hard_votes
from ske.workspace.recipes import find_recipe
from ske.workspace.run_directory import open_run

WHOLE = None, None, None
# Each set's directory, and how many of its first train, dev and test texts are used.
SETS = {
    "cmeie-1k": ("cmeie", (1000, 400, 800)),
    "cmeie-200": ("cmeie", (200, 40, 800)),
    "ske-200": ("ske", (200, 40, 800)),
    "ske-6000": ("ske", (6000, None, None)),
    "geology": ("geology", WHOLE),
    "car-faults": ("car-faults", WHOLE),
    "duie2": ("duie2", WHOLE),
    "cmeie": ("cmeie", WHOLE),
    "ske": ("ske", WHOLE),
}
SPLITS = "train", "dev", "test"


def write_data(source_directory, sizes):
    for split, size in zip(SPLITS, sizes, strict=True):
        [path] = source_directory.glob(f"{split}*")
        ske.write_sentences(list(ske.read_sentences(path))[:size], f"data/{split}.json")


def time_training(recipe):
    """Train what is missing, and return the seconds that all attempts have taken."""
    path, start_time = Path("seconds.txt"), time.monotonic()
    seconds = float(path.read_text()) if path.exists() else 0
    if not Path("run/run.json").exists():
        try:
            ske.train("data", recipe=recipe, folder="run")
        finally:
            seconds += time.monotonic() - start_time
            path.write_text(str(seconds))
    return seconds


def score_best_member(dev, test):
    """Return the test scores of the member, at the threshold, that is best on dev."""
    all_sentences = np.ones(len(dev.gold), bool)
    f1 = np.array([dev.compute_rate_curves(scores, all_sentences)[2] for scores in dev.scores])
    member_index, threshold_index = np.unravel_index(f1.argmax(), f1.shape)
    return test.score_sentences(test.scores[member_index] > THRESHOLDS[threshold_index])


def score_peer(dev_gold, test_gold, unit, duration):
    """Train GPLinker for `duration` "seconds" or "epochs", and return its test scores."""
    directory = Path(f"peer-{duration:g}-{unit}")
    if not (directory / "complete").exists():
        peer.prepare_peer()
        for split in SPLITS:
            sentences = map(add_spans, ske.read_sentences(f"data/{split}.json"))
            ske.write_sentences(sentences, directory / f"{split}.json")
        script = peer.SCRIPT_DIRECTORY / "gplinker_accuracy.py"
        command = [peer.PYTHON, script, peer.BERT_DIRECTORY, directory, f"--{unit}={duration}"]
        subprocess.run(command, check=True)
        (directory / "complete").touch()
    matrices = []
    for split, gold in (("dev", dev_gold), ("test", test_gold)):
        by_text = {s.text: s for s in ske.read_sentences(directory / f"{split}-candidates.json")}
        matrices.append(VoteMatrix(gold, [[by_text[s.text] for s in gold]], ske.Vote()))
    return score_best_member(*matrices)


def add_spans(sentence):
    """Place each label at its nearest pair of mentions."""
    finder, triples = MentionFinder(sentence.text), []
    for triple in sentence.triples:
        if pair := finder.find_pair(triple):
            spans = {"subject_span": pair[0], "object_span": pair[1]}
            subject, object_ = (sentence.text[slice(*span)] for span in pair)
            triples.append(ske.Triple(subject, triple.predicate, object_, **spans))
    return replace(sentence, triples=triples)


def measure_run(recipe, seconds, *, with_peer, peer_epochs):
    """Return the table's cells for the run in the working directory."""
    ske.run("data", recipe=recipe, folder="run")
    run, matrices = open_run("run"), []
    vote = run.manifest.recipe.vote
    for text_set in run.manifest.sets:
        gold = list(ske.read_sentences(run.get_texts_path(text_set)))
        members = read_candidates(run, text_set, run.list_members())
        matrices.append(VoteMatrix(gold, members, vote))
    dev, test = matrices
    predicted = ske.read_sentences("run/predictions/test.json")
    scores = list(ske.Metric().score_by_text(test.gold, predicted).values())
    hard_vote, _ = fit_hard_votes(dev, vote, np.ones(len(dev.gold), bool))
    baselines = [
        test.score_sentences(test.find_accepted_rows(vote)),
        test.score_sentences(test.find_accepted_rows(hard_vote)),
        score_best_member(dev, test),
    ]
    if with_peer:
        baselines.append(score_peer(dev.gold, test.gold, "seconds", round(seconds)))
    for epochs in peer_epochs:
        baselines.append(score_peer(dev.gold, test.gold, "epochs", epochs))
    cells = [f"{seconds / 60:.0f}", f"{sum_scores(scores).f1:.3f}"]
    for baseline in baselines:
        by_text = {
            sentence.text: score for sentence, score in zip(test.gold, baseline, strict=True)
        }
        difference = compare_paired(by_text.values(), scores)
        cells.append(f"{sum_scores(by_text.values()).f1:.3f}; {difference}")
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=lambda name: Path(name).resolve())
    parser.add_argument("sets", nargs="*", choices=SETS)
    parser.add_argument("--peer", action="store_true")
    parser.add_argument("--peer-epochs", nargs="+", type=float, default=[])
    parser.add_argument("--recipe", default="default")
    parser.add_argument(
        "--tokenization", type=int, default=TOKENIZATION_VERSION, help="1 is that of ske 0.2.0"
    )
    arguments = parser.parse_args()
    ske.models.encoder.write_tokenization_version = partial(
        write_tokenization_version, version=arguments.tokenization
    )
    recipe = find_recipe(arguments.recipe).resolve()
    configure_logging()
    columns = ["data", "minutes", "test F1", "7 in 10", "best n-in-m vote", "best member"]
    columns += ["GPLinker"] * arguments.peer
    columns += [f"GPLinker, {epochs:g} epochs" for epochs in arguments.peer_epochs]
    print(f"{describe_machine()}; each baseline's F1, then our gain with its 95% interval\n")
    print(f"| {' | '.join(columns)} |\n{'| --- ' * len(columns)}|")
    for name in arguments.sets or SETS:
        source_name, sizes = SETS[name]
        directory = WORK_DIRECTORY / "accuracy" / f"{recipe.stem}-{arguments.tokenization}" / name
        directory.mkdir(parents=True, exist_ok=True)
        with contextlib.chdir(directory):
            write_data(arguments.root / source_name, sizes)
            cells = measure_run(
                recipe,
                time_training(recipe),
                with_peer=arguments.peer,
                peer_epochs=arguments.peer_epochs,
            )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
