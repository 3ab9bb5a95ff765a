from pathlib import Path

import pytest
import torch

from ske import SkeError
from ske.config import NetworkSettings, TrainingSettings
from ske.models.labels import Label
from ske.models.networks import build_network
from ske.training.examples import Example
from ske.training.loop import fit


def create_network():
    torch.manual_seed(0)
    settings = NetworkSettings(8, 8, "first", ("tagging",))
    return build_network(settings, input_width=4, relation_count=1, light_layer=False)


def run_training(
    network,
    *,
    read_states=lambda batch: torch.ones(len(batch), 3, 4),
    evaluate_dev=None,
    patience=2,
):
    """Train for up to ten epochs, each one batch of four examples."""
    return fit(
        networks=[network],
        encoder=None,
        read_states=read_states,
        examples=[Example([1, 2, 3], [Label(0, [((0, 1), (2, 3))])])] * 4,
        evaluate_dev=evaluate_dev,
        settings=TrainingSettings(0, 10, 1, 1024, 0.1, 0.1, patience=patience),
        seed=0,
        checkpoint_path=Path("checkpoint.safetensors"),
        label="member 1",
    )


def copy_weights(network):
    return torch.nn.utils.parameters_to_vector(network.parameters()).detach()


def test_early_stopping_restores_weights_of_best_epoch():
    network, weights_by_epoch = create_network(), []
    dev_scores = iter([0.2, 0.7, 0.5, 0.7, 0.9])

    def evaluate_dev():
        weights_by_epoch.append(copy_weights(network))
        return next(dev_scores)

    run_training(network, evaluate_dev=evaluate_dev)
    is_restored = [torch.equal(weights, copy_weights(network)) for weights in weights_by_epoch]
    assert is_restored == [False, True, False, False]


@pytest.mark.parametrize(
    ("dev_scores", "epoch_count"),
    [([0.1, 0.5, 0.4, 0.5, 0.9], 5), ([0, 0, 0, 0.1, 0.2, 0.1, 0.3, 0.4, 0.5, 0.6], 10)],
    ids=["plateau", "slow-start"],
)
def test_dev_plateau_ends_training_after_one_more_epoch(dev_scores, epoch_count):
    losses = run_training(create_network(), evaluate_dev=iter(dev_scores).__next__, patience=0)
    assert len(losses) == epoch_count


def create_limited_reader(max_batch_size):
    def read_states(batch):
        if len(batch) > max_batch_size:
            raise torch.OutOfMemoryError
        return torch.ones(len(batch), 3, 4)

    return read_states


def test_out_of_memory_splits_batch_without_changing_losses():
    losses = run_training(create_network(), read_states=create_limited_reader(1))
    assert losses == pytest.approx(run_training(create_network()), rel=0.02)


def test_out_of_memory_at_batch_size_one_reports_token_count():
    with pytest.raises(SkeError, match=r"batch size 1 \(up to 3 tokens\)"):
        run_training(create_network(), read_states=create_limited_reader(0))
