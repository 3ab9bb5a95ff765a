"""Extraction from a corpus, and the source and metadata of each result."""

import json
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas
import pytest
from document_files import WRITERS, write_wrapped
from fastapi.testclient import TestClient
from test_stored_formats import FORMAT_1

import ske as library
from ske.inference.backends import choose_backend
from ske.inference.extractor import Extractor
from ske.pipeline.extract import MIN_PARALLEL_CHUNKS
from ske.pipeline.resuming import write_resumably
from ske.server.app import create_app
from ske.workspace.dataset import load_dataset

TEXT = next(
    line.text for line in library.read_sentences(FORMAT_1 / "extracted.json") if line.triples
)


@pytest.fixture(autouse=True)
def _copy_export():
    shutil.copytree(FORMAT_1 / "export", "model")
    Path("corpus/reports").mkdir(parents=True)


def parse_lines(content):
    return [json.loads(line) for line in content.splitlines()]


def test_directory_is_extracted_despite_damaged_and_binary_files(ske):
    for suffix, write in WRITERS.items():
        write(Path(f"corpus/reports/a.{suffix}"), [TEXT])
    for name in ("0.docx", "0.zip", "logo.png", "data.bin"):
        Path("corpus", name).write_bytes(b"\x89\0\x01\x02\xff\0\0")
    result = ske("extract", "model", "corpus", "-o", "out.json", fails=True)
    for message in ("0.docx: damaged", "0.zip: cannot be", "skipped 2 non-text", "2 of the files"):
        assert message in result.stderr
    lines = parse_lines(Path("out.json").read_bytes())
    assert [line["source"]["path"] for line in lines] == [
        f"reports/a.{name}" for name in sorted(WRITERS)
    ]
    assert all(line["spo_list"] == lines[0]["spo_list"] != [] for line in lines)
    assert all(line["metadata"] == {} for line in lines)


def test_output_is_kept_if_no_file_is_readable(ske):
    Path("corpus/a.pdf").write_text("cut")
    Path("out.json").write_text("earlier")
    ske("extract", "model", "corpus", "-o", "out.json", fails=True)
    assert Path("out.json").read_text() == "earlier"


def test_paths_are_relative_to_their_argument_unless_ambiguous(ske):
    for name in ("corpus/reports/a.txt", "a.txt", "b.txt"):
        Path(name).write_text(TEXT, encoding="utf-8")

    def list_paths(*paths):
        return [
            line["source"]["path"] for line in parse_lines(ske("extract", "model", *paths).stdout)
        ]

    assert list_paths("corpus", "b.txt") == ["reports/a.txt", "b.txt"]
    assert list_paths("corpus/reports", "a.txt") == ["corpus/reports/a.txt", "a.txt"]


@pytest.mark.parametrize("chunk_count", [MIN_PARALLEL_CHUNKS - 1, MIN_PARALLEL_CHUNKS])
def test_gpu_workers_start_only_for_large_inputs_and_preserve_output(ske, monkeypatch, chunk_count):
    rows = [json.dumps({"text": TEXT, "id": index}) for index in range(chunk_count)]
    Path("texts.json").write_text("\n".join(rows))
    monkeypatch.setattr("ske.inference.extractor.CHUNK_CHARACTERS", 1)
    expected = ske("extract", "model", "texts.json").stdout

    local_chunks, stream = [], Extractor.stream
    monkeypatch.setattr(
        Extractor, "stream", lambda self, chunk: local_chunks.append(chunk) or stream(self, chunk)
    )
    monkeypatch.setattr(
        "ske.inference.ensemble.choose_backend",
        lambda path, fp32: choose_backend(path, fp32=fp32)._replace(uses_gpu=True),
    )
    monkeypatch.setattr("ske.pipeline.workers.count_gpu_workers", lambda _: 2)
    assert ske("extract", "model", "texts.json").stdout == expected
    assert len(local_chunks) == (chunk_count if chunk_count < MIN_PARALLEL_CHUNKS else 0)


def test_standard_input_is_never_joined(ske):
    write_wrapped(Path("a.txt"), ["，".join([TEXT] * 9) + "。"] * 3)
    content = Path("a.txt").read_text(encoding="utf-8")
    assert len(parse_lines(ske("extract", "model", "a.txt").stdout)) == 3
    lines = parse_lines(ske("extract", "model", input=content).stdout)
    assert [line["text"] for line in lines] == list(filter(None, content.splitlines()))
    assert lines[1]["source"] == {"path": "-", "line": 2}


def test_rows_keep_their_position_and_columns(ske):
    Path("a.csv").write_text(f'编号,text\n007,"甲\n乙"\n008,\n,\n009,{TEXT}\n,\n', encoding="utf-8")
    workbook = openpyxl.Workbook()
    for row in (["编号", "text"], ["007", "甲\n乙"], ["008"], [], ["009", TEXT]):
        workbook.active.append(row)
    workbook.save("a.xlsx")
    for name in ("a.csv", "a.xlsx"):
        lines = parse_lines(ske("extract", "model", name).stdout)
        assert [line["text"] for line in lines] == ["甲\n乙", "", "", TEXT]
        assert [line["source"]["row"] for line in lines] == [2, 3, 4, 5]
        assert [line["metadata"]["编号"] for line in lines] == ["007", "008", "", "009"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("id,text\n1,甲\n \n\n2,乙\n", ["甲", "乙"]),
        ('text\n甲\n\n乙\n""\n\n', ["甲", "", "乙", ""]),
    ],
)
def test_blank_line_is_a_row_only_in_a_single_column(content, expected):
    Path("a.csv").write_text(content, encoding="utf-8")
    assert [line.text for line in library.read_sentences("a.csv", plain_text=True)] == expected


def test_data_frame_gives_its_rows():
    [result] = library.load("model").extract(pandas.DataFrame({"id": [7], "text": [TEXT]}))
    assert (result.text, result.metadata) == (TEXT, {"id": 7})
    table = pandas.DataFrame(library.to_rows([result]))
    assert list(table["object"]) == [triple.object for triple in result.triples]


def test_json_keys_become_metadata_and_survive_conversion(ske):
    rows = [{"ID": 7, "text": TEXT, "source": "微博", "tag": "relations"}, {"ID": 8, "text": None}]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    ske("extract", "model", "a.jsonl", "-o", "out.json")
    lines = parse_lines(Path("out.json").read_bytes())
    assert [line["metadata"] for line in lines] == [
        {"ID": 7, "source": "微博", "tag": "relations"},
        {"ID": 8},
    ]
    assert lines[1]["source"] == {"path": "a.jsonl", "line": 2}
    assert parse_lines(ske("convert", "out.json", "--to", "json").stdout) == lines
    assert parse_lines(ske("extract", "model", "out.json").stdout) == lines


def test_resuming_does_not_reuse_another_source():
    def write_from(path):
        sentence = library.Sentence(TEXT, source=library.SourceLocation(path))
        write_resumably(iter, iter([sentence]), Path("out.json"), "key")

    write_from("old.txt")
    Path("out.json").rename(".out.json.key.partial")
    write_from("new.txt")
    assert [line.source.path for line in library.read_sentences("out.json")] == ["new.txt"]


def test_data_set_has_no_provenance():
    row = {"text": TEXT, "spo_list": [{"subject": "甲", "predicate": "作者", "object": "乙"}]}
    for name in ("train", "dev", "test"):
        provenance = {"source": {"path": "a.pdf"}, "metadata": {"id": 1}}
        Path(f"corpus/{name}.json").write_text(json.dumps(row | provenance))
    dataset = load_dataset(Path("corpus"))
    sentences = dataset.train + dataset.dev["dev"] + dataset.tests["test"]
    assert [list(line) for line in library.to_dicts(sentences)] == [["text", "spo_list"]] * 3


def test_python_takes_records_and_gives_plain_values():
    model = library.load("model")
    results = model.extract([{"id": np.int64(7), "text": TEXT}, {"id": 8, "text": float("nan")}])
    lines = json.loads(json.dumps(library.to_dicts(results)))
    assert [(line["text"], line["metadata"]) for line in lines] == [
        (TEXT, {"id": 7}),
        ("", {"id": 8}),
    ]
    expected_columns = {"text": TEXT, "metadata.id": 7}
    assert library.to_rows(results) == [
        triple | expected_columns for triple in lines[0]["spo_list"]
    ]
    assert model.extract({"id": 7, "text": TEXT}) == results[:1]
    with pytest.raises(library.SkeError, match='needs the key "text", got body'):
        model.extract([{"body": TEXT}])


def test_http_returns_source_and_metadata():
    record = {"text": TEXT, "id": 7, "source": {"path": "a.pdf", "page": 2}}
    with TestClient(create_app(library.load("model"))) as client:
        reply = client.post("/extract", json=record).json()
        assert (reply["source"], reply["metadata"]) == (record["source"], {"id": 7})
        assert client.post("/extract", json={"texts": [record]}).json() == [reply]
        assert client.post("/extract", json={"texts": [{"id": 7}]}).status_code == 422
