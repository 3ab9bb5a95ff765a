"""Word vectors in the text formats of word2vec and GloVe."""

from collections.abc import Set
from pathlib import Path

from ske.errors import SkeError
from ske.storage.sources import open_file


def read_vectors(path: Path, words: Set[str]) -> dict[str, list[float]]:
    """Stream a word2vec or GloVe (headerless) text file, and keep the vectors of `words`."""
    vectors: dict[str, list[float]] = {}
    dimension = 0
    for source in open_file(path):
        for line_number, line in source.read_lines():
            if not dimension:
                fields = line.split()
                if len(fields) == 2 and all(map(str.isdigit, fields)):
                    dimension = int(fields[1])
                    continue
                dimension = max(len(fields) - 1, 0)
            word = next(iter(line.split(maxsplit=1)), "")
            if word not in words or word in vectors:
                continue
            values = line.split()[1:]
            if len(values) > dimension:  # a phrase that starts with the word
                continue
            try:
                vectors[word] = [float(values[index]) for index in range(dimension)]
            except (ValueError, IndexError) as error:
                raise SkeError(
                    f"{source.name}:{line_number}: not a word and {dimension} numbers"
                ) from error
    if not vectors:
        raise SkeError(f"{path} has a vector for none of the data's words; check encoder.vectors")
    return vectors
