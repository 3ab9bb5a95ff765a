"""Carries the shape of the input's objects, strings or dictionaries, to a command's output."""

from collections.abc import Iterable, Iterator

from msgspec.structs import astuple

from ske.data.records import Sentence


class DictionarySentence(Sentence):
    """A sentence whose objects are dictionaries in its file, as in DuIE 2.0 and CMeIE."""


class ObjectShape:
    """Objects are dictionaries once any input sentence has had one."""

    def __init__(self) -> None:
        self.is_dictionary = False

    def observe_input(self, sentences: Iterable[Sentence]) -> Iterator[Sentence]:
        for sentence in sentences:
            self.is_dictionary |= isinstance(sentence, DictionarySentence)
            yield sentence

    def mark_output(self, sentences: Iterable[Sentence]) -> Iterator[Sentence]:
        for sentence in sentences:
            yield DictionarySentence(*astuple(sentence)) if self.is_dictionary else sentence
