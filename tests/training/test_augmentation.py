from collections import Counter

import toy

from ske import Sentence, Triple
from ske.training.augmentation import augment_sentences


def create_sentences(ending):
    sentences = []
    for number in range(1000, 1300):
        title, author = f"书{number}", f"人{number}"
        triple = Triple(title, "作者", author, subject_span=(0, 5), object_span=(9, 14))
        sentences.append(Sentence(f"{title}的作者是{author}{ending}", [triple]))
    return sentences


def count_facts(sentences):
    return Counter(triple.to_fact() for sentence in sentences for triple in sentence.triples)


def test_variants_keep_every_label_at_its_span():
    original = create_sentences("。")
    augmented = augment_sentences(original)
    assert count_facts(augmented) == count_facts(original)
    assert 20 < sum(len(sentence.triples) == 2 for sentence in augmented) < 70
    for sentence in augmented:
        for triple in sentence.triples:
            assert sentence.text[slice(*triple.subject_span)] == triple.subject
            assert sentence.text[slice(*triple.object_span)] == triple.object


def test_texts_end_both_with_and_without_a_full_stop():
    for ending in ("。", ""):
        augmented = augment_sentences(create_sentences(ending))
        assert 30 < sum(sentence.text.endswith("。") for sentence in augmented) < 230


def test_texts_that_share_an_entity_are_not_joined():
    sentences = [toy.sentence(f"林舟写了书{n}", (f"书{n}", "作者", "林舟")) for n in range(100)]
    assert len(augment_sentences(sentences)) == 100
