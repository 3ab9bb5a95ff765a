from pathlib import Path

import pytest

from ske.formats.file_names import get_split


@pytest.mark.parametrize(
    ("split", "names"),
    [
        ("train", "train train_data.json training.xlsx trainset.json TrainData.csv train2.json.gz"),
        ("dev", "dev.json val_triples.json validation.json valid.csv devset.json development.tsv"),
        ("test", "test1_data_postag.json testA.json testb.txt testing.txt test集.txt"),
        (None, "devices.json testimony.txt training_notes.md values.csv trainees.csv train.py"),
    ],
    ids=["train", "dev", "test", "none"],
)
def test_split_is_the_first_word_of_the_name(split, names):
    assert {name: get_split(Path(name)) for name in names.split()} == dict.fromkeys(
        names.split(), split
    )
