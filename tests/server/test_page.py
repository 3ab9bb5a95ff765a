"""The server's page in Chromium. Large graphs come from routed replies."""

import io
import json
import random
import shutil
import zipfile
from itertools import combinations

import docx
import msgspec
import openpyxl
import pytest
import toy
from playwright.sync_api import expect
from server_process import start_server

from ske import Sentence, Triple, read_sentences
from ske.resources import SAMPLE_DIRECTORY
from ske.server.app import MAX_BODY_BYTES
from ske.server.examples import PREDICATES_BY_SENTENCE, build_example_text
from ske.server.uploads import MAX_XML_BYTES

TEXT = "《山海》是林舟明写的小说"
FACTS = [("山海", "作者", "林舟"), ("星河", "导演", "周远"), ("星河", "主演", "林舟")]
LIST_LABEL_BOXES = """() => [
  ...graph.edges().map((edge) => edge.boundingBox(
    { includeEdges: false, includeNodes: false, includeOverlays: false, includeUnderlays: false })),
  ...graph.nodes().map((node) => node.boundingBox()),
]"""


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    return shutil.copytree(toy.FORMAT_1 / "export", tmp_path_factory.mktemp("served") / "films")


@pytest.fixture(scope="module")
def address(model_directory):
    with start_server(model_directory.parent, "films") as (_, address):
        yield address


@pytest.fixture
def page(page, address):
    page.goto(address)
    return page


def build_reply(facts):
    """State each fact in one sentence, and list the triples in reverse order."""
    text, triples = "", []
    for subject, predicate, object_name in facts:
        subject_span = len(text), len(text) + len(subject)
        text += f"{subject}的{predicate}是{object_name}。"
        object_span = len(text) - 1 - len(object_name), len(text) - 1
        triple = Triple(
            subject, predicate, object_name, subject_span=subject_span, object_span=object_span
        )
        triples.insert(0, triple)
    return msgspec.to_builtins(Sentence(text, triples))


def generate_facts(work_count, seed):
    """Six people share all works, which gives hubs, with parallel edges and a self-loop."""
    rng = random.Random(seed)
    people = ["林舟明", "周远芳", "赵宁", "陈明远", "欧阳芳宁", "Nora Quill"]
    facts = [
        (f"第{number}部作品" + "续" * rng.choice([0, 0, 0, 2, 15]), predicate, rng.choice(people))
        for number in range(work_count)
        for predicate in rng.sample(["导演", "主演", "编剧", "制片人", "出品公司"], 3)
    ]
    return [
        *facts,
        ("赵宁", "丈夫", "林舟明"),
        ("林舟明", "妻子", "赵宁"),
        ("赵宁", "别名", "赵宁"),
    ]


def submit_text(page, text):
    page.fill("#text", text)
    page.click("#extract")


def show_facts(page, facts):
    page.route("**/extract", lambda route: route.fulfill(json=build_reply(facts)))
    submit_text(page, TEXT)
    page.wait_for_selector("#result")


def get_graph_point(page, label):
    """Return the viewport coordinates of the label of a node or an edge."""
    page.locator("#graph").scroll_into_view_if_needed()
    page.evaluate("new Promise((resolve) => requestAnimationFrame(resolve))")
    return page.evaluate(
        """(label) => {
          const element = graph.filter((element) => element.data("label") === label);
          const box = element.renderedBoundingBox({ includeEdges: false, includeOverlays: false });
          const { left, top } = graph.container().getBoundingClientRect();
          return [left + box.x1 + box.w / 2, top + box.y1 + box.h / 2];
        }""",
        label,
    )


def expect_evidence(page, *sentences):
    expect(page.locator("#evidence")).to_be_in_viewport()
    expect(page.locator("#evidence .text")).to_have_text(list(sentences))


def count_overlaps(boxes):
    return sum(
        a["x1"] < b["x2"] and b["x1"] < a["x2"] and a["y1"] < b["y2"] and b["y1"] < a["y2"]
        for a, b in combinations(boxes, 2)
    )


def test_page_highlights_entities_and_escapes_markup(page):
    text = f"😀<img src=x onerror=alert(1)></script>。{TEXT}"
    submit_text(page, text)
    page.wait_for_selector("#result")
    assert page.inner_text("#marked") == text
    assert page.locator("#marked .subject").last.inner_text() == "山海"
    assert page.locator("#marked .object").last.inner_text() == "林舟明"
    page.locator("#triples tr").last.click()
    expect_evidence(page, TEXT)
    assert page.locator("#evidence mark").all_inner_texts() == ["山海", "林舟明"]
    assert page.locator("img").count() == 0


@pytest.mark.parametrize("width", [375, 1024, 1400])
def test_dense_graph_is_readable_without_overlaps(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    facts = generate_facts(27, seed=width)
    show_facts(page, facts)
    assert page.evaluate("graph.edges().length") == len(facts) == 84
    boxes = page.evaluate(LIST_LABEL_BOXES)
    assert min(box["w"] for box in boxes) >= 26
    assert count_overlaps(boxes) == 0
    assert page.evaluate("graph.edges().numericStyle('font-size') * graph.zoom()") >= 11
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.eval_on_selector(
        ".scrollable", "element => element.scrollWidth <= element.clientWidth"
    )


def test_row_beyond_the_graph_limit_is_drawn_on_click(page):
    facts = generate_facts(70, seed=0)
    show_facts(page, facts)
    assert page.inner_text("#graph-limit").startswith("200 of 213 edges")
    assert count_overlaps(page.evaluate(LIST_LABEL_BOXES)) == 0
    page.locator("#triples tr").last.click()
    expect_evidence(page, "赵宁的别名是赵宁。")
    assert page.evaluate("graph.edges('.highlighted').data('label')") == "别名"


def test_rows_are_in_text_order(page):
    show_facts(page, FACTS)
    rows = page.locator("#triples tr").all_inner_texts()
    assert [tuple(row.split()) for row in rows] == FACTS


def test_row_edge_and_node_show_their_sentences(page):
    show_facts(page, FACTS)
    page.mouse.click(*get_graph_point(page, "林舟"))
    expect_evidence(page, "山海的作者是林舟。", "星河的主演是林舟。")
    page.click("#close")
    expect(page.locator("#evidence")).to_be_hidden()
    page.mouse.click(*get_graph_point(page, "导演"))
    expect_evidence(page, "星河的导演是周远。")
    page.locator("#triples tr").first.press("Enter")
    expect_evidence(page, "山海的作者是林舟。")


def test_graph_zooms_and_nodes_drag(page):
    show_facts(page, FACTS)
    x, y = get_graph_point(page, "林舟")
    fixed_point = get_graph_point(page, "周远")
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 40, y + 10, steps=5)
    page.mouse.up()
    assert get_graph_point(page, "林舟") == pytest.approx([x + 40, y + 10], abs=3)
    assert get_graph_point(page, "周远") == pytest.approx(fixed_point)
    zoom = page.evaluate("graph.zoom()")
    page.click("#zoom-in")
    assert page.evaluate("graph.zoom()") > zoom


def test_width_and_spacing_variants_are_one_node(page):
    names = ["HIV 感染", "ＨＩＶ感染", "CO", "Co", "10²", "102"]
    show_facts(page, [("甲", "相关", name) for name in names])
    labels = page.evaluate("graph.nodes().map((node) => node.data('label'))")
    assert labels == ["甲", "HIV 感染", "CO", "Co", "10²", "102"]


def test_page_and_api_name_the_model_and_its_predicates(page, address):
    model = page.request.get(f"{address}/model").json()
    expected = sorted(["作者", "主演", "导演", "毕业院校", "所在城市"])
    assert model["name"] == page.inner_text("#model") == "films"
    assert [relation["predicate"] for relation in model["predicates"]] == expected
    assert page.locator("#schema li").all_inner_texts() == expected


def test_example_is_extracted(page):
    page.click("#example")
    page.wait_for_selector("#result")
    assert page.inner_text("#marked") == page.input_value("#text")
    assert "导演" in page.inner_text("#marked")


def test_example_suits_the_predicates_and_quotes_no_data():
    assert build_example_text(["临床表现"]).startswith("支气管哮喘")
    assert build_example_text(["未知"])
    sample_text = "".join(path.read_text("utf-8") for path in SAMPLE_DIRECTORY.iterdir())
    assert not [sentence for sentence in PREDICATES_BY_SENTENCE if sentence in sample_text]


def test_download_is_a_prediction_file(page):
    submit_text(page, TEXT)
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(download.value.suggested_filename)
    (sentence,) = read_sentences("triples.json")
    assert (sentence.text, toy.facts(sentence)) == (TEXT, {("山海", "作者", "林舟明")})


def test_empty_result_points_to_the_predicates(page):
    show_facts(page, [])
    expect(page.locator("#status")).to_contain_text("0 triples. The model finds only")
    expect(page.locator("#graph")).to_be_hidden()


def test_stopped_server_gets_a_message(page, model_directory):
    with start_server(model_directory.parent, "films") as (_, address):
        page.goto(address)
    submit_text(page, TEXT)
    expect(page.locator("#status")).to_contain_text("The server cannot be reached")


@pytest.mark.parametrize(
    ("status", "body", "expected"),
    [
        (500, "Internal Server Error", "no result (HTTP status 500)"),
        (200, "<html>a proxy's login page", "no result (HTTP status 200)"),
        (503, '{"detail": "the queue is full"}', "The server is busy"),
        (422, '{"detail": "rule <b>x</b> failed"}', "rule <b>x</b> failed"),
    ],
)
def test_error_reply_gets_a_message(page, status, body, expected):
    page.route("**/extract", lambda route: route.fulfill(status=status, body=body))
    submit_text(page, TEXT)
    expect(page.locator("#status.error")).to_contain_text(expected)
    expect(page.locator("#result")).to_be_hidden()


def test_text_over_the_limit_gets_a_message(page):
    # One call, so that the browser never lays out the text.
    status = page.evaluate(
        """(length) => {
          getElement("text").value = "山".repeat(length);
          getElement("extract").click();
          getElement("text").value = "";
          return getElement("status").textContent;
        }""",
        MAX_BODY_BYTES // 3,
    )
    assert status.startswith("The text is too long. The server takes up to 1 MiB")


@pytest.mark.parametrize("is_resubmitted", [True, False], ids=["resubmitted", "edited"])
def test_late_reply_is_not_shown_under_a_newer_text(page, is_resubmitted):
    # A transport that ignores the abort signal, as when the reply has already arrived.
    page.evaluate(
        """() => {
          const realFetch = window.fetch;
          window.fetch = () => new Promise((resolve) => {
            window.fetch = realFetch;
            window.deliverReply = (content) => resolve({ ok: true, json: async () => content });
          });
        }"""
    )
    submit_text(page, "旧的文本")
    page.fill("#text", TEXT)
    if is_resubmitted:
        page.click("#extract")
        page.wait_for_selector("#result")
    page.evaluate("(json) => deliverReply(JSON.parse(json))", json.dumps(build_reply(FACTS)))
    assert page.is_visible("#result") == is_resubmitted
    assert page.text_content("#marked") == (TEXT if is_resubmitted else "")
    assert page.text_content("#status") == ("1 triple" if is_resubmitted else "")


def build_docx(*paragraphs):
    document, buffer = docx.Document(), io.BytesIO()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    document.save(buffer)
    return buffer.getvalue()


def drop_files(page, content, *names):
    data_transfer = page.evaluate_handle(
        """([content, names]) => {
          const transfer = new DataTransfer();
          for (const name of names) {
            transfer.items.add(new File([Uint8Array.fromHex(content)], name));
          }
          return transfer;
        }""",
        [content.hex(), names],
    )
    page.dispatch_event("#text", "drop", {"dataTransfer": data_transfer})


def open_file(page, name, content):
    with page.expect_file_chooser() as chooser:
        page.click("#open")
    chooser.value.set_files({"name": name, "mimeType": "", "buffer": content})


def test_dropped_document_shows_each_sentence_with_its_source(page):
    page.fill("#text", "旧的文本")
    drop_files(page, build_docx(TEXT, "今天天气很好", TEXT), "报告 #1&2.docx")
    expect(page.locator("#status")).to_have_text("2 triples in 报告 #1&2.docx")
    assert page.input_value("#text") == ""
    page.mouse.click(*get_graph_point(page, "作者"))
    expect_evidence(page, TEXT, TEXT)
    expected = [f"报告 #1&2.docx, paragraph {number}" for number in (1, 3)]
    assert page.locator("#evidence .muted").all_inner_texts() == expected


def test_several_dropped_files_get_a_message(page):
    drop_files(page, TEXT.encode(), "a.txt", "b.txt")
    expect(page.locator("#status.error")).to_contain_text("one document at a time")


def build_oversized_archive():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", bytes(MAX_XML_BYTES + 1))
    return buffer.getvalue()


def build_workbook_with_hidden_sheet():
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    workbook.create_sheet("草稿").sheet_state = "hidden"
    for sheet in workbook:
        sheet.append(["text"])
        sheet.append([TEXT])
    workbook.save(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "build_content", "expected"),
    [
        ("a.docx", lambda: build_docx(TEXT)[:500], "a.docx: damaged"),
        ("a.png", lambda: b"\x89PNG\r\n\x1a\n\0\0", "a.png: not a document"),
        ("a.txt", lambda: b"a" * (MAX_BODY_BYTES + 1), "a.txt is too large"),
        ("a.docx", lambda: build_docx(*["山" * 10_000] * 36), "1,048,576 bytes of text"),
        ("a.docx", build_oversized_archive, "decompresses to more than 33,554,432"),
        ("a.xlsx", build_workbook_with_hidden_sheet, "草稿"),
    ],
    ids=["damaged", "image", "large-file", "long-text", "large-xml", "skipped-part"],
)
def test_unread_document_gets_a_message(page, name, build_content, expected):
    open_file(page, name, build_content())
    expect(page.locator("#status.error")).to_contain_text(expected)
