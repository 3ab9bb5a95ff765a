"""Time the commands that load no model: `ske --help`, voting, rule edits, tuning and the report.

python benchmarks/editing.py RUN

The run's dev candidates are repeated, under distinct texts, up to the sizes that are timed.
"""

import argparse
import json
import shutil
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from harness import SKE_COMMAND, WORK_DIRECTORY, describe_machine, measure_command
from msgspec.structs import replace
from playwright.sync_api import sync_playwright

import ske
from ske import resources
from ske.pipeline.predict import read_candidates
from ske.storage.hashing import write_checksum
from ske.storage.manifests import TextSet
from ske.workspace.run_directory import Run, hash_texts, open_run

ROUND_COUNT = 3
OUTPUT_DIRECTORY = WORK_DIRECTORY / "editing"


def repeat_sentences(sentences, count):
    rows = enumerate(islice(cycle(sentences), count))
    return [ske.Sentence(f"{sentence.text} {index}", sentence.triples) for index, sentence in rows]


def create_large_run(run, count, *, is_test=True):
    """Create a run whose one labelled file has `count` sentences."""
    source = run.manifest.sets[0]
    gold = list(ske.read_sentences(run.get_texts_path(source)))
    members = read_candidates(run, source, run.list_members())
    texts = TextSet("large", hash_texts(repeat_sentences(gold, count)), is_test)
    large_run = Run(OUTPUT_DIRECTORY / str(count), replace(run.manifest, sets=(texts,)))
    large_run.save(
        ske.load_rules(model=run.directory),
        ske.load_rules(model=run.directory).training_facts.read_manifest(),
    )
    large_run.training_labels_path.parent.mkdir()
    shutil.copyfile(run.training_labels_path, large_run.training_labels_path)
    large_run.directory.joinpath("members").symlink_to(run.directory.resolve() / "members")
    ske.write_sentences(repeat_sentences(gold, count), large_run.get_texts_path(texts))
    paths = [
        large_run.get_candidates_path(texts, member)
        for member in large_run.get_voting_members(run.manifest.recipe.vote)
    ]
    for path, member in zip(paths, members, strict=True):
        ske.write_sentences(repeat_sentences(member, count), path)
        write_checksum(path)
    return large_run.directory, paths


def time_command(*arguments):
    return measure_command([*SKE_COMMAND, *arguments], cwd=OUTPUT_DIRECTORY).seconds


def time_json_loads(paths):
    start_time = time.perf_counter()
    for path in paths:
        with path.open(encoding="utf-8") as file:
            for line in file:
                json.loads(line)
    return time.perf_counter() - start_time


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    arguments = parser.parse_args()
    run = open_run(arguments.run)
    shutil.rmtree(OUTPUT_DIRECTORY, ignore_errors=True)
    shutil.copytree(resources.RULES_DIRECTORY, OUTPUT_DIRECTORY / "rules")
    print(describe_machine())
    print(f"ske --help: {median(time_command('--help') for _ in range(9)):.2f} s")

    for count in (2_294, 22_941):
        _, paths = create_large_run(run, count)
        durations = [
            (time_command("vote", *paths, "-o", "out"), time_json_loads(paths))
            for _ in range(ROUND_COUNT)
        ]
        vote_seconds, loads_time = map(median, zip(*durations, strict=True))
        print(
            f"ske vote, {count:,} sentences: {vote_seconds:.2f} s, "
            f"{vote_seconds / loads_time:.2f}x json.loads"
        )

    run_directory, _ = create_large_run(run, 20_000, is_test=False)
    # `tune` and `vote` store the selection and the votes, as training does in a real run.
    for command in ("tune", "vote", "rules score", "rules suggest", "report"):
        print(
            f"ske {command}, 20,000 sentences: "
            f"{time_command(*command.split(), '--run', run_directory):.1f} s"
        )
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            offline=True
        )
        start_time = time.perf_counter()
        page.goto((run_directory / "report.html").as_uri())
        page.wait_for_selector("#error-rows tr")
        print(f"that report opens in {time.perf_counter() - start_time:.2f} s")

    run_directory, _ = create_large_run(run, 10_000)
    edits = [
        time_command("vote", "--run", run_directory, "--probability", probability)
        for probability in (0.3, 0.5, 0.45)
    ]
    print(f"threshold edit, 10,000 sentences: {median(edits):.2f} s")
    (OUTPUT_DIRECTORY / "rules/10-normalization.toml").unlink()
    edits = [
        time_command("vote", "--run", run_directory, "--probability", 0.45)
        for _ in range(ROUND_COUNT)
    ]
    print(f"rule edit, 10,000 sentences: {median(edits):.2f} s")


if __name__ == "__main__":
    main()
