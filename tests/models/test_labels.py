import numpy as np
import pytest

from ske.models.labels import Label, choose_placement


@pytest.mark.parametrize(("placement", "start"), [("first", 0), ("likeliest", 9)])
def test_choose_placement_selects_subject(placement, start):
    label = Label(1, [((index, index + 1), (5, 6)) for index in (4, 9, 0)])
    logits = np.zeros((10, 2), np.float32)
    logits[9, 1] = logits[0, 0] = 3
    assert choose_placement(label, placement, logits)[0] == (start, start + 1)
