"""Variation in how training texts end and combine, so that a model depends on neither.

In many data sets every text ends with a full stop and states each predicate for one subject. A
model trained on them misses an entity that ends a text, and parallel clauses.
"""

import random
from collections.abc import Sequence

from msgspec.structs import replace

from ske.data.records import ROLES, Sentence, Span
from ske.text.alignment import MentionFinder
from ske.text.tokenizer import HAN

FULL_STOP_RATE = 0.2  # of texts that gain or lose a final full stop
JOIN_RATE = 0.3  # of short texts that are joined with another of the same predicate
MAX_JOINED_LENGTH = 30  # characters, of each of the two texts


def augment_sentences(sentences: Sequence[Sentence]) -> list[Sentence]:
    """Return variants in place of some texts, so that training takes no longer."""
    rng = random.Random(0)
    results = []
    unpaired: dict[str, Sentence] = {}
    for sentence in sentences:
        if not _is_variable(sentence):
            results.append(sentence)
            continue
        if rng.random() < FULL_STOP_RATE:
            sentence = _toggle_full_stop(sentence)
        if _is_joinable(sentence) and rng.random() < JOIN_RATE:
            predicate = sentence.triples[0].predicate
            if predicate not in unpaired:
                unpaired[predicate] = sentence
                continue
            if _are_unrelated(unpaired[predicate], sentence):
                sentence = _join_sentences(unpaired.pop(predicate), sentence)
        results.append(sentence)
    return results + list(unpaired.values())


def _is_variable(sentence: Sentence) -> bool:
    """Whether it is Chinese, with no words of its own and no entity that holds a full stop."""
    entities = [triple.get_entity(role) for triple in sentence.triples for role in ROLES]
    return bool(HAN.search(sentence.text)) and not sentence.words and "。" not in "".join(entities)


def _toggle_full_stop(sentence: Sentence) -> Sentence:
    text = sentence.text
    if text.endswith("。"):
        return replace(sentence, text=text[:-1])
    return replace(sentence, text=f"{text}。") if text[-1].isalnum() else sentence


def _is_joinable(sentence: Sentence) -> bool:
    has_slots = any(triple.slots for triple in sentence.triples)
    return bool(sentence.triples) and not has_slots and len(sentence.text) <= MAX_JOINED_LENGTH


def _are_unrelated(first: Sentence, second: Sentence) -> bool:
    """Whether neither text mentions an entity of the other, so that joining adds no triple."""
    for sentence, other in ((first, second), (second, first)):
        finder = MentionFinder(other.text)
        for triple in sentence.triples:
            if finder.find_mentions(triple.subject) or finder.find_mentions(triple.object):
                return False
    return True


def _join_sentences(first: Sentence, second: Sentence) -> Sentence:
    prefix = first.text.removesuffix("。") + "，"

    def shift_span(span: Span | None) -> Span | None:
        return span and (span[0] + len(prefix), span[1] + len(prefix))

    triples = list(first.triples)
    for triple in second.triples:
        subject_span, object_span = shift_span(triple.subject_span), shift_span(triple.object_span)
        triples.append(replace(triple, subject_span=subject_span, object_span=object_span))
    return Sentence(prefix + second.text, triples)
