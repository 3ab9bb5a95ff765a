"""Recognition of a table's header and of the column that each heading names."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

HEADINGS = {
    "text": "text sentence content 文本 句子 原文 内容 语句 正文",
    "subject": "subject head headentity entity1 主体 主语 头实体 主实体 实体1",
    "predicate": "predicate relation relationship 关系 谓语 谓词 关系类型 关系名称",
    "object": "object tail tailentity entity2 客体 宾语 尾实体 客实体 实体2",
    "subject_type": "subjecttype headtype 主体类型 主语类型 头实体类型 实体1类型",
    "object_type": "objecttype tailtype 客体类型 宾语类型 尾实体类型 实体2类型",
    "subject_offset": "subjectoffset subjectstart headoffset headstart 主体位置 头实体位置",
    "object_offset": "objectoffset objectstart tailoffset tailstart 客体位置 尾实体位置",
    "long_text_id": "longtextid",
    "long_text_part": "longtextpart",
    "review_verdict": "reviewverdict",
    "disputed_candidate": "disputedcandidate",
    "machine_labelled_by": "machinelabelledby",
}
COLUMN_BY_HEADING = {name: column for column, names in HEADINGS.items() for name in names.split()}
TEXT_COLUMNS = (
    *("text", "long_text_id", "long_text_part", "machine_labelled_by"),
    *("review_verdict", "disputed_candidate"),
)
MAX_HEADING_LENGTH = 100
BRACKETED = re.compile(r"[(\[【].*?[)\]】]", re.DOTALL)
NUMBERED = re.compile(r"(\D+?)(\d+|[一二三四五六七八九十])(\D*)")
BILINGUAL = re.compile(r"([a-z]+)([^a-z]+)|([^a-z]+)([a-z]+)")


def _normalize_heading(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.lower())


def parse_heading(cell: str) -> tuple[str, str] | None:
    """Return the column and the triple's number: `主体2（必填）` gives ("subject", "2")."""
    if len(cell) > MAX_HEADING_LENGTH:
        return None
    cell = unicodedata.normalize("NFKC", cell)
    for name in map(_normalize_heading, (cell, BRACKETED.sub("", cell))):
        if name in COLUMN_BY_HEADING:
            return COLUMN_BY_HEADING[name], ""
        if match := NUMBERED.fullmatch(name):
            column = COLUMN_BY_HEADING.get(match[1] + match[3])
            if column and column not in TEXT_COLUMNS:
                return column, match[2]
        if match := BILINGUAL.fullmatch(name):
            first, second = (COLUMN_BY_HEADING.get(part) for part in match.groups() if part)
            if first and first == second:
                return first, ""
    return None


def resolve_column(cell: str) -> str | None:
    parsed = parse_heading(cell)
    return parsed[0] if parsed else None


def find_header(rows: Iterable[Sequence[str]]) -> tuple[int, int]:
    """Return the number of recognized columns in the best header row (0 if none), and its index."""
    best_count = best_index = 0
    for index, row in enumerate(rows):
        columns = set(map(resolve_column, row)) - {None}
        if "text" in columns and len(columns) > best_count:
            best_count, best_index = len(columns), index
    return best_count, best_index


def index_columns(header: Sequence[str]) -> tuple[dict[str, int], dict[str, dict[str, int]]]:
    """Return the indices of the text's columns, and those of each triple's by its number."""
    text_indices: dict[str, int] = {}
    triple_indices: dict[str, dict[str, int]] = {}
    exact_columns = {COLUMN_BY_HEADING.get(_normalize_heading(cell)) for cell in header}
    for index, cell in enumerate(header):
        if not (parsed := parse_heading(cell)):
            continue
        column, triple_number = parsed
        if (
            not triple_number
            and column in exact_columns
            and _normalize_heading(cell) not in COLUMN_BY_HEADING
        ):
            continue  # `text (English)` beside `text`
        indices = (
            text_indices if column in TEXT_COLUMNS else triple_indices.setdefault(triple_number, {})
        )
        if column in indices:
            raise ValueError(f"two columns are named {column}; rename or number {cell!r}")
        indices[column] = index
    return text_indices, triple_indices
