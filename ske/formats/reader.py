"""Format detection, and `read_sentences`, the entry point for every input format."""

import io
import json
import re
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, dropwhile, islice
from pathlib import Path

import msgspec

from ske.data.provenance import set_provenance
from ske.data.records import Fact, Sentence, SourceLocation
from ske.data.slots import flatten_slots
from ske.errors import SkeError, format_suggestion
from ske.formats.annotations import AnnotatedSentence, UnlabelledSentence, UnreviewedSentence
from ske.formats.brat import read_brat
from ske.formats.competition import read_words
from ske.formats.corpus import (
    LABEL_COLUMN_COUNT,
    format_source_path,
    get_base_directory,
    has_data_head,
    is_container,
    is_document,
    is_non_text,
)
from ske.formats.delimited import detect_table, read_delimited_rows
from ske.formats.documents import DOCUMENT_READERS
from ske.formats.file_names import DATA_SUFFIXES, is_auxiliary_file
from ske.formats.json_rows import JSON_START, NumberedLines, parse_json_row, split_json_rows
from ske.formats.plain_text import detect_corpus_wrapping, read_lines_as_texts, read_paragraphs
from ske.formats.row_formats import check_encodable, read_row
from ske.formats.tables import (
    HEADER_SEARCH_ROWS,
    NO_HEADER_MESSAGE,
    NumberedSentences,
    read_table,
)
from ske.formats.workbooks import read_workbook
from ske.progress import logger
from ske.storage.sources import (
    Source,
    check_text_length,
    create_source,
    is_pipe,
    list_files,
    open_sources,
    read_text,
)
from ske.text.wrapping import Wrapping

TOOL_KEY = re.compile(r'"(?:relations|annotation_id|triple_list)"')
METADATA_DECODER = json.JSONDecoder(strict=False)  # numbers stay numbers, unlike in labels
SENTENCE_DECODER = msgspec.json.Decoder(Sentence)
# By suffix. A reader takes the source, `plain_text` and `provenance`, and yields named parts
# such as sheets. The format of any other file is detected from its content.
FILE_READERS: dict[str, Callable[[Source, bool, bool], Iterator[tuple[str, NumberedSentences]]]] = {
    ".xlsx": read_workbook,
    ".xlsm": read_workbook,
}

ErrorHandler = Callable[[SkeError], None]


@dataclass(frozen=True)
class _Options:
    plain_text: bool
    provenance: bool
    words: bool = False
    is_pipe: bool = False
    corpus_wrapping: Wrapping | None = None


def _raise_error(error: SkeError) -> None:
    raise error


def read_sentences(
    path: Path | str,
    *,
    plain_text: bool | None = None,
    predicates: Collection[str] | None = None,
    words: bool = False,
    reviewed_only: bool = False,
    keep_empty_entities: bool = False,
    provenance: bool = True,
    base_directory: Path | None = None,
    on_error: ErrorHandler = _raise_error,
) -> Iterator[Sentence]:
    """Stream the sentences of a file, directory or archive.

    With `plain_text`, labels are optional, and documents and plain text are read. By default it
    is true for documents or plain text with no labels beside them. Each sentence then has its
    `metadata` and a `source` relative to `base_directory`, unless `provenance` is false, as for a
    test set, whose lines are never joined and whose empty cells are skipped.
    With `predicates`, a label with any other predicate is an error. With `words`, `postag` is read.
    With `reviewed_only`, or in a directory or archive, unreviewed pre-annotations are not labels.
    With `keep_empty_entities`, triples with an empty entity are kept, except from labelling tools.
    `on_error` gets the error of each unreadable file; if it returns, the next file is read.
    """
    plain_text = _is_prose(path) if plain_text is None else plain_text
    options = _Options(plain_text, plain_text and provenance, words, is_pipe(path))
    has_many_files = is_container(path)
    tool_sentences: dict[str, Sentence] = {}  # merged across the files of all annotators
    unlabelled_sentences: dict[str, Sentence] = {}
    unlabelled_count = 0
    base_directory = base_directory or get_base_directory(path)
    for name, line_number, sentence in _read_files(path, options, base_directory, on_error):
        is_from_tool = isinstance(sentence, AnnotatedSentence)
        if isinstance(sentence, UnlabelledSentence) or (
            (reviewed_only or has_many_files) and isinstance(sentence, UnreviewedSentence)
        ):
            unlabelled = Sentence(sentence.text).copy_provenance(sentence)
            if has_many_files:
                unlabelled_sentences.setdefault(sentence.text, unlabelled)
            elif plain_text:
                yield unlabelled
            else:
                unlabelled_count += 1
            continue
        if is_from_tool or not keep_empty_entities:
            _drop_empty_entities(sentence, name, line_number)
        if label_error := _find_label_error(sentence, predicates):
            raise SkeError(f"{name}:{line_number}: {label_error}")
        if not is_from_tool:
            yield sentence
        elif has_many_files:
            merged = tool_sentences.setdefault(
                sentence.text, Sentence(sentence.text).copy_provenance(sentence)
            )
            merged.triples = list(dict.fromkeys(merged.triples + sentence.triples))
        else:
            copy = Sentence(sentence.text, sentence.triples, words=sentence.words)
            yield copy.copy_provenance(sentence)
    yield from tool_sentences.values()
    remaining = [item for text, item in unlabelled_sentences.items() if text not in tool_sentences]
    if plain_text:
        yield from remaining
    elif unlabelled_count := unlabelled_count + len(remaining):
        logger.warning(
            f"{path}: {unlabelled_count:,} tasks have no reviewed annotation, and are skipped"
        )


def read_document(name: str, content: bytes) -> list[Sentence]:
    """Return the texts of one file, such as an upload, without labels. `name` gives the format."""
    source = create_source(name, io.BytesIO(content))
    if is_non_text(source) or name.lower().endswith((".zip", ".gz")):
        raise SkeError(f"{name}: not a document; give text, docx, PDF, HTML, Markdown or a table")
    sentences = []
    for _, rows in _read_source(source, _Options(plain_text=True, provenance=True)):
        for _, sentence in rows:
            _set_source_path(sentence, name)
            sentences.append(Sentence(sentence.text).copy_provenance(sentence))
    return sentences


def _is_prose(path: Path | str) -> bool:
    """Whether `path` has a document or plain text, and no labels."""
    if is_pipe(path):
        return False
    has_prose = False
    for source in open_sources(path):
        if source.suffix == ".ann":
            return False
        if source.suffix in DATA_SUFFIXES:
            if not is_container(path):
                return False
        elif is_container(path) and (
            is_non_text(source) or is_auxiliary_file(Path(source.name), among_documents=True)
        ):
            continue
        elif is_document(source) or not has_data_head(source):
            has_prose = True
            continue
        elif not is_container(path):
            return False
        for _, rows in _read_source(source, _Options(plain_text=True, provenance=False)):
            if any(sentence.triples for _, sentence in rows):
                return False
    return has_prose


def _drop_empty_entities(sentence: Sentence, name: str, line_number: int) -> None:
    complete_triples = []
    for triple in sentence.triples:
        if triple.subject.strip() and triple.object.strip():
            complete_triples.append(triple)
        else:
            logger.warning(f"{name}:{line_number}: {triple} has an empty entity, and is skipped")
    sentence.triples = complete_triples


def explain_missing_labels(path: Path) -> str | None:
    """Return the error from reading `path` as labelled data, if any. Pipes are not reread."""
    if path.is_file() or path.is_dir():
        try:
            deque(read_sentences(path, plain_text=False), maxlen=0)
        except SkeError as error:
            return str(error)
    return None


def read_gold_and_predictions(gold_path: Path, *predicted_paths: Path) -> list[list[Sentence]]:
    """Read the gold file and each prediction file, and warn where their texts differ."""
    # The official metric counts triples that have an empty entity.
    read_labels = partial(read_sentences, plain_text=False, keep_empty_entities=True)
    files = [list(read_labels(gold_path, reviewed_only=True))]
    files += [list(read_labels(path)) for path in predicted_paths]
    for path, sentences in zip((gold_path, *predicted_paths), files, strict=True):
        if dropped_count := _count_superseded_triples(sentences):
            logger.warning(
                f"{path}: the official metric keeps only the last line of a repeated text, "
                f"which drops {dropped_count:,} of its triples; put each text's triples on one line"
            )
    gold_texts, *predicted_text_sets = ({sentence.text for sentence in file} for file in files)
    if not gold_texts:
        raise SkeError(f"{gold_path} is empty")
    if not any(sentence.triples for sentence in files[0]):
        logger.warning(f"{gold_path} has no triples, so every score is 0")
    for path, predicted_texts in zip(predicted_paths, predicted_text_sets, strict=True):
        if missing_count := len(gold_texts - predicted_texts):
            logger.warning(
                f"{missing_count:,} texts of {gold_path} are not in {path}, and count as empty"
            )
        if extra_count := len(predicted_texts - gold_texts):
            logger.warning(
                f"{extra_count:,} texts of {path} are not in {gold_path}, and are ignored"
            )
    return files


def _count_superseded_triples(sentences: list[Sentence]) -> int:
    def collect_facts(lines: Iterable[Sentence]) -> set[tuple[str, Fact]]:
        return {(line.text, triple.to_fact()) for line in lines for triple in line.triples}

    last_lines = {sentence.text: sentence for sentence in sentences}
    return len(collect_facts(sentences) - collect_facts(last_lines.values()))


def _open_readable_sources(path: Path | str, on_error: ErrorHandler) -> Iterator[Source]:
    for file_path in [path] if is_pipe(path) else list_files(Path(path)):
        try:
            yield from open_sources(file_path)
        except SkeError as error:
            on_error(error)
        except PermissionError as error:
            on_error(SkeError(f"{file_path}: {error.strerror}"))


def _read_files(
    path: Path | str, options: _Options, base_directory: Path, on_error: ErrorHandler
) -> Iterator[tuple[str, int, Sentence]]:
    """Yield each sentence with the name and line number for a message about it."""
    paths = set()
    if is_container(path):  # errors are reported when the files are read
        scan_sources = partial(_open_readable_sources, path, lambda _: None)
        paths = {Path(source.name) for source in scan_sources()}
        if options.provenance:
            options = replace(options, corpus_wrapping=detect_corpus_wrapping(scan_sources()))
    suffixes = {file_path.suffix.lower() for file_path in paths if not is_auxiliary_file(file_path)}
    among_documents = options.plain_text and (Path(path).is_dir() or not suffixes & DATA_SUFFIXES)
    brat_contents: dict[Path, str] = {}
    non_text_counts: Counter[str] = Counter()
    for source in _open_readable_sources(path, on_error):
        file_path = Path(source.name)
        text_path, annotation_path = file_path.with_suffix(".txt"), file_path.with_suffix(".ann")
        is_brat = file_path == annotation_path or (
            file_path == text_path and annotation_path in paths
        )
        if paths and options.plain_text and not is_brat and is_non_text(source):
            non_text_counts[source.suffix or "no suffix"] += 1
        elif (
            len(paths) > 1
            and not is_brat
            and is_auxiliary_file(file_path, among_documents=among_documents)
        ):
            logger.warning(f"{source.name} is not a data file, and is skipped")
        elif file_path == text_path and ".ann" in suffixes and not (options.plain_text or is_brat):
            logger.warning(f"{source.name} has no brat .ann file, and is skipped")
        else:
            source_path = format_source_path(
                str(text_path if is_brat else file_path), base_directory
            )
            try:
                parts = (
                    _read_brat_pair(source, paths, brat_contents, options)
                    if is_brat
                    else _read_source(source, options)
                )
                for name, rows in parts:
                    for line_number, sentence in rows:
                        _set_source_path(sentence, "-" if str(path) == "-" else source_path)
                        yield name, line_number, sentence
            except SkeError as error:
                on_error(error)
    if non_text_counts:
        counts = ", ".join(f"{count:,} {suffix}" for suffix, count in non_text_counts.most_common())
        logger.warning(f"{path}: skipped {non_text_counts.total():,} non-text files ({counts})")


def _set_source_path(sentence: Sentence, path: str) -> None:
    """Complete the source that a format's reader began. One that the file stores is kept."""
    if sentence.source and not sentence.source.path:
        sentence.source = msgspec.structs.replace(sentence.source, path=path)
        sentence.metadata = sentence.metadata or {}


def _read_brat_pair(
    source: Source, paths: set[Path], contents: dict[Path, str], options: _Options
) -> Iterator[tuple[str, NumberedSentences]]:
    """Add `source` to `contents`, and yield its document once both of its files are there."""
    file_path = Path(source.name)
    text_path, annotation_path = file_path.with_suffix(".txt"), file_path.with_suffix(".ann")
    contents[file_path] = "".join(line for _, line in source.read_lines())
    if text_path not in paths:
        if not text_path.is_file():
            raise SkeError(f"{file_path}: brat annotations need their text in {text_path}")
        contents[text_path] = read_text(text_path)
    if text_path in contents and annotation_path in contents:
        name = str(annotation_path)
        sentence = read_brat(name, contents.pop(text_path), contents.pop(annotation_path))
        if options.provenance:
            sentence.source = SourceLocation("", line=1)
        yield name, iter([(1, sentence)])


def _read_source(source: Source, options: _Options) -> Iterator[tuple[str, NumberedSentences]]:
    if source.suffix in FILE_READERS:
        yield from FILE_READERS[source.suffix](source, options.plain_text, options.provenance)
    elif options.provenance and is_document(source):
        yield source.name, _read_document_source(source)
    else:
        yield source.name, _read_text_source(source, options)


def _read_document_source(source: Source) -> NumberedSentences:
    for number, sentence in enumerate(DOCUMENT_READERS[source.suffix](source), 1):
        check_text_length(f"{source.name}: text {number}", len(sentence.text))
        yield number, sentence


def _read_text_source(source: Source, options: _Options) -> NumberedSentences:
    """Detect JSON, a delimited table or plain text from the first lines, and read it."""
    remaining_lines = dropwhile(lambda line: not line[1].strip(), source.read_lines())
    head = list(islice(remaining_lines, 1))
    lookahead = HEADER_SEARCH_ROWS - 1
    if head and source.available_line_count is not None:  # do not block on a slow pipe
        lookahead = max(min(lookahead, source.available_line_count - head[0][0]), 0)
    head += islice(remaining_lines, lookahead)
    lines = chain(head, remaining_lines)
    if not head or source.suffix in (".json", ".jsonl") or JSON_START.match(head[0][1]):
        is_array = bool(head) and head[0][1].lstrip().startswith("[")
        return _read_json_source(source.name, lines, options, is_array)
    column_count, header_line_number, delimiter = detect_table(head)
    is_table = source.suffix in (".csv", ".tsv")
    if column_count >= (1 if is_table else LABEL_COLUMN_COUNT):
        table = dropwhile(lambda line: line[0] < header_line_number, lines)
        return read_table(
            source.name,
            read_delimited_rows(source.name, table, delimiter),
            require_labels=not options.plain_text,
            location=SourceLocation("") if options.provenance else None,
        )
    if is_table or not options.plain_text:
        cause = NO_HEADER_MESSAGE if is_table else f"not JSON, and {NO_HEADER_MESSAGE}"
        raise SkeError(f"{source.name}:{head[0][0]}: {cause}")
    if not options.provenance:
        return ((number, Sentence(text)) for number, text in read_lines_as_texts(lines))
    texts = read_lines_as_texts(lines)
    if not options.is_pipe:
        texts = read_paragraphs(source.name, lines, options.corpus_wrapping)
    return ((line, Sentence(text, source=SourceLocation("", line=line))) for line, text in texts)


def _read_json_source(
    name: str, lines: NumberedLines, options: _Options, is_array: bool
) -> NumberedSentences:
    for row_number, (line_number, content) in enumerate(split_json_rows(name, lines), 1):
        try:
            sentence = _read_json_row(name, line_number, content, options)
        except (ValueError, msgspec.ValidationError) as error:
            raise SkeError(f"{name}:{line_number}: {error}") from error
        if options.provenance and not sentence.source:
            sentence.source = SourceLocation(
                "", row=row_number if is_array else None, line=line_number
            )
        yield line_number, sentence


def _read_json_row(name: str, line_number: int, content: str, options: _Options) -> Sentence:
    with suppress(msgspec.DecodeError, RecursionError):
        # Fast path: most rows already have the shape of `Sentence`.
        if not options.words and '"spo_list"' in content and not TOOL_KEY.search(content):
            sentence = SENTENCE_DECODER.decode(content)
            # Otherwise the key `spo_list` may be nested.
            if sentence.triples or sentence.source or content.count("{") == 1:
                if options.provenance:
                    set_provenance(sentence, msgspec.json.decode(content), keep_source=True)
                return sentence
    row = parse_json_row(name, line_number, content)
    if options.provenance and isinstance(row, dict) and row.get("text", "") is None:
        row["text"] = ""
    sentence = read_row(row, options.plain_text)
    if options.words and row.get("postag"):
        sentence.words = read_words(row["postag"])
    if options.provenance or ("spo_list" in row and "metadata" in row):
        record, _ = METADATA_DECODER.raw_decode(content)
        set_provenance(sentence, record, keep_source="spo_list" in row)
        check_encodable(sentence)
    return sentence


def _find_label_error(sentence: Sentence, predicates: Collection[str] | None) -> str | None:
    text = sentence.text
    for triple in sentence.triples:
        span = triple.subject_span
        if span and (span[0] < 0 or text[span[0] : span[1]] != triple.subject):
            return f"subject_span {list(span)} is not the span of {triple.subject!r}"
        span = triple.object_span
        if span and (span[0] < 0 or text[span[0] : span[1]] != triple.object):
            return f"object_span {list(span)} is not the span of {triple.object!r}"
    if predicates is not None:
        for triple in flatten_slots(sentence.triples, with_links=False):
            if triple.predicate not in predicates:
                hint = format_suggestion(triple.predicate, predicates)
                return f"the predicate {triple.predicate!r} is not in the schema{hint}"
    return None
