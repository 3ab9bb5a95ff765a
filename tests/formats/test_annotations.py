import json
from pathlib import Path

import pytest
import toy

from ske import Sentence, SkeError, Triple, Vote, combine, read_sentences

EMOJI_TEXT = "😀周明和周明写书"
SECOND_MENTION_TRIPLE = Triple("书", "作者", "周明", "作品", "人物", (7, 8), (4, 6))


def test_doccano_offsets_are_utf16_code_units():
    entities = [
        {"id": 7, "label": "人物", "start_offset": 5, "end_offset": 7},
        {"id": 8, "label": "作品", "start_offset": 8, "end_offset": 9},
    ]
    row = {
        "text": EMOJI_TEXT,
        "entities": entities,
        "relations": [{"from_id": 8, "to_id": 7, "type": "作者"}],
    }
    assert next(read_sentences(toy.write(Path("d.jsonl"), [row]))).triples == [
        SECOND_MENTION_TRIPLE
    ]
    entities[1]["end_offset"] = 99
    with pytest.raises(SkeError, match=r"d\.jsonl:1: the offsets of the entity 8"):
        list(read_sentences(toy.write(Path("d.jsonl"), [row])))


@pytest.mark.parametrize("shift", [0, 1], ids=["code points", "utf-16"])
def test_label_studio_reads_only_submitted_annotations(shift):
    def build_region(name, start, end, label):
        value = {"start": start + shift, "end": end + shift, "text": EMOJI_TEXT[start:end]}
        return {"id": name, "type": "labels", "value": value | {"labels": [label]}}

    relation = {
        "type": "relation",
        "from_id": "a",
        "to_id": "b",
        "direction": "left",
        "labels": ["作者"],
    }
    annotation = {
        "result": [build_region("a", 4, 6, "人物"), build_region("b", 7, 8, "作品"), relation]
    }
    tasks = [
        {
            "data": {"text": EMOJI_TEXT},
            "annotations": [annotation, {"result": [], "was_cancelled": True}],
        },
        {"data": {"text": EMOJI_TEXT}, "annotations": [], "predictions": [annotation]},
        {"data": {"text": "无"}, "annotations": [{"result": []}], "predictions": [12]},
    ]
    Path("export.json").write_text(json.dumps(tasks))
    assert list(read_sentences("export.json")) == [
        Sentence(EMOJI_TEXT, [SECOND_MENTION_TRIPLE]),
        Sentence("无"),
    ]
    assert len(list(read_sentences("export.json", plain_text=True))) == 3


def test_pre_annotations_are_sorted_by_disagreement(ske):
    counts = {"甲乙一": 4, "甲乙二": 0, "甲乙三": 2, "甲乙四": 3}
    members = [
        [
            toy.sentence(text, *[("甲", "p", "乙")] * (member < count))
            for text, count in counts.items()
        ]
        for member in range(4)
    ]
    file = toy.write(Path("voted.json"), combine(members, Vote(3, 4)))
    tasks = json.loads(ske("convert", file, "--to", "label-studio").stdout)
    assert [task["data"]["text"][-1] for task in tasks] == list("三四一二")
