"""The frozen encoder's output for every training window, computed once and kept on disk."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import joblib
import numpy as np
import torch
from torch import Tensor

from ske.errors import SkeError
from ske.progress import track_progress
from ske.text.batching import batch_by_length

BATCH_TOKENS = 1536
RESERVED_BYTES = 200 * 2**20  # for the members' weights and checkpoints


class EncoderCache:
    """Half-precision rows, one per token, in the order of the batches that computed them."""

    def __init__(self, *, path: Path, lengths: Sequence[int], width: int) -> None:
        self.path, self.lengths, self.width = path, np.array(lengths), width
        self.batches = batch_by_length(lengths, BATCH_TOKENS)
        order = np.concatenate(self.batches)
        self.starts = np.empty_like(self.lengths)
        self.starts[order] = np.cumsum(self.lengths[order]) - self.lengths[order]
        self.row_bytes = 2 * width

    def count_missing_bytes(self) -> int:
        written_bytes = self.path.stat().st_size if self.path.exists() else 0
        return int(self.lengths.sum()) * self.row_bytes - written_bytes

    def check_disk_space(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        required_bytes, free_bytes = (
            self.count_missing_bytes() + RESERVED_BYTES,
            shutil.disk_usage(self.path.parent).free,
        )
        if required_bytes > free_bytes:
            raise SkeError(
                f"not enough space in {self.path.parent}: the trunk's cache needs "
                f"{required_bytes / 1e9:.1f} GB and {free_bytes / 1e9:.1f} GB are free; "
                "free disk space, or put the run on another disk with --run"
            )

    def fill(self, encode: Callable[[list[int]], Tensor], *, thread_count: int) -> None:
        """Encode the missing rows, resuming at the last batch that an earlier attempt started."""

        def encode_to_bytes(batch: list[int]) -> bytes:
            states = encode(batch).half().cpu().numpy()
            mask = np.arange(states.shape[1]) < self.lengths[batch, None]
            return bytes(states[mask].data)

        self.check_disk_space()
        # On a full disk, `write` raises an error, whereas a memory map would kill the process.
        with self.path.open("ab") as file:
            offsets = [int(self.starts[batch[0]]) * self.row_bytes for batch in self.batches]
            done_count = sum(offset <= file.tell() for offset in offsets) - 1
            file.truncate(offsets[done_count])
            pool = joblib.Parallel(thread_count, backend="threading", return_as="generator")
            blocks = pool(map(joblib.delayed(encode_to_bytes), self.batches[done_count:]))
            for block in track_progress(blocks, "trunk output", len(offsets), done=done_count):
                file.write(block)

    def read(self, batch: list[int]) -> Tensor:
        # Remap for each batch, so that resident pages do not accumulate in this process.
        rows = np.memmap(self.path, np.float16, "r").reshape(-1, self.width)
        states = np.zeros((len(batch), self.lengths[batch].max(), self.width), np.float16)
        for row, index in enumerate(batch):
            start, length = self.starts[index], self.lengths[index]
            states[row, :length] = rows[start : start + length]
        return torch.from_numpy(states)
