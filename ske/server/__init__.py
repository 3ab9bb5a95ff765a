"""A model behind HTTP."""

import ipaddress
import socket
import sys

from ske.errors import SkeError, needing
from ske.inference.extractor import Extractor
from ske.progress import note

LOOPBACK_HOSTS = ("localhost", "*.localhost", "127.0.0.1", "[::1]")


def serve(extractor: Extractor, *, host: str, port: int) -> None:
    with needing("serve"):
        from ske.server.app import make_app
        from ske.server.shutdown import PromptServer

    family, name = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise SkeError(f"cannot listen on {name}:{port}: {error.strerror}") from error
    # Otherwise a reply's body waits 40 ms behind its header.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address, port = listener.getsockname()[:2]
    # DNS rebinding would let any web page reach a loopback port under the page's own host name.
    is_loopback = ipaddress.ip_address(address).is_loopback
    app = make_app(extractor, allowed_hosts=[*LOOPBACK_HOSTS, name] if is_loopback else ["*"])
    # A short request retakes the GIL hundreds of times, and must not wait 5 ms for each
    # while another thread tokenizes a document.
    sys.setswitchinterval(0.0005)
    note(f"serving at http://{name}:{port}")
    PromptServer(app).run([listener])
