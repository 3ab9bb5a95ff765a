import shutil
from pathlib import Path

import pytest
from toy import FORMAT_1

from ske import SkeError, load, read_sentences
from ske.text.tokenizer import Tokenizer, copy_tokenization_version

XLM_ROBERTA = FORMAT_1.with_name("format-1-xlm-roberta")


def list_scored_triples(sentences):
    return [
        (sentence.text, str(triple), triple.subject_span, triple.object_span)
        for sentence in sentences
        for triple in sentence.triples
    ]


def test_version_1_sentencepiece_model_gives_the_same_triples():
    expected = list(read_sentences(XLM_ROBERTA / "extracted.json"))
    extractor = load(XLM_ROBERTA / "export", all_votes=True)
    predicted = extractor.extract([sentence.text for sentence in expected])
    assert len(list_scored_triples(expected)) > 10
    assert list_scored_triples(predicted) == list_scored_triples(expected)


def test_copy_of_version_1_tokenizer_keeps_its_tokens():
    [source] = XLM_ROBERTA.glob("export/members/*")
    path = Path(shutil.copy(source / "tokenizer.json", "tokenizer.json"))
    copy_tokenization_version(source, Path())
    tokenizer = Tokenizer(path)
    assert list(map(tokenizer.backend.id_to_token, tokenizer("舟明").ids)) == list("▁舟▁明")


def test_later_tokenization_version_is_refused():
    shutil.copy(FORMAT_1 / "encoder/tokenizer.json", ".")
    Path("tokenization.json").write_text('{"format": 99}')
    with pytest.raises(SkeError, match="upgrade ske"):
        Tokenizer(Path("tokenizer.json"))
