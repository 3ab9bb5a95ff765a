"""A network that scores entity spans, then every pair of a subject span and an object span."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ske.config import NetworkSettings
from ske.models.device import copy_to_device
from ske.models.labels import Label
from ske.models.layers import (
    DistanceEmbedding,
    build_projection,
    build_token_mask,
    compute_binary_loss,
    compute_gaps,
)
from ske.models.networks import Network

POINTER_WIDTH = 32
FEATURE_COUNT = 5  # subject start, subject end, object start, object end, between the two
SPAN_BIAS, INSIDE_BIAS = (
    -5.0,
    3.0,
)  # priors: few spans are entities; any token may be in one
MASKED_LOGIT = -1e4
MAX_TRAINED_PAIRS = 8192  # per batch; bounds memory when a text has very many mentions


class SpanPairNetwork(Network):
    """Scores spans as GlobalPointer does (Su et al., 2022), and classifies their pairs.

    GPLinker scores every pair of tokens for every relation. Pairing only the likely spans costs far
    less, and lets the classifier see both entities whole and the text between them.
    """

    CONTEXT_NAMES = ("features", "logits")
    EXAMPLE_PROPOSAL = (0, 0, 1, 2, 3)

    def __init__(
        self, *, input_width: int, relation_count: int, settings: NetworkSettings, light_layer: bool
    ) -> None:
        width = settings.width
        super().__init__(
            projection=build_projection(input_width, width),
            light_width=width if light_layer else None,
        )
        self.pair_width = pair_width = 2 * settings.decoder_width
        self.pointer = nn.Linear(width, 2 * 2 * POINTER_WIDTH)  # a query and a key for each role
        self.boundary = nn.Linear(width, 3 * 2)  # start, end and inside for each role
        self.span_length = DistanceEmbedding(width=2, std=0)
        self.feature = nn.Linear(width, FEATURE_COUNT * pair_width)
        self.distance = DistanceEmbedding(width=pair_width, std=0.3)
        self.relation = nn.Linear(2 * pair_width, relation_count)
        self.link = nn.Linear(2 * pair_width, 1)  # shared, so rare relations learn from common ones
        nn.init.constant_(self.relation.bias, -4.0)

    def propose(self, states: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Return token features, and span logits (batch, first token, last token, role)."""
        hidden = self.compute_hidden(states, lengths)
        shape = hidden.shape[0], hidden.shape[1]
        pointers = self.pointer(hidden).reshape(*shape, 4, POINTER_WIDTH).transpose(1, 2)
        queries, keys = pointers.chunk(2, dim=1)  # (batch, role, tokens, pointer width) each
        similarities = (queries @ keys.transpose(2, 3)).float().permute(0, 2, 3, 1)
        starts, ends, insides = self.boundary(hidden).float().chunk(3, dim=-1)
        # A span pays log p(inside) for each of its tokens, as a difference of cumulative sums.
        costs = functional.softplus(-insides - INSIDE_BIAS)
        total_costs = costs.cumsum(1)
        positions = torch.arange(hidden.shape[1], device=hidden.device)
        offsets = positions - positions[:, None]
        logits = (
            similarities / POINTER_WIDTH**0.5
            + (starts + total_costs - costs + SPAN_BIAS)[:, :, None]
            + (ends - total_costs)[:, None]
            + self.span_length(offsets)
        )
        is_span = (offsets >= 0) & build_token_mask(hidden, lengths)[:, None]
        return self.feature(hidden).float(), logits.masked_fill(~is_span[..., None], MASKED_LOGIT)

    def emit(self, features: Tensor, logits: Tensor, lengths: Tensor, proposals: Tensor) -> Tensor:
        """Return relation logits for rows of (row, subject start and end, object start and end)."""
        rows, subject_start, subject_end, object_start, object_end = proposals.unbind(1)
        row_offsets = rows * features.shape[1]
        feature_rows = features.reshape(-1, self.pair_width)

        def select_feature(tokens: Tensor, index: int) -> Tensor:
            return feature_rows.index_select(0, (row_offsets + tokens) * FEATURE_COUNT + index)

        subject = select_feature(subject_start, 0) + select_feature(subject_end - 1, 1)
        object_ = select_feature(object_start, 2) + select_feature(object_end - 1, 3)
        gaps = compute_gaps(subject_start, subject_end, object_start, object_end)
        before_gap = row_offsets + torch.minimum(subject_end, object_end) - 1
        gap_lengths = (gaps.abs() - 1).clamp(min=0)
        sums = features[..., -self.pair_width :].cumsum(1).flatten(0, 1)
        between = sums.index_select(0, before_gap + gap_lengths) - sums.index_select(0, before_gap)
        between = between / (2 * (gap_lengths[:, None] + 1.0).sqrt())
        mixed = functional.gelu(subject + object_ + between + self.distance(gaps))
        pair = torch.cat([mixed, subject * object_ / 2], dim=-1)
        relation_logits: Tensor = self.relation(pair) + self.link(pair)
        return relation_logits.float()

    def compute_loss(
        self,
        states: Tensor,
        lengths: Tensor,
        labels: Sequence[Sequence[Label]],
        rng: np.random.Generator,
    ) -> Tensor:
        """Return the cross-entropy of all spans, plus that of the pairs of gold spans.

        Every mention of an entity is a gold span. Of a triple's placements, the likeliest is the
        positive pair, and the others are left out of the loss.
        """
        features, logits = self.propose(states, lengths)
        span_targets = np.zeros(logits.shape, np.float32)
        gold_pairs = []  # each label's relation, and the pairs that it may stand at
        other_pairs = []
        for row, row_labels in enumerate(labels):
            for label in row_labels:
                pairs = [(row, *subject, *object_) for subject, object_ in label.placements]
                gold_pairs.append((label.relation, pairs))
            placements = [pair for label in row_labels for pair in label.placements]
            subjects, objects = (sorted({pair[role] for pair in placements}) for role in range(2))
            for role, spans in enumerate((subjects, objects)):
                for start, end in spans:
                    span_targets[row, start, end - 1, role] = 1
            other_pairs += [(row, *first, *second) for first, second in product(subjects, objects)]
        loss = compute_binary_loss(logits, span_targets)
        if not gold_pairs:
            return loss

        sampled_pairs = [
            other_pairs[i] for i in rng.permutation(len(other_pairs))[:MAX_TRAINED_PAIRS]
        ]
        all_pairs = dict.fromkeys(
            [pair for _, pairs in gold_pairs for pair in pairs] + sampled_pairs
        )
        pair_indices = {pair: index for index, pair in enumerate(all_pairs)}
        proposals = copy_to_device(list(all_pairs), logits.device)
        relation_logits = self.emit(features, logits, lengths, proposals).flatten()
        relation_count = self.relation.out_features
        indices_by_label = [
            [pair_indices[pair] * relation_count + relation for pair in pairs]
            for relation, pairs in gold_pairs
        ]
        return loss + _compute_pair_loss(relation_logits, indices_by_label)


def _compute_pair_loss(logits: Tensor, indices_by_label: list[list[int]]) -> Tensor:
    """Each label's highest logit is positive, and its others are masked. The rest are negative."""
    width = max(map(len, indices_by_label))
    padded_rows = [row + row[:1] * (width - len(row)) for row in indices_by_label]
    indices = copy_to_device(padded_rows, logits.device)
    positive_indices = indices.gather(1, logits.detach()[indices].argmax(1, keepdim=True))
    targets = torch.zeros_like(logits).index_fill(0, positive_indices.flatten(), 1)
    mask = torch.ones_like(logits).index_fill(0, indices.flatten(), 0) + targets
    return compute_binary_loss(logits, targets, mask)
