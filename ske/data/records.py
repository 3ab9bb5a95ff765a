"""Triples and sentences: the data that flows through every stage."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import msgspec

Span = tuple[int, int]
"""Start index (inclusive) and end index (exclusive)."""

Role = Literal["subject", "object"]
ROLES: tuple[Role, Role] = ("subject", "object")

Fact = tuple[str, str, str]
"""The normalized subject, predicate and object that the official scorer compares."""


def normalize_entity(entity: str) -> str:
    """Lower-case `entity` and strip one enclosing pair of 《》, as the official scorer does."""
    entity = entity.lower()
    return entity[1:-1] if entity[:1] == "《" and entity[-1] == "》" else entity


def spans_overlap(first: Span, second: Span) -> bool:
    return first[0] < second[1] and second[0] < first[1]


def strip_span(text: str, start: int, end: int) -> list[Span]:
    """Return the span without surrounding whitespace, or an empty list if it is blank."""
    substring = text[start:end]
    if not substring.strip():
        return []
    return [(end - len(substring.lstrip()), start + len(substring.rstrip()))]


class Slot(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A DuIE 2.0 qualifier of an object, such as the date of an award."""

    name: str
    value: str
    type: str | None = None
    span: Span | None = None


class Triple(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A label, a candidate or a prediction. Spans count characters of the original text."""

    subject: str
    predicate: str
    object: str
    subject_type: str | None = None
    object_type: str | None = None
    subject_span: Span | None = None
    object_span: Span | None = None
    probability: float | None = None
    log_likelihood: float | None = None
    votes: int | None = None
    rule: str | None = None
    slots: tuple[Slot, ...] = ()
    confidence: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    mean_score: float | None = None  # what a soft vote compared with its threshold

    def __str__(self) -> str:
        slots = "".join(f", {slot.name}={slot.value}" for slot in self.slots)
        return f"({self.subject}, {self.predicate}, {self.object}{slots})"

    def to_fact(self, normalize: Callable[[str], str] = normalize_entity) -> Fact:
        object_key = normalize(self.object)
        if self.slots:  # DuIE 2.0 counts a triple as correct only if every slot matches
            slot_keys = [f"\t{slot.name}={normalize(slot.value)}" for slot in self.slots]
            object_key += "".join(sorted(slot_keys))
        return normalize(self.subject), self.predicate, object_key

    def get_entity(self, role: Role) -> str:
        return self.subject if role == "subject" else self.object

    def get_type(self, role: Role) -> str | None:
        return self.subject_type if role == "subject" else self.object_type

    def get_span(self, role: Role) -> Span | None:
        return self.subject_span if role == "subject" else self.object_span


class SourceLocation(
    msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False
):
    """The file of a text, and the text's 1-based position in the unit of that file's format."""

    path: str
    sheet: str | None = None
    page: int | None = None
    last_page: int | None = None  # of a paragraph that continues on another page
    paragraph: int | None = None
    row: int | None = None
    line: int | None = None

    def __str__(self) -> str:
        positions = msgspec.to_builtins(self)
        path = positions.pop("path")
        parts = [f"{unit.replace('_', ' ')} {value}" for unit, value in positions.items()]
        return ", ".join([path, *parts])


class Sentence(msgspec.Struct, gc=False):
    """A text of any length with its triples."""

    text: str
    triples: list[Triple] = msgspec.field(default_factory=list, name="spo_list")
    disagreement: float | msgspec.UnsetType = msgspec.UNSET
    """Sum over triples: 0 for one that all members predict, 1 for one that half predict."""
    words: tuple[str, ...] | msgspec.UnsetType = msgspec.field(
        default=msgspec.UNSET, name="own_words"
    )
    """The data set's word segmentation. Only a word-level encoder reads it."""
    source: SourceLocation | msgspec.UnsetType = msgspec.UNSET
    metadata: dict[str, Any] | msgspec.UnsetType = msgspec.UNSET
    """The other keys or columns of the input row, such as its id."""
    machine_labelled_by: str | msgspec.UnsetType = msgspec.UNSET
    """What `ske label` generated the labels with. Unset for any other labels."""
    disputed_triples: list[Triple] | msgspec.UnsetType = msgspec.UNSET
    """The candidates that the vote rejected most narrowly, for a reviewer to decide."""

    def copy_provenance(self, original: Sentence) -> Sentence:
        """Set `source` and `metadata` to those of `original`, and return this sentence."""
        self.source, self.metadata = original.source, original.metadata
        return self
