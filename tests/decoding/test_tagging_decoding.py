import numpy as np

from ske.decoding.tagging import match_spans


def test_start_is_paired_with_nearest_end():
    starts, ends = [-9, 3, -9, -9, 2, -9], [5, -1, 1, 4, -2, -1]
    matches = list(match_spans(np.array([starts, ends], np.float32).T))
    assert [(span, round(probability, 2)) for _, span, probability in matches] == [
        ((1, 3), 0.73),
        ((4, 6), 0.27),
    ]
