"""Checkpoints: everything needed to resume training, in one safetensors file."""

from pathlib import Path
from typing import NamedTuple

import safetensors.torch
import torch

from ske.storage.atomic import create_atomic_path


class History(NamedTuple):
    losses: list[float]  # one per step
    scores: list[float]  # dev F1, one per epoch

    def count_stale_epochs(self) -> int:
        """Return the number of epochs since the best one."""
        return len(self.scores) - 1 - self.scores.index(max(self.scores)) if self.scores else 0


def _list_parameters(optimizer: torch.optim.Optimizer) -> list[torch.Tensor]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


def save_checkpoint(path: Path, optimizer: torch.optim.Optimizer, history: History) -> None:
    """Store the trainable parameters, the optimizer's moments, and the history."""
    tensors = {name: torch.tensor(values) for name, values in history._asdict().items()}
    for index, parameter in enumerate(_list_parameters(optimizer)):
        for name, value in {"value": parameter, **optimizer.state[parameter]}.items():
            tensors[f"{index}.{name}"] = value.detach().cpu().contiguous()
    with create_atomic_path(path) as temporary_path:
        safetensors.torch.save_file(tensors, temporary_path)


def load_checkpoint(path: Path, optimizer: torch.optim.Optimizer) -> History:
    """Restore what `save_checkpoint` stored. With no file, the history is empty."""
    if not path.exists():
        return History([], [])
    tensors = safetensors.torch.load_file(path)
    history = History(*(tensors.pop(name).tolist() for name in History._fields))
    parameters = _list_parameters(optimizer)
    optimizer_state = optimizer.state_dict()
    for key, value in tensors.items():
        index, name = key.split(".")
        if name == "value":
            parameters[int(index)].data.copy_(value)
        else:
            optimizer_state["state"].setdefault(int(index), {})[name] = value.clone()
    optimizer.load_state_dict(optimizer_state)
    return history
