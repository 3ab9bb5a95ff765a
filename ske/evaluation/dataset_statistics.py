"""Statistics of a labelled file: text lengths, predicates and overlap classes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import quantiles
from typing import Any

from ske.data.records import ROLES, Sentence, Triple
from ske.data.slots import flatten_slots
from ske.text.alignment import MentionFinder

OVERLAP_CLASSES = ("normal", "epo", "seo")
SIZE_CLASSES = ("0", "1", "2", "3", "4", "5+")
MAX_EXAMPLES = 5


def classify_overlap(triples: Sequence[Triple]) -> list[str]:
    """Return the classes of Zeng et al. (2018), as Wei et al. (2020) count them.

    EPO: two triples share subject and object. SEO: two pairs share an entity. Both can apply.
    """
    pairs = {(triple.subject, triple.object) for triple in triples}
    entities = {entity for pair in pairs for entity in pair}
    is_epo, is_seo = len(pairs) < len(triples), len(entities) < 2 * len(pairs)
    flags = (bool(triples) and not is_epo and not is_seo, is_epo, is_seo)
    return [name for name, flag in zip(OVERLAP_CLASSES, flags, strict=True) if flag]


def classify_size(triples: Sequence[Triple]) -> str:
    return SIZE_CLASSES[min(len(triples), len(SIZE_CLASSES) - 1)]


def compute_statistics(sentences: Iterable[Sentence]) -> dict[str, Any]:
    lengths: list[int] = []
    predicate_counts: Counter[str] = Counter()
    overlap_counts = Counter(dict.fromkeys(OVERLAP_CLASSES, 0))
    size_counts = Counter(dict.fromkeys(SIZE_CLASSES, 0))
    unaligned = []
    for sentence in sentences:
        lengths.append(len(sentence.text))
        predicate_counts.update(triple.predicate for triple in sentence.triples)
        overlap_counts.update(classify_overlap(sentence.triples))
        size_counts[classify_size(sentence.triples)] += 1
        finder = MentionFinder(sentence.text)
        for triple in flatten_slots(sentence.triples, with_links=False):
            if not all(finder(triple, role) for role in ROLES):
                unaligned.append(f"{triple} in: {sentence.text[:200]}")
    return {
        "sentences": len(lengths),
        "triples": predicate_counts.total(),
        "length": _summarize_lengths(lengths),
        "overlap": dict(overlap_counts),
        "triples_per_sentence": dict(size_counts),
        "predicates": dict(predicate_counts.most_common()),
        "missing_from_text": {"count": len(unaligned), "examples": unaligned[:MAX_EXAMPLES]},
    }


def _summarize_lengths(lengths: list[int]) -> dict[str, int]:
    if len(lengths) < 2:
        return dict.fromkeys(("median", "95%", "max"), sum(lengths))
    cut_points = quantiles(lengths, n=20, method="inclusive")
    return {"median": round(cut_points[9]), "95%": round(cut_points[18]), "max": max(lengths)}
