import zipfile
from pathlib import Path

import toy

from ske import resources
from ske.workspace.dataset import load_dataset


def make_numbered_sentences(count):
    return [toy.sentence(f"甲乙{number}", ("甲", "p", "乙")) for number in range(count)]


def test_sample_has_unique_texts_and_valid_labels():
    sample = load_dataset(resources.SAMPLE_DIRECTORY)
    sentences = [*sample.train, *sample.dev["dev"], *sample.tests["test"]]
    assert len({sentence.text for sentence in sentences}) == len(sentences)
    assert all(t.subject in s.text and t.object in s.text for s in sentences for t in s.triples)
    assert len(sample.schema) == 12
    assert all(relation.subject_type and relation.object_type for relation in sample.schema)


def test_dev_split_is_seeded_and_stable_as_labels_are_added():
    def load_dev_texts(count, **options):
        toy.write(Path("data/train.json"), make_numbered_sentences(count))
        dataset = load_dataset(Path("data"), **options)
        dev = {sentence.text for sentence in dataset.dev.get("dev", [])}
        assert len(dev | {sentence.text for sentence in dataset.train}) == count
        assert len(dev) + len(dataset.train) == count
        return dev

    assert len(load_dev_texts(200)) == 20
    assert load_dev_texts(200) != load_dev_texts(200, seed=2)
    assert len(load_dev_texts(200) & load_dev_texts(240)) >= 18
    assert not load_dev_texts(200, train_on_dev=True)


def test_training_files_are_merged_by_text(capsys):
    toy.write(Path("data/train-1.json"), make_numbered_sentences(2))
    Path("data/train-2.csv").write_text("文本,主体,关系,客体\n甲乙0,乙,q,甲\n", encoding="gbk")
    toy.write(Path("data/dev.json"), make_numbered_sentences(3)[1:])
    assert [len(sentence.triples) for sentence in load_dataset(Path("data")).train] == [2, 1]
    assert "1 texts are also in train" in capsys.readouterr().err
    full_dataset = load_dataset(Path("data"), train_on_dev=True)
    assert (len(full_dataset.train), full_dataset.dev) == (3, {})


def test_archive_is_skipped_only_if_extracted():
    toy.write(Path("data/train.json"), make_numbered_sentences(1))
    with zipfile.ZipFile("data/train.zip", "w") as archive:
        archive.write(toy.write(Path("more.json"), make_numbered_sentences(2)[1:]))
    with zipfile.ZipFile("data/dev.zip", "w") as archive:
        archive.write(toy.write(Path("data/dev.json"), make_numbered_sentences(3)[2:]))
    dataset = load_dataset(Path("data"))
    assert (len(dataset.train), len(dataset.dev["dev"])) == (2, 1)
