"""Growth of CPU time and output size with a document's length, and with a corpus's size."""

import argparse
import gc
import os
import subprocess
import sys
import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from ske import Sentence, Triple, convert
from ske.data.records import SourceLocation

CLAUSE_COUNT = 1000
SENTENCE_COUNT = 200_000
REPEAT_COUNT = 3


def create_document(clause_count, separator, distance):
    """One triple per clause, without spans; its object is `distance` of the document away."""
    text = "".join(f"甲{index:05}号写了乙{index:05}号{separator}" for index in range(clause_count))
    triples = []
    for index in range(clause_count):
        object_index = (index + int(distance * clause_count)) % clause_count
        triples.append(Triple(f"甲{index:05}号", "作品", f"乙{object_index:05}号"))
    return Sentence(text, triples)


def measure_size(directory):
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())


def measure_conversion(document, format_name):
    """Return the minimum CPU seconds of several conversions, and the output's bytes."""
    durations = []
    with TemporaryDirectory() as directory:
        for _ in range(REPEAT_COUNT):
            gc.collect()
            start = time.process_time()
            convert([document], Path(directory, "output"), format_name)
            durations.append(time.process_time() - start)
        return min(durations), measure_size(Path(directory))


DOCUMENTS = {"sentences": ("。", 0), "no punctuation": ("", 0), "distant entities": ("。", 0.5)}


def generate_corpus(sentence_count):
    """SKE's text length and two triples per text. No name repeats, which is the worst case."""
    for index in range(sentence_count):
        title, author, publisher = f"书名{index:06}", f"作者{index:06}", f"出版社{index:06}"
        text = (
            f"《{title}》是{author}创作的长篇小说，由{publisher}出版，讲述了一座小城里三代人的故事"
        )
        triples = [
            Triple(title, "作者", author, "图书作品", "人物", (1, 9), (11, 19), confidence=0.9),
            Triple(title, "出版社", publisher, "书籍", "出版社", (1, 9), (28, 37), confidence=0.8),
        ]
        source = SourceLocation(f"reports/{index // 100}.docx", paragraph=index % 100 + 1)
        yield Sentence(text, triples, source=source)


def measure_command(sentence_count, format_name):
    """Return the CPU seconds, peak resident bytes and output bytes of `ske convert` on Linux."""
    with TemporaryDirectory() as directory:
        input_path, output_path = Path(directory, "input.json"), Path(directory, "output/graph")
        convert(generate_corpus(sentence_count), input_path)
        arguments = ["convert", input_path, "-o", output_path, "--to", format_name]
        process = subprocess.Popen([sys.executable, "-m", "ske", *arguments])
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"ske convert failed with wait status {status}")
        size = measure_size(output_path.parent)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, size


def print_corpus_table():
    print("| format | sentences | CPU seconds | peak MB | output MB | time ratio | size ratio |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for format_name in ("graphml", "turtle", "neo4j"):
        base_seconds, _, base_size = measure_command(SENTENCE_COUNT // 10, format_name)
        seconds, peak_bytes, size = measure_command(SENTENCE_COUNT, format_name)
        print(
            f"| {format_name} | {SENTENCE_COUNT:,} | {seconds:.0f} | {peak_bytes / 1e6:.0f} "
            f"| {size / 1e6:.0f} | {seconds / base_seconds:.1f} | {size / base_size:.1f} |"
        )


def print_document_table():
    print("| format | document | CPU seconds | MB | time ratio | size ratio |")
    print("| --- | --- | --- | --- | --- | --- |")
    for format_name, kind in product(["csv", "graphml", "turtle", "neo4j"], DOCUMENTS):
        (base_seconds, base_size), (seconds, size) = (
            measure_conversion(create_document(count, *DOCUMENTS[kind]), format_name)
            for count in (CLAUSE_COUNT, 10 * CLAUSE_COUNT)
        )
        print(
            f"| {format_name} | {kind} | {seconds:.2f} | {size / 1e6:.1f} "
            f"| {seconds / base_seconds:.1f} | {size / base_size:.1f} |"
        )


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    print_corpus_table()
    print()
    print_document_table()


if __name__ == "__main__":
    main()
