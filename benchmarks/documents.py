"""Extraction from documents: accuracy and sources by format, and the cost of many files.

python benchmarks/documents.py MODEL LABELLED_FILE
"""

import resource
import shutil
import subprocess
import sys
import time
from bisect import bisect_right
from itertools import accumulate, cycle, islice
from pathlib import Path

import msgspec
from harness import SKE_COMMAND, WORK_DIRECTORY, describe_machine, measure_command

import ske

TESTS_DIRECTORY = Path(__file__).resolve().parent.parent / "tests"
sys.path.append(str(TESTS_DIRECTORY))
from document_files import WRITERS  # noqa: E402

DIRECTORY = WORK_DIRECTORY / "documents"
TINY_MODEL = TESTS_DIRECTORY / "fixtures/format-1/export"
TEXT_COUNT, FILE_COUNT, TEXTS_PER_FILE = 300, 1000, 10


def count_visible(text):
    return len("".join(text.split()))


def is_source_correct(source, position):
    if "page" in position:
        return source.page <= position["page"] <= (source.last_page or source.page)
    return position.items() <= msgspec.to_builtins(source).items()


def compare_formats(model, gold):
    """Assign each triple to the original text by its offset in the document, without spaces."""
    texts = [sentence.text for sentence in gold]
    documents = {}
    for suffix, write in WRITERS.items():
        path = DIRECTORY / f"texts.{suffix}"
        documents[suffix] = write(path, texts), list(ske.read_sentences(path))
    read_texts = [sentence.text for _, sentences in documents.values() for sentence in sentences]
    results = {
        result.text: result for result in model.extract(dict.fromkeys(texts + read_texts).keys())
    }
    print(f"clean: F1 {ske.Metric()(gold, [results[text] for text in texts]).f1:.4f}")
    starts = [0, *accumulate(map(count_visible, texts))]
    for suffix, (positions, sentences) in documents.items():
        predicted = [ske.Sentence(text) for text in texts]
        wrong_sources, offset = set(), 0
        for sentence in sentences:
            for triple in results[sentence.text].triples:
                subject_start = triple.subject_span[0] if triple.subject_span else 0
                subject_offset = offset + count_visible(sentence.text[:subject_start])
                predicted[bisect_right(starts, subject_offset) - 1].triples.append(triple)
            end = offset + count_visible(sentence.text)
            for index in range(bisect_right(starts, offset) - 1, bisect_right(starts, end - 1)):
                if not is_source_correct(sentence.source, positions[index]):
                    wrong_sources.add(index)
            offset = end
        assert offset == starts[-1], f"{suffix}: read {offset} of {starts[-1]} characters"
        print(
            f"{suffix}: F1 {ske.Metric()(gold, predicted).f1:.4f}, {len(sentences)} paragraphs, "
            f"{len(texts) - len(wrong_sources)} of {len(texts)} sources correct"
        )


def write_corpus(name, texts, file_count, texts_per_file):
    directory, stream = DIRECTORY / name, cycle(texts)
    directory.mkdir()
    for index, (suffix, write) in enumerate(islice(cycle(WRITERS.items()), file_count)):
        write(directory / f"{index:04}.{suffix}", list(islice(stream, texts_per_file)))
    return directory


def measure_reading_share(model_path, texts):
    """One text in each file is the worst case, since opening a file has a fixed cost."""
    corpus = write_corpus("short", texts, FILE_COUNT, 1)
    reading = f"import ske; print(sum(1 for _ in ske.read_sentences({str(corpus)!r})))"
    cpu_seconds = []
    for command in ([sys.executable, "-c", reading], [*SKE_COMMAND, "extract", model_path, corpus]):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        measure_command(command)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu_seconds.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    print(
        f"{FILE_COUNT} files: reading takes {cpu_seconds[0]:.1f} of {cpu_seconds[1]:.1f} CPU "
        f"seconds ({cpu_seconds[0] / cpu_seconds[1]:.1%})"
    )


def measure_memory_and_resuming(texts):
    """With a tiny model, whose own memory hides no growth."""
    model_path = shutil.copytree(TINY_MODEL, DIRECTORY / "tiny")
    corpus = write_corpus("long", texts, FILE_COUNT, TEXTS_PER_FILE)
    paths = sorted(corpus.iterdir())
    command = [*SKE_COMMAND, "extract", model_path]
    for inputs, file_count in ((paths[: FILE_COUNT // 2], FILE_COUNT // 2), ([corpus], FILE_COUNT)):
        measurement = measure_command([*command, *inputs, "-o", DIRECTORY / "whole.json"])
        print(f"{file_count} files: peak memory {measurement.gigabytes * 1000:.0f} MB")
    command += [corpus, "-o", DIRECTORY / "resumed.json"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not any(
            path.stat().st_size > 2**20 for path in DIRECTORY.glob(".resumed.json.*.partial")
        ):
            time.sleep(0.05)
        process.kill()
    log = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=True).stderr
    whole, resumed = ((DIRECTORY / f"{name}.json").read_bytes() for name in ("whole", "resumed"))
    messages = [line for line in log.splitlines() if "resuming" in line]
    print(f"after a kill: {messages}, identical output: {whole == resumed}")


if __name__ == "__main__":
    model_path, labelled_path = sys.argv[1:]
    shutil.rmtree(DIRECTORY, ignore_errors=True)
    DIRECTORY.mkdir(parents=True)
    print(describe_machine())
    gold = list(islice(ske.read_sentences(labelled_path), TEXT_COUNT))
    compare_formats(ske.load(model_path), gold)
    measure_reading_share(model_path, [sentence.text for sentence in gold])
    measure_memory_and_resuming([sentence.text for sentence in gold])
