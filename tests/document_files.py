"""Writers of documents, for tests and for benchmarks/documents.py.

Each writes one paragraph for each text, and returns the position that its `source` must have.
"""

import html
import re
import textwrap

import docx
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.platypus import Paragraph, SimpleDocTemplate

FONT = "STSong-Light"
pdfmetrics.registerFont(UnicodeCIDFont(FONT))
PDF_STYLE = ParagraphStyle("body", fontName=FONT, fontSize=12, leading=18, wordWrap="CJK")
TITLE = re.compile(r"《(\w+)》")


def write_docx(path, texts):
    document = docx.Document()
    for text in texts:
        paragraph = document.add_paragraph()
        for index, part in enumerate(re.split(r"(《\w+》)", text)):
            paragraph.add_run(part).bold = index % 2 == 1
    document.save(path)
    return [{"paragraph": number} for number in range(1, len(texts) + 1)]


def write_pdf(path, texts, *, draw_margins=lambda canvas, template: None, **options):
    positions = {}

    class RecordingTemplate(SimpleDocTemplate):
        def afterFlowable(self, flowable):
            if isinstance(flowable, Paragraph):
                positions.setdefault(flowable.style.name, {"page": self.page})

    paragraphs = []
    for index, text in enumerate(texts):
        style = ParagraphStyle(str(index), PDF_STYLE, spaceAfter=8)
        paragraphs.append(Paragraph(html.escape(text), style))
    template = RecordingTemplate(str(path), **options)
    template.build(paragraphs, onFirstPage=draw_margins, onLaterPages=draw_margins)
    return list(positions.values())


def write_html(path, texts):
    lines = ["<!doctype html><meta charset=utf-8><script>'《伪书》的作者是某人'</script>"]
    for text in texts:
        markup = TITLE.sub(r"《<b>\1</b>》", html.escape(text))
        lines.append(f"<p>{markup}</p><!-- 《注释》的作者是某人 -->")
    path.write_text("\n".join(lines), encoding="utf-8")
    return [{"line": index + 2} for index in range(len(texts))]


def write_markdown(path, texts):
    escaped_texts = [
        re.sub(r"[\\`*_~#<>&\[\]]|^[-+]|(?<=^\d)[.)]", r"\\\g<0>", text) for text in texts
    ]
    paragraphs = [TITLE.sub(r"**\g<0>**", text) for text in escaped_texts]
    path.write_text("\n\n".join(paragraphs), encoding="utf-8")
    return [{"line": 2 * index + 1} for index in range(len(texts))]


def write_wrapped(path, texts, *, wrap=lambda text: textwrap.wrap(text, 38), blank_lines=True):
    lines, positions = [], []
    for text in texts:
        positions.append({"line": len(lines) + 1})
        lines += wrap(text) + [""] * blank_lines
    path.write_text("\n".join(lines), encoding="utf-8")
    return positions


WRITERS = {
    "docx": write_docx,
    "pdf": write_pdf,
    "html": write_html,
    "md": write_markdown,
    "txt": write_wrapped,
}
