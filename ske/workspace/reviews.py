"""Review files, whose labels replace a text's earlier ones instead of joining them."""

import re
from itertools import chain
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ske.data.records import Sentence, Triple
from ske.progress import logger
from ske.rules.engine import subtract_triples
from ske.storage.atomic import write_atomic_bytes
from ske.tuning.relabelling import RelabelledSentence, list_changes

# Not `review` or `reviews`, which may name a corpus of product reviews.
REVIEW_FILE_NAME = re.compile(r"reviewed(?![a-z])", re.IGNORECASE)
REPORT_FILE = "reviews.txt"

ReviewChanges = dict[str, list[RelabelledSentence]]
"""The texts that each review file relabelled, by its name."""


def sort_review_files(paths: list[Path]) -> list[Path]:
    """Sort in the order of application: reviewed-2 before reviewed-10."""

    def get_sort_key(path: Path) -> list[str]:
        return [part.zfill(20) for part in re.findall(r"\d+|[^\W\d_]+", path.stem.lower())]

    return sorted(paths, key=get_sort_key)


def apply_reviews(
    reviews: dict[str, list[Sentence]], labelled: list[Sentence]
) -> tuple[list[Sentence], frozenset[str], ReviewChanges]:
    """Relabel `labelled` in place. Return the new sentences, all reviewed texts and the changes."""
    if not reviews:
        return [], frozenset(), {}
    copies_by_text: dict[str, list[Sentence]] = {}
    for sentence in labelled:
        copies_by_text.setdefault(_normalize_text(sentence.text), []).append(sentence)
    new_sentences: list[Sentence] = []
    changes: ReviewChanges = {}
    for name, reviewed_sentences in reviews.items():
        changes[name] = []
        for review in reviewed_sentences:
            key = _normalize_text(review.text)
            if key not in copies_by_text:
                new_sentences.append(Sentence(review.text, review.triples, words=review.words))
                copies_by_text[key] = new_sentences[-1:]
                continue
            earlier_triples = [triple for copy in copies_by_text[key] for triple in copy.triples]
            earlier_triples = list(dict.fromkeys(earlier_triples))
            added = subtract_triples(review.triples, earlier_triples)
            removed = subtract_triples(earlier_triples, review.triples)
            changes[name].append(RelabelledSentence(review, added, removed))
            for copy in copies_by_text[key]:
                _relabel_sentence(copy, review)
        logger.info(
            f"{name}: {len(reviewed_sentences) - len(changes[name]):,} new texts; replaces the "
            f"labels of {len(changes[name]):,} texts, with "
            f"{sum(len(change.added) for change in changes[name]):,} triples added and "
            f"{sum(len(change.removed) for change in changes[name]):,} removed"
        )
    reviewed_texts: set[str] = set()
    for review in chain.from_iterable(reviews.values()):
        reviewed_texts.update(copy.text for copy in copies_by_text[_normalize_text(review.text)])
    return new_sentences, frozenset(reviewed_texts), changes


def _normalize_text(text: str) -> str:
    """Spreadsheets and labelling tools change line ends and surrounding whitespace."""
    return "\n".join(text.strip().splitlines())


def _relabel_sentence(sentence: Sentence, review: Sentence) -> None:
    sentence.machine_labelled_by = msgspec.UNSET
    sentence.triples = review.triples
    if sentence.text != review.text:
        sentence.triples = list(map(_remove_spans, review.triples))


def _remove_spans(triple: Triple) -> Triple:
    slots = tuple(replace(slot, span=None) for slot in triple.slots)
    return replace(triple, subject_span=None, object_span=None, slots=slots)


def write_review_report(changes: ReviewChanges, run_directory: Path) -> None:
    path = run_directory / REPORT_FILE
    if not changes:
        path.unlink(missing_ok=True)
        return
    sections = ["\n".join([f"# {name}", *list_changes(changes[name]), ""]) for name in changes]
    write_atomic_bytes(path, "\n".join(sections).encode())
    logger.info(f"what each review replaced is listed in {path}")
