"""Conversion between sentences and users' records, with their `source` and `metadata`."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Protocol, runtime_checkable

import msgspec

from ske.data.records import Sentence, SourceLocation
from ske.errors import SkeError


@runtime_checkable
class DataFrame(Protocol):
    """A table of pandas or Polars. Iterating over one does not give its rows."""

    columns: Any

    def __getitem__(self, column: Any) -> Iterable[Any]: ...


Text = str | Sentence | Mapping[str, Any]
Texts = str | Mapping[str, Any] | DataFrame | Iterable[Text]

PROVENANCE_KEYS = ("source", "metadata")
SENTENCE_KEYS = {*Sentence.__struct_encode_fields__, "triple_list", "postag"} - {*PROVENANCE_KEYS}


def set_provenance(sentence: Sentence, record: Mapping[str, Any], *, keep_source: bool) -> Sentence:
    """Set `metadata` to the record's other keys. With `keep_source`, a valid source is not one."""
    metadata = {}
    for key, value in record.items():
        if str(key).strip().lower() not in SENTENCE_KEYS:
            metadata[str(key)] = value
    sentence.source = msgspec.UNSET
    if keep_source and "source" in metadata:
        with suppress(msgspec.ValidationError):
            sentence.source = msgspec.convert(metadata["source"], SourceLocation)
            del metadata["source"]
    is_nested = list(metadata) == ["metadata"] and isinstance(metadata["metadata"], dict)
    sentence.metadata = metadata["metadata"] if is_nested else metadata
    return sentence


def iterate_texts(texts: Texts) -> Iterator[Text]:
    if isinstance(texts, str | Mapping):
        yield texts
    elif isinstance(texts, DataFrame):
        for row in zip(*(texts[column] for column in texts.columns), strict=True):
            yield dict(zip(texts.columns, row, strict=True))
    else:
        yield from texts


def to_unlabelled_sentence(text: Text) -> Sentence:
    if isinstance(text, str):
        return Sentence(text)
    if isinstance(text, Sentence):
        return Sentence(text.text, words=text.words).copy_provenance(text)
    if "text" not in text:
        raise SkeError(f'a record needs the key "text", got {", ".join(map(str, text))}')
    content = text["text"]
    if content is None or (isinstance(content, float) and math.isnan(content)):  # an empty cell
        content = ""
    if not isinstance(content, str):
        raise SkeError(f'the "text" of a record must be a string, got {content!r:.60}')
    record = msgspec.to_builtins(dict(text), enc_hook=_convert_value, str_keys=True)
    return set_provenance(Sentence(content), record, keep_source=True)


def _convert_value(value: Any) -> Any:
    """Convert a numpy value, or a data frame's timestamp, to what JSON can hold."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def to_dicts(sentences: Iterable[Sentence]) -> list[dict[str, Any]]:
    """Return each sentence as its line of a prediction file, for `json.dumps`."""
    return [msgspec.json.decode(msgspec.json.encode(sentence)) for sentence in sentences]


def to_rows(sentences: Iterable[Sentence]) -> list[dict[str, Any]]:
    """Return a flat row for each triple, with its text, source and metadata, for a data frame."""
    rows = []
    for line in to_dicts(sentences):
        columns = {"text": line["text"]}
        for key in PROVENANCE_KEYS:
            columns |= {f"{key}.{name}": value for name, value in line.get(key, {}).items()}
        rows += [triple | columns for triple in line["spo_list"]]
    return rows
