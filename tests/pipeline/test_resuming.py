from pathlib import Path

import pytest

from ske import Sentence, read_sentences
from ske.pipeline.resuming import write_resumably


def test_resume_discards_a_text_with_incomplete_lines():
    sentences, path, predicted_texts = list(map(Sentence, "abc")), Path("out.json"), []

    def predict_until_interrupted(_):
        yield from map(Sentence, "aab")
        raise KeyboardInterrupt

    def predict_twice(remaining):
        for sentence in remaining:
            predicted_texts.append(sentence.text)
            yield from (sentence, sentence)

    with pytest.raises(KeyboardInterrupt):
        write_resumably(predict_until_interrupted, iter(sentences), path, "key", lines_per_text=2)
    write_resumably(predict_twice, iter(sentences), path, "key", lines_per_text=2)
    assert predicted_texts == ["b", "c"]
    assert [sentence.text for sentence in read_sentences(path)] == list("aabbcc")
