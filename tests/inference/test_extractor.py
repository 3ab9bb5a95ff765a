import json

import pytest
import toy

import ske
from ske import read_sentences
from ske.inference.ensemble import Ensemble

HELD_OUT = toy.sentences(80, seed=9)
TEXTS = [sentence.text for sentence in HELD_OUT]


@pytest.fixture(scope="module")
def model(trained):
    return ske.load(trained / "run")


def strip_scores(sentences):
    return [[(t.to_fact(), t.subject_span, t.object_span) for t in s.triples] for s in sentences]


def list_scores(sentences):
    scores = []
    for sentence in sentences:
        for triple in sentence.triples:
            scores += [triple.probability, triple.log_likelihood or 0, triple.votes]
    return scores


def test_f1_on_held_out_sentences(model):
    assert ske.Metric()(HELD_OUT, model.extract(TEXTS)).f1 > 0.95


@pytest.mark.parametrize(
    ("text", "triples"),
    [
        ("林舟明自导自演电影《山海》", ["山海 导演 林舟明", "山海 主演 林舟明"]),
        ("周远芳毕业于南京大学", ["周远芳 毕业院校 南京大学", "南京大学 所在城市 南京"]),
        ("电影星河22019年由赵宁舟导演", ["星河2 导演 赵宁舟"]),
        ("今天天气很好，我们和陈明远去散步", []),
        ("", []),
        (" \n", []),
    ],
    ids=[
        "shared-pair",
        "nested-entities",
        "boundary-inside-number",
        "no-relation",
        "empty",
        "whitespace",
    ],
)
def test_extracts_expected_triples(model, text, triples):
    assert toy.facts(*model.extract(text)) == {tuple(triple.split()) for triple in triples}


def test_entities_are_slices_of_a_document(model):
    document = "😀𠮷 [SEP] ＡB。\r\n".join(f"{text}。" for text in TEXTS)
    [result] = model.extract(document)
    assert (
        ske.Metric().count_matches([t for s in HELD_OUT for t in s.triples], result.triples).recall
        > 0.8
    )
    for triple in result.triples:
        assert document[slice(*triple.subject_span)] == triple.subject
        assert document[slice(*triple.object_span)] == triple.object


def test_text_longer_than_window_is_not_truncated(model):
    text = "，".join(["今天天气很好"] * 60) + "，《青瓷记》是林舟明写的小说"
    [members] = model.ensemble.predict_candidates([ske.Sentence(text)])
    assert any(triple.subject_span[0] > 400 for triples in members for triple in triples)


def test_early_exit_changes_only_vote_counts(trained, divisive):
    texts = TEXTS + [text[3:] + text[:3] for text in TEXTS] + ["。".join(TEXTS[:9])]
    full, early = (
        ske.load(trained / "run", probability=divisive, all_votes=all_votes).extract(texts)
        for all_votes in (True, False)
    )
    assert strip_scores(early) == strip_scores(full)
    assert {t.votes for sentence in full for t in sentence.triples if not t.rule} == {2, 3}
    votes = [sum(t.votes for s in sentences[:80] for t in s.triples) for sentences in (early, full)]
    assert votes[0] < votes[1]


@pytest.mark.parametrize("fp32", [False, True], ids=["int8", "fp32"])
def test_triples_and_scores_do_not_depend_on_batch(trained, fp32):
    model = ske.load(trained / "run", fp32=fp32)
    texts = TEXTS[:10] + [text[3:] + text[:3] for text in TEXTS[:20]]
    batched, separate = model.extract(texts), [model.extract(text)[0] for text in texts]
    assert strip_scores(batched) == strip_scores(separate)
    assert list_scores(batched) == pytest.approx(list_scores(separate), abs=2e-4)

    # Uncertain candidates, which the vote rejects, are the most sensitive to padding.
    sentences = list(map(ske.Sentence, texts))
    batched_scores, separate_scores = [], []
    for sentence, members in zip(
        sentences, model.ensemble.predict_candidates(sentences), strict=True
    ):
        batched_scores += [triple.probability for triples in members for triple in triples]
        [members] = model.ensemble.predict_candidates([sentence])
        separate_scores += [triple.probability for triples in members for triple in triples]
    assert min(batched_scores) < 0.9
    assert batched_scores == pytest.approx(separate_scores, abs=2e-4)


def test_encoder_computes_no_padding(trained):
    ensemble = Ensemble(sorted((trained / "run/members").iterdir()))
    [encoder] = ensemble.encoders.values()
    graph, token_counts = encoder.graph, []

    def record_tokens(ids, lengths):
        token_counts.append(ids.size)
        return graph(ids=ids, lengths=lengths)

    encoder.graph = record_tokens
    ensemble.predict_candidates([ske.Sentence("林" * length) for length in [3, 3, 5, 9] * 5])
    assert sum(token_counts) == 5 * (3 + 3 + 5 + 9 + 4 * 2)


def test_int8_agrees_with_fp32(trained, model):
    exact = ske.load(trained / "run", fp32=True).extract(TEXTS)
    assert ske.Metric()(exact, model.extract(TEXTS)).f1 > 0.99


def test_out_of_memory_batch_is_split(trained):
    ensemble = Ensemble(sorted((trained / "run/members").iterdir()))
    expected = ensemble.predict_candidates(HELD_OUT)
    encoder_path, encode = next(iter(ensemble.encoders.items()))

    def encode_with_memory_limit(ids, lengths):
        if len(ids) > 5:
            raise ensemble.backend.oom_error_type
        return encode(ids, lengths)

    ensemble.encoders[encoder_path] = encode_with_memory_limit
    for actual, expected_candidates in zip(
        ensemble.predict_candidates(HELD_OUT), expected, strict=True
    ):
        assert {t.to_fact() for t in actual[0]} == {t.to_fact() for t in expected_candidates[0]}


class TestCommand:
    def test_output_equals_run_predictions(self, ske, trained):
        ske("extract", trained / "run", trained / "data/test.json", "-o", "out.json")
        expected = read_sentences(trained / "run/predictions/test.json")
        assert strip_scores(read_sentences("out.json")) == strip_scores(expected)

    def test_one_member_reads_standard_input(self, ske, trained):
        member = next((trained / "run/members").iterdir())
        result = ske("extract", member, input="《山海》是林舟明写的小说\n".encode("gbk"))
        [triple] = json.loads(result.stdout)["spo_list"]
        assert (triple["object"], triple["object_span"], triple["votes"]) == ("林舟明", [5, 8], 1)

    def test_resumes_after_failure(self, ske, trained, monkeypatch, tmp_path):
        monkeypatch.setattr("ske.inference.extractor.CHUNK_CHARACTERS", 100)
        command = ("extract", trained / "run", toy.write(tmp_path / "in.json", HELD_OUT))
        ske(*command, "-o", "whole.json")
        toy.write(
            tmp_path / "in.json", [*HELD_OUT[:30], toy.sentence("今天"), *HELD_OUT[31:60], {}]
        )
        assert "in.json:61" in ske(*command, "-o", "out.json", fails=True).stderr
        assert not (tmp_path / "out.json").exists()
        toy.write(tmp_path / "in.json", HELD_OUT)
        assert "resuming after 30 texts" in ske(*command, "-o", "out.json").stderr
        assert strip_scores(read_sentences("out.json")) == strip_scores(
            read_sentences("whole.json")
        )
        assert not list(tmp_path.glob(".out*"))

    def test_directory_without_model_is_rejected(self, ske):
        assert "no trained model" in ske("extract", ".", fails=True).stderr
