"""The visible text of docx, PDF, HTML and Markdown, and its source."""

import gc
import io
import random
import zipfile
import zlib
from pathlib import Path

import docx
import msgspec
import openpyxl
import pytest
from document_files import FONT, PDF_STYLE, WRITERS, write_docx, write_pdf
from docx.oxml.parser import parse_xml
from docx.oxml.xmlchemy import BaseOxmlElement
from PIL import Image
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Paragraph, SimpleDocTemplate, Table

from ske import SkeError, SourceLocation, read_sentences
from ske.formats.reader import read_document
from ske.storage import sources

CLAUSES = [
    "《青瓷记》是林小舟创作的长篇小说",
    "2011年由东篱出版社出版",
    "卫子昂毕业于湘潭大学",
    "现居绍兴",
]
WORD_NAMESPACE = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def generate_texts(count):
    rng = random.Random(1)
    return ["，".join(rng.choices(CLAUSES, k=rng.randint(1, 9))) + "。" for _ in range(count)]


def read_texts(path):
    return [sentence.text for sentence in read_sentences(path)]


def read_markup(name, markup):
    return [(line.source.line, line.text) for line in read_document(name, markup.encode())]


@pytest.mark.parametrize("suffix", WRITERS)
def test_paragraphs_are_read_with_their_source(suffix):
    texts, path = generate_texts(60), Path(f"报告.{suffix}")
    positions = WRITERS[suffix](path, texts)
    sentences = list(read_sentences(path))
    assert [sentence.text for sentence in sentences] == texts
    for sentence, position in zip(sentences, positions, strict=True):
        assert (
            msgspec.to_builtins(sentence.source).items() >= (position | {"path": path.name}).items()
        )
    assert read_document(path.name, path.read_bytes()) == sentences


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<p>《<b>海上花</b>》&amp;<!-- 甲 -->乙<script>丙</script></p>", [(1, "《海上花》&乙")]),
        ("<title>甲</title><style>p {}</style>\n<p hidden>乙</p><p>丙", [(2, "丙")]),
        ('<div style="color: red; DISPLAY: none"><p>甲</p></div>乙', [(1, "乙")]),
        ("<p>\n  林小\n  舟 wrote\n  it</p>", [(2, "林小舟 wrote it")]),
        ("<table><tr><td>甲<td>乙\n<tr><td>丙</table>", [(1, "甲"), (1, "乙"), (2, "丙")]),
        ("<ruby>汉<rt>hàn</rt></ruby>字<br>乙", [(1, "汉字"), (1, "乙")]),
        ("Nora&nbsp;Quill", [(1, "Nora Quill")]),
        ("<pre>甲\n乙</pre>", [(1, "甲"), (2, "乙")]),
        ("<html><body>甲</body></html>\n<p>乙", [(1, "甲"), (2, "乙")]),
        pytest.param("<p>甲</p>" + "\n" * 70_000 + "<p>乙", [(1, "甲"), (70_001, "乙")], id="long"),
        pytest.param("<font>" * 500 + "甲", [(1, "甲")], id="nested"),
        ("", []),
    ],
)
def test_html_gives_visible_text(markup, expected):
    assert read_markup("a.html", markup) == expected


def test_html_that_the_parser_would_truncate_is_rejected():
    with pytest.raises(SkeError, match=r"a\.html:1: the HTML cannot be parsed"):
        read_markup("a.html", "<div>" * 3000 + "甲")


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("这是**《海上花》**的作者，**注意：**甲", [(1, "这是《海上花》的作者，注意：甲")]),
        ("**《甲》****《乙》**的电话是138****1234", [(1, "《甲》《乙》的电话是138****1234")]),
        ("---\ntitle: 甲\n---\n# 乙\n\n[丙](a.html)![丁](a.png)", [(4, "乙"), (6, "丙")]),
        ("- 甲\n- 乙\n  丙\n\n> `丁`\n\n<!-- 戊 -->", [(1, "甲"), (2, "乙丙"), (5, "丁")]),
        ("|甲|乙|\n|-|-|\n|丙|**丁**|", [(1, "甲"), (1, "乙"), (3, "丙"), (3, "丁")]),
        ("```\n甲\n```\n\n乙  \n丙\n\n<script>丁</script>", [(2, "甲"), (5, "乙"), (6, "丙")]),
    ],
)
def test_markdown_gives_visible_text(markup, expected):
    assert read_markup("a.md", markup) == expected


def test_docx_gives_cells_insertions_and_headers_but_no_hidden_text():
    document = docx.Document()
    paragraph = document.add_paragraph("甲")
    paragraph.add_run("隐藏").font.hidden = True
    for markup in (
        f"<w:ins {WORD_NAMESPACE}><w:r><w:t>乙</w:t></w:r></w:ins>",
        f"<w:moveFrom {WORD_NAMESPACE}><w:r><w:t>删除</w:t></w:r></w:moveFrom>",
    ):
        paragraph._p.append(parse_xml(markup))
    document.add_paragraph()
    table = document.add_table(1, 3)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "丙"
    table.cell(0, 2).text = "丁"
    document.sections[0].header.paragraphs[0].text = "戊"
    document.save("a.docx")
    paragraphs = [(line.source.paragraph, line.text) for line in read_sentences("a.docx")]
    assert paragraphs == [(1, "甲乙"), (3, "丙"), (4, "丁"), (5, "戊")]


def test_docx_is_freed_without_the_garbage_collector():
    write_docx("a.docx", CLAUSES)
    gc.collect()
    gc.disable()
    try:
        read_texts("a.docx")
        assert not any(isinstance(item, BaseOxmlElement) for item in gc.get_objects())
    finally:
        gc.enable()


def test_pdf_paragraph_continues_past_a_footer():
    def draw_footer(canvas, template):
        canvas.setFont(FONT, 12)
        canvas.drawString(280, 30, f"第{template.page}页")

    text = "，".join(CLAUSES * 50)
    write_pdf("a.pdf", [text], draw_margins=draw_footer)
    assert {line.text: str(line.source) for line in read_sentences("a.pdf")} == {
        text: "a.pdf, page 1, last page 2",
        "第1页": "a.pdf, page 1",
        "第2页": "a.pdf, page 2",
    }


def test_pdf_table_gives_a_text_for_each_cell():
    cells = [["林小舟", "，".join(CLAUSES)], ["卫子昂", CLAUSES[2]]]
    rows = [[Paragraph(cell, PDF_STYLE) for cell in row] for row in cells]
    SimpleDocTemplate("a.pdf").build([Table(rows, [100, 200])])
    assert read_texts("a.pdf") == cells[0] + cells[1]


def test_pdf_joins_english_lines_with_a_space():
    texts = ["Nora Quill was born in Chicago and wrote a novel " * 6 + "there.", "She left."]
    style = ParagraphStyle("indented", firstLineIndent=20)
    SimpleDocTemplate("a.pdf").build([Paragraph(text, style) for text in texts])
    assert read_texts("a.pdf") == texts


def test_pdf_keeps_unwrapped_lines():
    texts = [CLAUSES[0], CLAUSES[2], CLAUSES[0], CLAUSES[0], CLAUSES[3]]
    canvas = Canvas("a.pdf")
    canvas.setFont(FONT, 12)
    for index, text in enumerate(texts):
        canvas.drawString(72, 700 - 16 * index, text)
    canvas.save()
    assert read_texts("a.pdf") == texts


def write_scan(path, stamp=""):
    canvas = Canvas(str(path))
    canvas.drawImage(ImageReader(Image.new("L", (8, 8))), 0, 0, 595, 842)
    canvas.drawString(20, 20, stamp)
    canvas.save()


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("a.pdf", lambda path: write_pdf(path, CLAUSES, encrypt="secret"), "encrypted"),
        ("a.pdf", lambda path: path.write_bytes(b"%PDF-1.7 cut"), "damaged"),
        ("a.pdf", write_scan, "scanned"),
        ("a.pdf", lambda path: write_scan(path, "page 1"), "scanned"),
        ("a.docx", lambda path: path.write_bytes(sources.OLE_SIGNATURE), "encrypted"),
        ("a.docx", lambda path: zipfile.ZipFile(path, "w").close(), "damaged"),
        ("a.doc", lambda path: path.write_bytes(sources.OLE_SIGNATURE), "save it as .docx"),
    ],
)
def test_unreadable_document_is_named(name, write, cause):
    write(Path(name))
    with pytest.raises(SkeError, match=f"^{name}: .*{cause}"):
        list(read_sentences(name, plain_text=True))


def write_workbook(path, texts):
    workbook = openpyxl.Workbook()
    for text in ["text", *texts]:
        workbook.active.append([text])
    workbook.save(path)


@pytest.mark.parametrize(
    ("name", "write"), [("a.docx", write_docx), ("a.pdf", write_pdf), ("a.xlsx", write_workbook)]
)
def test_corrupted_bytes_give_only_messages(name, write):
    write(name, CLAUSES)
    rng, messages = random.Random(0), []
    for _ in range(40):
        content = bytearray(Path(name).read_bytes())
        start = rng.randrange(len(content))
        content[start : start + 20] = rng.randbytes(20)
        try:
            read_document(name, bytes(content))
        except SkeError as error:
            messages.append(str(error))
    assert messages
    assert all(message.startswith(name) for message in messages)


def test_size_limits_apply_to_documents(monkeypatch):
    monkeypatch.setattr(sources, "DECOMPRESSED_ALLOWANCE", 0)
    stream = zlib.compress(b" " * 10**7)
    pdf = b"%PDF-1.4\n1 0 obj<</Filter/FlateDecode>>stream\n" + stream + b"\nendstream"
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("word/document.xml", b" " * 10**7)
    for name, content in (("a.pdf", pdf), ("a.docx", archive.getvalue())):
        with pytest.raises(SkeError, match="decompresses to more than"):
            read_document(name, content)
    monkeypatch.setattr(sources, "MAX_LINE_LENGTH", 5)
    write_docx("a.docx", CLAUSES)
    with pytest.raises(SkeError, match="longer than 5 characters"):
        read_texts("a.docx")


def test_upload_that_is_not_text_is_rejected():
    with pytest.raises(SkeError, match=r"a\.png: not a document"):
        read_document("a.png", b"\x89PNG\r\n\x1a\n\0")


def test_zip_entry_with_a_gbk_name_is_named_in_chinese():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("abcd.md", "甲")
    Path("a.zip").write_bytes(Path("a.zip").read_bytes().replace(b"abcd", "报告".encode("gbk")))
    assert [line.source for line in read_sentences("a.zip")] == [SourceLocation("报告.md", line=1)]
