import csv
import datetime
import random
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest
import toy
from msgspec.structs import replace

from ske import Metric, Sentence, SkeError, Slot, Triple, convert, read_sentences

CAST_TEXT = "《山海》由周明, 林舟主演"
CAST_ROWS = [
    [CAST_TEXT, "山海", "主演", "周明"],
    ["今天天气很好", "", "", ""],
    [CAST_TEXT, "山海", "主演", "林舟"],
]
HEADER_CELLS = ["text", "subject", "predicate", "object"]
CAST_SENTENCES = [
    toy.sentence(CAST_TEXT, CAST_ROWS[0][1:], CAST_ROWS[2][1:]),
    toy.sentence("今天天气很好"),
]
HEADER = "text,subject,predicate,object"
TEXT = "林舟生于苏州，现居杭州"
BIRTH, HOME = ("林舟", "出生地", "苏州"), ("林舟", "居住地", "杭州")
ROW = ",".join([TEXT, *BIRTH])


def round_trip_table(rows, name="t.csv", encoding="utf-8", **dialect):
    if name.endswith(".xlsx"):
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append([cell if cell != "" else None for cell in row])
        workbook.save(name)
    else:
        with Path(name).open("w", encoding=encoding, newline="") as file:
            csv.writer(file, **dialect).writerows(rows)
    return list(read_sentences(name))


def read_lines(*lines, name="t.csv", **options):
    Path(name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return list(read_sentences(name, **options))


def create_workbook(*rows):
    workbook = openpyxl.Workbook()
    for row in (HEADER.split(","), *rows):
        workbook.active.append(row)
    return workbook


def read_workbook(workbook):
    workbook.save("t.xlsx")
    return list(read_sentences("t.xlsx"))


def rewrite_rows(transform):
    with Path("t.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    with Path("t.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *transform(rows)])
    return rows


@pytest.mark.parametrize(
    "rows",
    [
        [HEADER_CELLS, *CAST_ROWS],
        [["我的标注"], [], HEADER_CELLS, [], *CAST_ROWS, ["", "", "", ""]],
        [[" Text", "SUBJECT", "Predicate", "Object "], *CAST_ROWS],
        [["句子", "头实体", "关系", "尾实体"], *CAST_ROWS],
        [[str(number), *row[::-1]] for number, row in enumerate([HEADER_CELLS, *CAST_ROWS])],
        [HEADER_CELLS, CAST_ROWS[0], ["", *CAST_ROWS[2][1:]], CAST_ROWS[1][:1]],
        [
            HEADER_CELLS,
            CAST_ROWS[0],
            HEADER_CELLS,
            CAST_ROWS[1],
            [f" {cell} " for cell in CAST_ROWS[2]],
        ],
    ],
    ids=["clean", "title", "case", "chinese", "order", "merged", "joined"],
)
@pytest.mark.parametrize(
    "save_options",
    [
        {},
        {"encoding": "gbk", "delimiter": ";"},
        {"name": "t.txt", "encoding": "utf-16", "delimiter": "\t"},
        {"name": "t.xlsx"},
    ],
    ids=["utf8-csv", "gbk-semicolons", "utf16-tabs", "xlsx"],
)
def test_table_layouts_and_encodings_give_same_sentences(rows, save_options):
    assert round_trip_table(rows, **save_options) == CAST_SENTENCES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("甲,甲,p,乙\n", "t.csv:1: .*no row names the columns"),
        ("text,subject,predicate,objet\n", "t.csv:1: no column is named object"),
        ("text,subject,predicate,object\n甲乙,甲,,乙\n", "t.csv:2: the predicate is empty"),
        ("text,subject,predicate,object\n甲,乙,甲,p,乙\n", "t.csv:2: more cells"),
        ("text,subject,predicate,object\n,甲,p,乙\n", "t.csv:2: the text is empty"),
        ('text,subject,predicate,object\n\n"甲乙,甲,p,乙\n丙\n', "t.csv:3: a quotation mark"),
        ("text,句子,subject,predicate,object\n", "two columns"),
        ("text,subject,predicate,object\n甲乙,甲,p@slot:x,乙\n", "t.csv:2: the slot"),
        ('text\tsubject\tpredicate\tobject\n"甲\t甲\tp\t甲\n乙"\t乙\tp\t乙\n', "joins several"),
    ],
    ids=[
        "no-header",
        "misspelt-column",
        "empty-predicate",
        "extra-cells",
        "empty-text",
        "unclosed-quote",
        "duplicate-column",
        "orphan-slot",
        "quote-spans-rows",
    ],
)
def test_malformed_table_error_reports_row(content, message):
    Path("t.csv").write_text(content, encoding="utf-8")
    with pytest.raises(SkeError, match=message):
        list(read_sentences("t.csv"))


def test_markdown_table_is_read():
    rows = [HEADER_CELLS, ["---", ":--", "--:", ":-:"], ["甲乙", "甲", "p", "乙"]]
    Path("t.md").write_text("".join(f"| {' | '.join(row)} |\n" for row in rows), encoding="utf-8")
    assert [toy.facts(sentence) for sentence in read_sentences("t.md")] == [{("甲", "p", "乙")}]


def test_unquoted_tsv_keeps_its_quotation_marks():
    Path("t.tsv").write_text(
        "\t".join(HEADER_CELLS) + '\n"山海"是书\t山海\tp\t书\n', encoding="utf-8"
    )
    assert next(read_sentences("t.tsv")).text == '"山海"是书'


@pytest.mark.parametrize(
    ("literal", "cell"),
    [
        ("1.80", 1.8),
        ("2019", 2019),
        ("35%", 0.35),
        ("12,000", 12000),
        ("007", 7),
        ("3:2", datetime.time(3, 2)),
        ("2019年3月", datetime.datetime(2019, 3, 1)),
        ("2019年03月12日", datetime.datetime(2019, 3, 12)),
        ("2019-3-12", datetime.datetime(2019, 3, 12)),
    ],
    ids=[
        "trailing-zero",
        "integer",
        "percentage",
        "thousands-separator",
        "leading-zeros",
        "time",
        "month",
        "chinese-date",
        "iso-date",
    ],
)
def test_excel_value_is_recovered_from_text(literal, cell):
    [sentence] = round_trip_table(
        [HEADER_CELLS, [f"甲的第3项是{literal}。", "甲", "p", cell]], "t.xlsx"
    )
    assert sentence.triples[0].object == literal


def test_number_format_selects_among_matching_literals():
    text = "007的胜率100%，排第1，得7分，2019年3月起，2019年3月1日止"
    rows = [[text, "胜率", "p", cell] for cell in (1, 7, datetime.date(2019, 3, 1))]
    assert [
        triple.object for triple in round_trip_table([HEADER_CELLS, *rows], "t.xlsx")[0].triples
    ] == [
        "1",
        "7",
        "2019年3月1日",
    ]


def test_unlabelled_sheet_is_skipped(capsys):
    round_trip_table([HEADER_CELLS, *CAST_ROWS], "t.xlsx")
    workbook = openpyxl.load_workbook("t.xlsx")
    for row in (["序号", "文本"], [1, "《风月》是林舟写的"]):
        (workbook["todo"] if "todo" in workbook else workbook.create_sheet("todo")).append(row)
    workbook.save("t.xlsx")
    assert list(read_sentences("t.xlsx")) == CAST_SENTENCES
    assert "t.xlsx[todo] is skipped" in capsys.readouterr().err
    assert len(list(read_sentences("t.xlsx", plain_text=True))) == 3


def test_slots_of_triples_with_same_object_round_trip():
    awards = [
        Triple(winner, "获奖", "金奖", slots=(Slot("inWork", work),))
        for winner, work in ("甲山", "乙海")
    ]
    convert([Sentence("甲山乙海金奖", awards)], "t.csv")
    assert next(read_sentences("t.csv")).triples == awards
    assert Metric("exact").count_matches(awards[:1], [replace(awards[1], subject="甲")]).f1 == 0


def test_formula_is_escaped():
    convert([toy.sentence("=1+1@甲", ("=1+1", "-p", "@甲"), ("=1+1", "p", "-5"))], "out.csv")
    _, first, second = csv.reader(Path("out.csv").read_text(encoding="utf-8").splitlines())
    assert (first[:4], second[3]) == (["'=1+1@甲", "'=1+1", "'-p", "'@甲"], "-5")


@pytest.mark.parametrize(
    "marker",
    ["无", "N/A", "-", "—", "/", "NULL", "nan", "None"],
    ids=["chinese", "na", "hyphen", "dash", "slash", "null", "nan", "none"],
)
def test_placeholders_are_not_triples(marker):
    assert read_lines(HEADER, f"{TEXT},{marker},{marker},{marker}") == [Sentence(TEXT)]
    assert read_lines(HEADER, f"{TEXT},{marker},,") == [Sentence(TEXT)]
    with pytest.raises(SkeError, match=r"t\.csv:2: the object is the placeholder"):
        read_lines(HEADER, f"{TEXT},林舟,配偶,{marker}")


def test_placeholder_that_occurs_in_text_is_an_entity():
    [sentence] = read_lines(HEADER, "钠的符号是Na,钠,符号,Na")
    assert toy.facts(sentence) == {("钠", "符号", "Na")}


@pytest.mark.parametrize(
    "predicate",
    ["None", "NA", "unknown", "no_relation", "无关系"],
    ids=["none", "na", "unknown", "no-relation", "chinese"],
)
def test_null_predicate_gives_no_triple(predicate):
    assert read_lines(HEADER, f"{TEXT},林舟,{predicate},苏州") == [Sentence(TEXT)]


@pytest.mark.parametrize("offset", ["7", "7.0", "8", '"[7, 9]"'])
def test_offset_selects_occurrence(offset):
    header = "sentence,relation,head,head_offset,tail,tail_offset"
    [sentence] = read_lines(header, f"苏州博物馆位于苏州,位于,苏州博物馆,0,苏州,{offset}")
    assert (sentence.triples[0].subject_span, sentence.triples[0].object_span) == ((0, 5), (7, 9))


@pytest.mark.parametrize(
    "header",
    [
        "文本(text),主体(subject),关系(predicate),客体(object)",
        "文本（必填）,主体【名称】,关系*,客体 [必填]",
        "text/文本,subject 主体,关系 predicate,ｏｂｊｅｃｔ",
    ],
    ids=["parenthesized", "bracketed-notes", "bilingual"],
)
def test_annotated_headings(header):
    assert read_lines(header, ROW) == [toy.sentence(TEXT, BIRTH)]


@pytest.mark.parametrize(
    "header",
    [
        f"{HEADER},subject2,predicate2,object2",
        f"{HEADER},subject.1,predicate.1,object.1",
        "文本,主体一,关系一,客体一,主体二,关系二,客体二",
    ],
    ids=["digits", "pandas-suffixes", "chinese-numerals"],
)
def test_numbered_columns_hold_more_triples(header):
    sentences = read_lines(header, ",".join([ROW, *HOME]), "天晴,,,,,,")
    assert sentences == [toy.sentence(TEXT, BIRTH, HOME), Sentence("天晴")]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([f"{HEADER},object2", f"{ROW},杭州"], "1: no column is named subject2"),
        ([f"{HEADER},,,", ",".join([ROW, *HOME])], "2: 3 cells have no heading"),
        ([HEADER, f"{TEXT},林舟,出生地,#REF!"], "2: the object is the spreadsheet error"),
        ([f"{HEADER},tail_offset", "苏州的林舟生于苏州,林舟,出生地,苏州,21"], "2: .*offset 21"),
        (["id\ttext", '1\t"甲', "2\t乙", '3\t丙"'], "2: .*joins several rows"),
        (["id,text", '1,"甲', "2,乙", '3,丙"'], "2: .*joins several rows"),
        ([HEADER, f'"{ROW}', '他说好",,,'], "2: .*joins several rows"),
    ],
    ids=[
        "incomplete-triple",
        "unnamed-columns",
        "spreadsheet-error",
        "ambiguous-offset",
        "tsv-quote",
        "csv-quote",
        "labelled-csv-quote",
    ],
)
def test_ambiguous_table_is_refused(lines, message):
    with pytest.raises(SkeError, match=rf"t\.csv:{message}"):
        read_lines(*lines, plain_text=lines[0].startswith("id"))


@pytest.mark.parametrize(("value", "cause"), [("=B2", "formula"), ("#DIV/0!", "error")])
def test_invalid_cell_is_refused_only_in_columns_that_are_read(value, cause):
    with pytest.raises(SkeError, match=f"cell D2 holds .*{cause}"):
        read_workbook(create_workbook([TEXT, *BIRTH[:2], value]))
    assert read_workbook(create_workbook([TEXT, *BIRTH, value])) == [toy.sentence(TEXT, BIRTH)]


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_hidden_sheet_is_skipped(state):
    workbook = create_workbook([TEXT, *BIRTH])
    hidden_sheet = workbook.copy_worksheet(workbook.active)
    hidden_sheet["C2"], hidden_sheet.sheet_state = "祖籍", state
    assert read_workbook(workbook) == [toy.sentence(TEXT, BIRTH)]


def test_xls_is_refused():
    Path("t.xls").write_bytes(bytes.fromhex("d0cf11e0a1b11ae1") + bytes(100))
    with pytest.raises(SkeError, match=r"save it as \.xlsx"):
        list(read_sentences("t.xls"))


def test_long_text_round_trips_in_any_row_order():
    rng = random.Random(0)
    text = TEXT + "".join(rng.choices("😀=' \n\t\",山", k=70_000))
    sentences = [toy.sentence(text, BIRTH, HOME), toy.sentence(TEXT, BIRTH, HOME)]
    convert(sentences, "t.csv")
    assert list(read_sentences("t.csv")) == sentences

    rows = rewrite_rows(lambda rows: rng.sample(rows, len(rows)))
    assert max(len(row[0].encode("utf-16-le")) // 2 for row in rows) <= 32_767
    assert [row[0] for row in rows[-2:]] == [TEXT, TEXT]
    actual = {sentence.text: toy.facts(sentence) for sentence in read_sentences("t.csv")}
    assert actual == {text: {BIRTH, HOME}, TEXT: {BIRTH, HOME}}


def test_missing_part_of_long_text_is_refused():
    convert([Sentence("山" * 40_000, [Triple("山", "p", "山")])], "t.csv")
    rewrite_rows(lambda rows: [row for row in rows if row[-1] != "3 of 3"])
    with pytest.raises(SkeError, match=r"t\.csv:2: part 3 .* is missing"):
        list(read_sentences("t.csv"))


def test_import_leaves_csv_field_size_limit_unchanged():
    script = (
        "import csv; csv.field_size_limit(7); import ske.formats.reader; "
        "print(csv.field_size_limit())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "7"


def test_cell_over_default_csv_field_size_limit_is_read():
    csv.field_size_limit(2**17)
    text = "山" * (2**17 + 1)
    assert [line.text for line in read_lines("text", text, plain_text=True)] == [text]
