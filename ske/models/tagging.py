"""Hierarchical binary tagging (Wei et al., 2020, section 3)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ske.config import NetworkSettings
from ske.data.records import Span
from ske.models.device import copy_to_device
from ske.models.labels import Label, choose_placement
from ske.models.layers import (
    DistanceEmbedding,
    build_projection,
    build_token_mask,
    compute_binary_loss,
    compute_gaps,
)
from ske.models.networks import Network

PAIR_WIDTH = 128


class TaggingNetwork(Network):
    """A subject tagger, then for each subject an object tagger for every relation.

    p(start or end of a subject at i) = σ(W x_i + b)
    p(start or end of an object at i) = σ(W_r x_i + U_r v + b_r),  v the mean x of the subject

    The paper has U = W. With single-token entities, that cannot distinguish (a, r, b) from
    (b, r, a). W is stored as `object` and U as `leader`.

    That sum ranks the objects alike for every subject. The extended network adds a hidden layer in
    which the subject gates each token, with their distance, to tell parallel clauses apart.
    """

    CONTEXT_NAMES = ("objects", "leaders", "logits")
    EXAMPLE_PROPOSAL = (0, 0, 1)

    def __init__(
        self, *, input_width: int, relation_count: int, settings: NetworkSettings, light_layer: bool
    ) -> None:
        is_projected = light_layer or settings.extended
        width = settings.width if is_projected else input_width
        super().__init__(
            projection=build_projection(input_width, width) if is_projected else nn.Identity(),
            light_width=width if light_layer else None,
        )
        self.placement = settings.placement
        self.output_count = output_count = 2 * relation_count
        pair_width = PAIR_WIDTH if settings.extended else 0
        self.subject = nn.Linear(width, 2)
        self.object = nn.Linear(width, output_count + pair_width, bias=False)
        self.leader = nn.Linear(width, output_count + 2 * pair_width, bias=False)
        self.is_extended = settings.extended
        if settings.extended:
            self.distance = DistanceEmbedding(width=pair_width, std=0.1)
            self.pair_output = nn.Linear(pair_width, output_count, bias=False)
        self.object_bias = nn.Parameter(torch.full((2 * relation_count,), -6.0))  # nearly all are 0
        nn.init.constant_(self.subject.bias, -3.0)

    def propose(self, states: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return W x and U x (the logits' terms, then the hidden layer's) and subject logits."""
        hidden = self.compute_hidden(states, lengths)
        return (
            self.object(hidden).float(),
            self.leader(hidden).float(),
            self.subject(hidden).float(),
        )

    def emit(
        self,
        object_terms: Tensor,
        subject_terms: Tensor,
        logits: Tensor,
        lengths: Tensor,
        proposals: Tensor,
    ) -> Tensor:
        """Return object logits for subjects given as (row, start, end). U v is a mean of U x."""
        rows = proposals[:, 0]
        positions = torch.arange(object_terms.shape[1], device=object_terms.device)
        subject_mask = ((positions >= proposals[:, 1:2]) & (positions < proposals[:, 2:])).float()
        row_terms = subject_terms.index_select(0, rows)  # (subjects, tokens, terms)
        subject_weights = subject_mask / subject_mask.sum(1, keepdim=True)
        subject_mean = (row_terms * subject_weights[..., None]).sum(1, keepdim=True)
        token_terms, count = object_terms.index_select(0, rows), self.output_count
        object_logits = token_terms[..., :count] + subject_mean[..., :count] + self.object_bias
        if not self.is_extended:
            return object_logits
        shift, gate = subject_mean[..., count:].chunk(2, dim=-1)
        gaps = compute_gaps(proposals[:, 1:2], proposals[:, 2:], positions, positions + 1)
        pair = token_terms[..., count:] * (2 * gate.sigmoid()) + shift + self.distance(gaps)
        pair_logits: Tensor = self.pair_output(functional.gelu(pair))
        return object_logits + pair_logits.float()

    def compute_loss(
        self,
        states: Tensor,
        lengths: Tensor,
        labels: Sequence[Sequence[Label]],
        rng: np.random.Generator,
    ) -> Tensor:
        """Equation 12: the subject loss plus each gold subject's object loss for all relations."""
        object_terms, subject_terms, logits = self.propose(states, lengths)
        # For `choose_placement`: each token's highest logit as a subject or object boundary.
        token_logits = object_terms[..., : self.output_count] + self.object_bias
        object_scores = token_logits.unflatten(2, (-1, 2)).amax(3)
        boundary_logits = object_scores.maximum(logits.amax(2, keepdim=True)).detach().cpu().numpy()
        objects_by_subject: dict[tuple[int, int, int], list[tuple[int, Span]]] = {}
        for row, row_labels in enumerate(labels):
            for label in row_labels:
                subject, object_ = choose_placement(label, self.placement, boundary_logits[row])
                objects_by_subject.setdefault((row, *subject), []).append((label.relation, object_))

        subject_targets = np.zeros(logits.shape, np.float32)
        object_targets = np.zeros((len(objects_by_subject), *token_logits.shape[1:]), np.float32)
        for index, ((row, start, end), pairs) in enumerate(objects_by_subject.items()):
            subject_targets[row, [start, end - 1], [0, 1]] = 1
            for relation, (object_start, object_end) in pairs:
                object_targets[
                    index, [object_start, object_end - 1], [2 * relation, 2 * relation + 1]
                ] = 1

        mask = build_token_mask(logits, lengths)[..., None]
        subjects = np.array(list(objects_by_subject), np.int64).reshape(-1, 3)
        proposals = copy_to_device(subjects, logits.device)
        emissions = self.emit(object_terms, subject_terms, logits, lengths, proposals)
        subject_loss = compute_binary_loss(logits, subject_targets, mask)
        return subject_loss + compute_binary_loss(emissions, object_targets, mask[proposals[:, 0]])
