"""The decoder of each kind of network that `ske.config.NETWORKS` registers."""

from pkgutil import resolve_name

from ske.config import NETWORKS
from ske.decoding.base import Decoder

DECODERS: dict[str, Decoder] = {
    kind: resolve_name(f"ske.decoding.{kind}:{function_name}")
    for kind, (_, function_name) in NETWORKS.items()
}
