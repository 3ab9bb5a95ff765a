import json
import zipfile
from pathlib import Path

import pytest
import toy
from hypothesis import given
from hypothesis import strategies as st

from ske import Sentence, SkeError, Triple, convert, read_sentences
from ske.formats.offsets import SpanResolver
from ske.workspace.dataset import load_dataset

TEXT = "《山海》是周明写的"
AUTHOR = Triple("山海", "作者", "周明", "书", "人", (1, 3), (5, 7))
BRAT_ANNOTATIONS = "T1\t书 1 3\t山海\nT2\t人 5 7\t周明\nR1\t作者 Arg1:T1 Arg2:T2\t\n"


def read_rows(*rows, **options):
    return list(read_sentences(toy.write(Path("rows.json"), rows), **options))


def write_container(name, contents):
    if name.endswith(".zip"):
        with zipfile.ZipFile(name, "w") as archive:
            for member, content in contents.items():
                archive.writestr(member, content)
    else:
        Path(name).mkdir()
        for member, content in contents.items():
            Path(name, member).write_bytes(content.encode())
    return Path(name)


def build_doccano_row(object_span=(5, 7), text=TEXT):
    entities = [
        {"id": 1, "label": "书", "start_offset": 1, "end_offset": 3},
        {"id": 2, "label": "人", "start_offset": object_span[0], "end_offset": object_span[1]},
    ]
    relations = [{"from_id": 1, "to_id": 2, "type": "作者"}]
    return {"id": 1, "text": text, "entities": entities, "relations": relations}


def build_task(text, subject, object_, predicates=("作者",)):
    result = [
        {"id": name, "type": "labels", "value": {"start": start, "end": end, "text": entity}}
        for name, (start, end, entity) in (("a", subject), ("b", object_))
    ]
    result.append({"type": "relation", "from_id": "a", "to_id": "b", "labels": predicates})
    return {"id": 7, "data": {"text": text}, "annotations": [{"result": result}]}


@pytest.mark.parametrize(
    ("text", "region", "expected_span"),
    [
        ("书Blue  Sea。", (1, 10, "Blue Sea"), (1, 10)),
        ("书\r\n\r\n周明周明", (5, 7, "周明"), (5, 7)),
        ("书\r\n\r\n周明，周明", (3, 5, "周明"), (5, 7)),
        ("书    周明，周明", (2, 4, "周明"), (5, 7)),
        ("书😀😀周明，周明", (5, 7, "周明"), (3, 5)),
        ("书👨‍👩‍👧周明", (2, 4, "周明"), (6, 8)),
        ("书 周明 。", (1, 5, " 周明 "), (2, 4)),
        ("书周\n明", (1, 4, "周\\n明"), (1, 4)),
    ],
    ids=[
        "collapsed-space",
        "crlf-exact",
        "crlf-as-lf",
        "html-spaces",
        "utf16",
        "grapheme-cluster",
        "padded",
        "escaped-newline",
    ],
)
def test_region_is_resolved_near_its_offsets(text, region, expected_span):
    [sentence] = read_rows(build_task(text, (0, 1, "书"), region))
    [triple] = sentence.triples
    assert (triple.object, triple.object_span) == (text[slice(*expected_span)], expected_span)


@given(st.text("甲😀 \r\n", max_size=12), st.integers(-3, 20))
def test_resolved_span_is_never_shifted(prefix, start):
    try:
        span = SpanResolver(f"{prefix}周明写书").resolve_span((start, start + 2), "周明")
    except ValueError:
        assert start != len(prefix)
    else:
        assert span == (len(prefix), len(prefix) + 2)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (build_task(TEXT, (1, 3, "山海"), (0, 2, "周明")), "task 7: .*not the span of '周明'"),
        (build_task("书周明周明", (0, 1, "书"), (2, 4, "周明")), "task 7: .*2 times"),
        (build_task(TEXT, (1, 3, None), (5, 7, None), []), "task 7: a relation has no label"),
        (build_task(TEXT, (1, 3, None), (5, 7, None), None), "task 7: a relation has no label"),
        (build_task("/data/upload/1/a.txt", (1, 3, None), (5, 7, None)), "task 7: .*a path"),
        (build_task("s3://bucket/文档.txt", (1, 3, None), (5, 7, None)), "task 7: .*a path"),
        (build_task("https://example.org/a", (1, 3, None), (5, 7, None)), "task 7: .*a path"),
        (build_doccano_row((4, 6), "《山海😀周明"), "inside a character"),
        (build_doccano_row((-1, 2)), "outside its text"),
        ({"data": TEXT, "label": [[1, 3, "书"]]}, "has no relations"),
        ({"text": TEXT, "label": [[1, 3, "书"]]}, "has no relations"),
        ({"text": TEXT, "entities": build_doccano_row()["entities"]}, "has no relations"),
        ({"text": TEXT, "spo_list": [], "annotator": 1, "annotation_id": 1}, "JSON-MIN"),
        ({"text": TEXT, "triples": "山海 作者 周明"}, 'not from "triples"'),
        ({"text": TEXT, "output": '[["山海", "作者", "周明"]]'}, 'not from "output"'),
        ({"text": TEXT, "answer": "(山海, 作者, 周明)"}, 'not from "answer"'),
        ({"text": TEXT, "gold": {"spo_list": [["山海", "作者", "周明"]]}}, 'not from "gold"'),
    ],
    ids=[
        "wrong-offsets",
        "two-nearby-mentions",
        "empty-labels",
        "null-labels",
        "upload-path",
        "s3-url",
        "https-url",
        "inside-surrogate-pair",
        "negative-offset",
        "old-doccano-spans",
        "doccano-spans",
        "entities-only",
        "json-min",
        "triples-string",
        "serialized-json",
        "serialized-tuple",
        "nested-spo-list",
    ],
)
def test_ambiguous_row_is_refused(row, message):
    with pytest.raises(SkeError, match=f"rows.json:1: .*{message}"):
        read_rows(row)


def test_metadata_is_not_detected_as_labels():
    assert read_rows({"text": TEXT, "meta": {"url": "a"}, "title": "[1] 书"}) == [Sentence(TEXT)]


@pytest.mark.parametrize(
    "uploaded",
    [[], [{"subject": "山", "predicate": "p", "object": "海"}]],
    ids=["no-triples", "one-triple"],
)
def test_doccano_annotations_override_uploaded_triples(uploaded):
    assert read_rows(build_doccano_row() | {"spo_list": uploaded}) == [Sentence(TEXT, [AUTHOR])]


@pytest.mark.parametrize("name", ["export.zip", "export"])
def test_files_of_several_annotators_are_joined(name):
    row = build_doccano_row()
    rows = {"a.jsonl": row, "b.jsonl": row, "c.jsonl": row | {"entities": [], "relations": []}}
    path = write_container(name, {member: json.dumps(row) for member, row in rows.items()})
    assert list(read_sentences(path)) == [Sentence(TEXT, [AUTHOR])]


@pytest.mark.parametrize(
    "row",
    [
        build_doccano_row((5, 5)),
        build_task("书 周明", (0, 1, "书"), (1, 2, " ")),
        {"text": TEXT, "spo_list": [{"subject": "山海", "predicate": "作者", "object": ""}]},
    ],
    ids=["doccano", "label-studio", "spo-list"],
)
def test_empty_entity_is_reported_and_skipped(row, capsys):
    assert read_rows(row)[0].triples == []
    assert "has an empty entity" in capsys.readouterr().err


@pytest.mark.parametrize("to", ["label-studio", "doccano"])
def test_unreviewed_pre_annotations_are_not_training_labels(to):
    data_directory = write_container("data", {"train.json": json.dumps(build_doccano_row())})
    prediction = Sentence("甲乙", [Triple("甲", "作者", "乙", votes=3)])
    convert([prediction], data_directory / "train_2.json", to)
    assert load_dataset(data_directory).train == [Sentence(TEXT, [AUTHOR])]


@pytest.mark.parametrize("subject", ["山海", "周明写"], ids=["disjoint", "nested"])
def test_writing_doccano_reports_nested_spans(subject, capsys):
    convert([toy.sentence(TEXT, (subject, "p", "周明"))], "out.jsonl", "doccano")
    assert ("Allow overlapping" in capsys.readouterr().err) == (subject == "周明写")


@pytest.mark.parametrize("name", ["corpus.zip", "corpus"])
def test_brat_collection_is_read(name):
    contents = {"a.txt": TEXT + "\n", "a.ann": BRAT_ANNOTATIONS, "annotation.conf": "[entities]"}
    path = write_container(name, contents | {"b.txt": "未读", "b.ann": "", "c.txt": "未标"})
    assert list(read_sentences(path)) == [Sentence(TEXT, [AUTHOR])]
    assert len(list(read_sentences(path, plain_text=True))) == 3


def test_brat_entity_split_by_crlf_is_one_entity():
    annotations = "T1\t书 0 1;3 4\t山 海\r\nT2\t人 5 7\t周明\r\nR1\t作者 Arg2:T2 Arg1:T1\r\n"
    write_container("corpus", {"a.txt": "山\r\n海是周明写的", "a.ann": annotations})
    [sentence] = read_sentences("corpus/a.ann")
    assert toy.facts(sentence) == {("山\n海", "作者", "周明")}


def test_discontinuous_brat_entity_is_refused():
    annotations = BRAT_ANNOTATIONS.replace("1 3\t山海", "1 2;7 8\t山 写")
    with pytest.raises(SkeError, match=r"a\.ann: .*contiguous"):
        list(read_sentences(write_container("corpus", {"a.txt": TEXT, "a.ann": annotations})))


def test_opennre_rows_are_read():
    head, tail = {"name": "山海", "pos": [1, 3]}, {"name": "周明", "pos": [5, 7]}
    instance = {"h": head, "t": tail, "relation": "作者"}
    expected = Sentence(TEXT, [Triple("山海", "作者", "周明", None, None, (1, 3), (5, 7))])
    assert read_rows({"text": TEXT, "spo_list": [instance]}) == [expected]
    assert read_rows({"text": TEXT, **instance}) == [expected]
    assert read_rows({"token": list(TEXT), **instance}) == [expected]
    assert read_rows({"text": TEXT, **instance, "relation": "NA"}) == [Sentence(TEXT)]
    words = {"token": ["Ann", "Lee", "wrote", "Sea"], "h": {"pos": [3, 4]}, "t": {"pos": [0, 2]}}
    assert toy.facts(read_rows(words | {"relation": "author"})[0]) == {("Sea", "author", "Ann Lee")}


@pytest.mark.reference_data
def test_ccl2022_spans_are_preserved(shared_data):
    path = shared_data / "car-faults-extra" / "official_train_100.json"
    rows = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    expected = [[tuple(triple["t"]["pos"]) for triple in row["spo_list"]] for row in rows]
    spans = [[triple.object_span for triple in line.triples] for line in read_sentences(path)]
    assert spans == expected


@pytest.mark.parametrize("plain_text", [False, True])
def test_auxiliary_files_in_an_archive_are_skipped(plain_text):
    names = ["LICENSE", "License.docx", "README.md", "数据说明.txt", "logo.png", "schema.json"]
    contents = dict.fromkeys(names, "terms") | {"license_plates.json": json.dumps({"text": TEXT})}
    path = write_container("data.zip", contents)
    assert [line.text for line in read_sentences(path, plain_text=plain_text)] == [TEXT]


def test_repeated_texts_are_joined_in_a_run_and_reported_by_eval(ske):
    facts = [("山海", "作者", "周明"), ("周明", "作者", "山海")]
    Path("data").mkdir()
    for name in ("train", "dev", "test"):
        toy.write(Path(f"data/{name}.json"), [toy.sentence(TEXT, fact) for fact in facts])
    dataset = load_dataset(Path("data"))
    assert [toy.facts(sentence) for sentence in dataset.dev["dev"]] == [set(facts)]
    assert [toy.facts(sentence) for sentence in dataset.tests["test"]] == [set(facts)] * 2
    assert "drops 1 of its triples" in ske("eval", "data/dev.json", "data/test.json").stderr
