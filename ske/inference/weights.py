"""Read the CRF parameters of a member without importing torch."""

from pathlib import Path

from safetensors import SafetensorError, safe_open

from ske.errors import SkeError
from ske.storage.manifests import WEIGHTS_FILE
from ske.text.batching import FloatArray


def read_crf_weights(member_directory: Path) -> dict[str, FloatArray]:
    path = member_directory / WEIGHTS_FILE
    try:
        with safe_open(path, "numpy") as weights:
            names = [name for name in weights.keys() if name.startswith("crf.")]  # noqa: SIM118
            return {name.removeprefix("crf."): weights.get_tensor(name) for name in names}
    except SafetensorError as error:
        raise SkeError(f"{path} is damaged: {error}; restore it from a copy") from error
