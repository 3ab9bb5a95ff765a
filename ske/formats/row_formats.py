"""The registry of JSON row formats, and conversion of one parsed row to a sentence."""

import re
from collections.abc import Callable
from typing import Any

import msgspec

from ske.data.provenance import PROVENANCE_KEYS
from ske.data.records import Sentence
from ske.formats.columns import resolve_column
from ske.formats.competition import is_spo_list, read_spo_list
from ske.formats.doccano import is_doccano, is_span_list, read_doccano
from ske.formats.label_studio import (
    is_json_min,
    is_label_studio,
    read_label_studio,
    reject_json_min,
)
from ske.formats.opennre import is_opennre, read_opennre
from ske.formats.tables import REQUIRED_COLUMNS

Row = dict[str, Any]

# (detector, reader) pairs; the first match wins. A detector takes the row and `plain_text`.
ROW_FORMATS: list[tuple[Callable[[Row, bool], bool], Callable[[Row], Sentence]]] = [
    (is_doccano, read_doccano),
    (is_opennre, read_opennre),
    (is_json_min, reject_json_min),
    (is_spo_list, read_spo_list),
    (is_label_studio, read_label_studio),
]
LABEL_KEY = re.compile(r"triple|^spos?(?![a-z])|^spolist|^relation|三元组|关系")
SERIALIZED_LABELS = re.compile(
    r"""\s*(```\w*\s*)?([\[({]\s*[\[({"']|[\[(（<].+[,，|;].+[,，|;].+[\])）>])"""
)


def read_row(row: Any, plain_text: bool) -> Sentence:
    if not isinstance(row, dict):
        raise ValueError('expected an object such as {"text": "…"}')
    row = {key.strip().lower(): value for key, value in row.items()}
    # In a user's row, these keys may hold anything.
    row = {key: value for key, value in row.items() if key not in PROVENANCE_KEYS}
    sentence = _dispatch_row(row, plain_text)
    check_encodable(sentence)
    return sentence


def check_encodable(sentence: Sentence) -> None:
    try:
        msgspec.json.encode(sentence)
    except UnicodeEncodeError as error:
        raise ValueError("a string contains an unpaired surrogate; fix its \\u escape") from error


def _dispatch_row(row: Row, plain_text: bool) -> Sentence:
    for matches_format, read_format in ROW_FORMATS:
        if matches_format(row, plain_text):
            return read_format(row)
    if "text" not in row and "data" not in row:
        raise ValueError(f'no "text" among the keys {", ".join(row)}')
    if not plain_text:  # unrecognized labels would turn the row into a negative example
        _reject_unread_labels(row)
    return read_spo_list({"text": row.get("data")} | row)


def _reject_unread_labels(row: Row) -> None:
    for key, value in row.items():
        if key not in ("text", "postag") and _contains_labels(key, value):
            if is_span_list(value):
                raise ValueError(
                    f'this export has no relations, only spans in "{key}"; '
                    "in doccano, use a project with relation labelling enabled"
                )
            raise ValueError(f'triples are read from "spo_list", and not from "{key}"')


def _contains_labels(key: str, value: Any) -> bool:
    if not value:
        return False
    if isinstance(value, list) or resolve_column(key) in REQUIRED_COLUMNS or LABEL_KEY.search(key):
        return True
    if isinstance(value, dict):
        return any(_contains_labels(name.lower(), item) for name, item in value.items())
    return key != "data" and isinstance(value, str) and bool(SERIALIZED_LABELS.match(value))
