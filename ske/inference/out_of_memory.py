"""The out-of-memory retry that training and inference share."""

from collections.abc import Callable, Sequence

from ske.errors import SkeError


def run_with_oom_retry[Result](
    run_batch: Callable[[int], Result], lengths: Sequence[int], error_type: type[Exception]
) -> Result:
    """Return `run_batch(part_count)`, doubling `part_count` from 1 after each `error_type`.

    `run_batch` must process the whole batch anew, split into `part_count` parts. `lengths` has
    the token count of each row of the batch.
    """
    part_count = 1
    while True:
        try:
            return run_batch(part_count)
        except error_type as error:
            if part_count >= len(lengths):
                raise SkeError(
                    f"out of memory at batch size 1 (up to {max(lengths)} tokens); "
                    "free memory on the device, or train with a smaller encoder.window"
                ) from error
        part_count = min(2 * part_count, len(lengths))
