"""The HTTP server: its socket, and a shutdown within seconds of a signal."""

import asyncio
import ipaddress
import socket
import sys

import uvicorn
from fastapi import FastAPI

from ske.errors import SkeError
from ske.inference.extractor import Extractor
from ske.progress import logger
from ske.server.app import create_app

LOOPBACK_HOSTS = ("localhost", "*.localhost", "127.0.0.1", "[::1]")
GRACE_SECONDS = 2  # for running requests to finish; the rest get 503
CLOSE_TIMEOUT_SECONDS = 3  # for clients that are still sending or not reading


def run_server(extractor: Extractor, *, model_name: str, host: str, port: int) -> None:
    family, url_host = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise SkeError(
            f"cannot listen on {url_host}:{port}: {error.strerror}; change --host or --port"
        ) from error
    # Otherwise a reply's body waits 40 ms behind its header.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address, port = listener.getsockname()[:2]
    # DNS rebinding would let any web page reach a loopback port under the page's own host name.
    is_loopback = ipaddress.ip_address(address).is_loopback
    allowed_hosts = [*LOOPBACK_HOSTS, url_host] if is_loopback else ["*"]
    app = create_app(extractor, model_name=model_name, allowed_hosts=allowed_hosts)
    # A short request retakes the GIL hundreds of times, and must not wait 5 ms for each
    # while another thread tokenizes a document.
    sys.setswitchinterval(0.0005)
    logger.info(f"serving at http://{url_host}:{port}")
    BoundedShutdownServer(app).run([listener])


class BoundedShutdownServer(uvicorn.Server):
    def __init__(self, app: FastAPI) -> None:
        super().__init__(
            uvicorn.Config(
                app, log_level="warning", timeout_graceful_shutdown=CLOSE_TIMEOUT_SECONDS
            )
        )
        self.shutdown_event: asyncio.Event = app.state.shutdown_event

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().call_later(GRACE_SECONDS, self.shutdown_event.set)
        await super().shutdown(sockets)
