"""The relation-proposal network (Liu et al., 2019, sections 2.2 and 3.1)."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torchcrf import CRF

from ske.config import NetworkSettings
from ske.decoding.proposal import TAG_BY_STATE, TAG_COUNT, encode_state_path
from ske.models.crf import compute_log_likelihood
from ske.models.device import copy_to_device
from ske.models.labels import Label, SpanPair, choose_placement
from ske.models.layers import (
    BiLSTM,
    build_projection,
    build_token_mask,
    compute_binary_loss,
)
from ske.models.networks import Network

MAX_DISTANCE = 64
MAX_TRAINED_PROPOSALS = 512  # per batch; bounds memory when a text has very many triples
EMISSION_GAIN = 4  # an LSTM's initial output is small, so tags converge slowly without it
FORBIDDEN_SCORE = -1e4  # of a transition; it has no gradient, so training keeps it forbidden
UNANCHORED_SCORE = -30.0  # of a path whose entities both miss the proposing token


class ProposalNetwork(Network):
    """Predicts p(token, relation), then tags one triple for each proposal.

    The extended network constrains the CRF to valid paths through the proposing token, and trains
    the decoder from both entities, including tokens that several triples share.
    """

    CONTEXT_NAMES = ("inputs", "hidden", "logits")
    EXAMPLE_PROPOSAL = (0, 0, 0)
    tag_by_state: Tensor

    def __init__(
        self, *, input_width: int, relation_count: int, settings: NetworkSettings, light_layer: bool
    ) -> None:
        width, decoder_width = settings.width, settings.decoder_width
        super().__init__(
            projection=build_projection(input_width, width),
            light_width=width if light_layer else None,
        )
        self.placement = settings.placement
        self.proposal = nn.Linear(width, relation_count)
        self.token_input = nn.Linear(width, decoder_width)
        self.copied_token = nn.Linear(width, 2 * decoder_width)
        self.copied_relation = nn.Embedding(relation_count, 2 * decoder_width)
        self.distance = nn.Embedding(2 * MAX_DISTANCE + 1, decoder_width)
        self.hint = nn.Parameter(torch.empty(decoder_width).uniform_(-1, 1))
        self.decoder = BiLSTM(width=decoder_width)
        self.emission = nn.Linear(decoder_width, TAG_COUNT)
        self.is_extended = settings.extended
        self.crf = build_constrained_crf() if settings.extended else CRF(TAG_COUNT)
        self.register_buffer("tag_by_state", torch.from_numpy(TAG_BY_STATE), persistent=False)
        nn.init.constant_(self.proposal.bias, -5.0)  # the prior: nearly all targets are 0
        nn.init.normal_(self.distance.weight, std=0.3)

    def propose(self, states: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the decoder's inputs, the hidden states and the proposal logits."""
        hidden = self.compute_hidden(states, lengths)
        return self.token_input(hidden), hidden, self.proposal(hidden).float()

    def emit(
        self, inputs: Tensor, hidden: Tensor, logits: Tensor, lengths: Tensor, proposals: Tensor
    ) -> Tensor:
        """Return tag scores (proposals, tokens, tags) for rows of (row, token, relation)."""
        rows, tokens, relations = proposals[:, 0], proposals[:, 1], proposals[:, 2]
        copied = self.copied_token(hidden[rows, tokens]) + self.copied_relation(relations)
        shift, gate = copied[:, None].chunk(2, dim=-1)  # (proposals, 1, decoder width) each
        offsets = torch.arange(inputs.shape[1], device=inputs.device) - tokens[:, None]
        # The relation's probability at other tokens helps the decoder locate the other entity.
        relation_probabilities = logits.detach().transpose(1, 2)[rows, relations].sigmoid()
        conditioned = (
            inputs.index_select(0, rows) * (2 * gate.sigmoid())
            + shift
            + self.distance(offsets.clamp(-MAX_DISTANCE, MAX_DISTANCE) + MAX_DISTANCE)
            + relation_probabilities[..., None] * self.hint
        )
        emissions: Tensor = self.emission(self.decoder(conditioned, lengths[rows]))
        emissions = emissions.float() * EMISSION_GAIN
        if not self.is_extended:
            return emissions
        is_unanchored = (offsets == 0)[..., None] & (self.tag_by_state == 0)
        return (
            emissions.index_select(2, self.tag_by_state) + UNANCHORED_SCORE * is_unanchored.float()
        )

    def compute_loss(
        self,
        states: Tensor,
        lengths: Tensor,
        labels: Sequence[Sequence[Label]],
        rng: np.random.Generator,
    ) -> Tensor:
        """Return the proposals' cross-entropy plus the CRF's negative log-likelihood."""
        inputs, hidden, logits = self.propose(states, lengths)
        current_logits = logits.detach().cpu().numpy()
        targets = np.zeros_like(current_logits)
        proposals, paths = [], []
        for row, row_labels in enumerate(labels):
            placed_labels = [
                (label.relation, choose_placement(label, self.placement, current_logits[row]))
                for label in row_labels
            ]
            triple_counts = count_triples_by_token(placed_labels)
            for relation, pair in placed_labels:
                for start, end in pair:
                    targets[row, start:end, relation] = 1
                for token in self._sample_tokens(pair, triple_counts[relation], rng):
                    proposals.append((row, token, relation))
                    paths.append(encode_state_path(current_logits.shape[1], *pair))

        loss = compute_binary_loss(logits, targets, build_token_mask(logits, lengths)[..., None])
        if not proposals:
            return loss
        sampled_indices = rng.permutation(len(proposals))[:MAX_TRAINED_PROPOSALS]
        sampled_proposals = copy_to_device(np.array(proposals)[sampled_indices], logits.device)
        state_paths = np.stack(paths)[sampled_indices]
        return loss - compute_log_likelihood(
            self.crf,
            self.emit(inputs, hidden, logits, lengths, sampled_proposals),
            state_paths if self.is_extended else TAG_BY_STATE[state_paths],
            lengths[sampled_proposals[:, 0]].numpy(force=True),
        )

    def _sample_tokens(
        self, pair: SpanPair, triple_counts: Counter[int], rng: np.random.Generator
    ) -> list[int]:
        """Sample the tokens from which this step decodes the triple at `pair`."""
        if self.is_extended:
            # A token that k triples share trains each of them one time in k.
            tokens = [int(rng.integers(*span)) for span in pair]
            return [token for token in tokens if rng.random() * triple_counts[token] < 1]
        tokens = [token for token in _list_tokens(pair) if triple_counts[token] == 1]
        return [tokens[rng.integers(len(tokens))]] if tokens else []


def count_triples_by_token(
    placed_labels: Sequence[tuple[int, SpanPair]],
) -> dict[int, Counter[int]]:
    """Count, for each relation and token, the triples that have the token in an entity."""
    counts: dict[int, Counter[int]] = {}
    for relation, pair in placed_labels:
        counts.setdefault(relation, Counter()).update(_list_tokens(pair))
    return counts


def _list_tokens(pair: SpanPair) -> list[int]:
    return sorted({*range(*pair[0]), *range(*pair[1])})


def build_constrained_crf() -> CRF:
    """Allow each role only the order before, begin, inside, after, with exactly one begin."""
    crf = CRF(len(TAG_BY_STATE))
    for parameter, role_mask in (
        (crf.start_transitions, [1, 1, 0, 0]),
        (crf.transitions, [[1, 1, 0, 0], [0, 0, 1, 1], [0, 0, 1, 1], [0, 0, 0, 1]]),
        (crf.end_transitions, [0, 1, 1, 1]),
    ):
        parameter.data[torch.from_numpy(np.kron(role_mask, role_mask) == 0)] = FORBIDDEN_SCORE
    return crf
