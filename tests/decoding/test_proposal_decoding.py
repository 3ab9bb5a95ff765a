from itertools import product

import numpy as np
from torchcrf import CRF

from ske.decoding.base import MAX_DECODED_TOKENS
from ske.decoding.proposal import (
    TAG_BY_STATE,
    TAG_COUNT,
    decode_proposals,
    decode_tag_paths,
    encode_state_path,
)


def encode_tag_path(length, subject, object_):
    return TAG_BY_STATE[encode_state_path(length, subject, object_)]


def test_only_paths_with_one_subject_and_one_object_decode():
    spans = [(start, end) for start in range(4) for end in range(start + 1, 5)]
    pairs_by_path = {tuple(encode_tag_path(4, *pair)): pair for pair in product(spans, spans)}
    assert len(pairs_by_path) == 100  # nested and equal spans too
    all_paths = list(product(range(TAG_COUNT), repeat=4))
    assert decode_tag_paths(np.array(all_paths)) == [pairs_by_path.get(path) for path in all_paths]


class ScriptedNetwork:
    """Returns fixed proposal logits. Each proposal has subject (0, 1) and a two-token object."""

    def __init__(self, logits):
        self.crf = {key: 0 * value.numpy() for key, value in CRF(9).state_dict().items()}
        self.logits, self.batch_sizes = np.array(logits, np.float32)[None, :, None], []

    def propose(self, states, lengths):
        return None, self.logits

    def emit(self, context, lengths, proposals):
        self.batch_sizes.append(len(proposals))
        starts = proposals[:, 1] // 2 * 2
        paths = [encode_tag_path(lengths[0], (0, 1), (start, start + 2)) for start in starts]
        return 20 * np.eye(9, dtype=np.float32)[paths]

    def decode_objects(self, threshold):
        lengths = np.array([self.logits.shape[1]])
        return sorted(
            decoded.object for decoded in decode_proposals(self, None, lengths, threshold)
        )


def test_adjacent_entities_are_each_decoded_once():
    network = ScriptedNetwork([-9, -9, 3, 2, 1, 2, -9, -9, -1, -1])
    assert network.decode_objects(0.1) == [(2, 4), (4, 6), (8, 10)]
    assert sum(network.batch_sizes) == 3
    assert network.decode_objects(0.4) == [(2, 4), (4, 6)]


def test_many_proposals_are_decoded_in_bounded_batches():
    network = ScriptedNetwork([3, -9] * 200)
    assert len(network.decode_objects(0.1)) == 200
    assert max(network.batch_sizes) * 400 <= MAX_DECODED_TOKENS
