import json
from pathlib import Path

import pytest
import toy
from hypothesis import given
from hypothesis import strategies as st

from ske import Sentence, Triple, convert, read_sentences
from ske.data.slots import flatten_slots
from ske.formats.lookups import read_schema
from ske.formats.predictions import encode_submission

TEXTS = st.text("=+-@'\",;\t\n 甲😀1", min_size=1, max_size=8).filter(str.strip)
DUIE2 = {
    "text": "周明在《山海》里饰演林舟",
    "spo_list": [
        {
            "subject": "周明",
            "predicate": "饰演",
            "object": {"@value": "林舟", "inWork": "山海"},
            "subject_type": "演员",
            "object_type": {"@value": "人物", "inWork": "作品"},
        }
    ],
}


@given(TEXTS, st.data())
@pytest.mark.parametrize("to", ["csv", "doccano", "label-studio"])
def test_labels_round_trip(to, text, data):
    spans = [(start, end) for end in range(len(text) + 1) for start in range(end)]
    span_strategy = st.sampled_from(
        [span for span in spans if text[slice(*span)] == text[slice(*span)].strip()]
    )
    subject, object_ = data.draw(span_strategy), data.draw(span_strategy)
    triple = Triple(text[slice(*subject)], "p", text[slice(*object_)], "T", "T", subject, object_)
    convert([Sentence(text, [triple])], "out", to)
    [sentence] = read_sentences("out")
    assert (sentence.text, str(sentence.triples[0])) == (
        text,
        str(triple),
    )
    assert to == "csv" or sentence.triples == [triple]


@pytest.mark.parametrize("to", ["json", "csv", "doccano", "label-studio"])
def test_slots_round_trip_to_submission(to):
    convert(read_sentences(toy.write(Path("duie.json"), [DUIE2])), "out", to)
    assert json.loads(encode_submission(read_sentences("out"), with_slots=True)[".json"]) == DUIE2


def test_schema_lists_flattened_slots():
    schema = read_schema(toy.write(Path("schema.json"), DUIE2["spo_list"]))
    [sentence] = read_sentences(toy.write(Path("duie.json"), [DUIE2]))
    flat_triples = flatten_slots(sentence.triples, with_links=False)
    assert [(relation.predicate, relation.object_type) for relation in schema] == [
        (triple.predicate, triple.object_type) for triple in flat_triples
    ]
    assert flat_triples[0].to_fact() != sentence.triples[0].to_fact()


def test_unknown_format_error_suggests_name(ske):
    corpus = toy.write(Path("corpus.json"), [Sentence("天晴")])
    assert "did you mean 'turtle'" in ske("convert", corpus, "--to", "turtel", fails=True).stderr
