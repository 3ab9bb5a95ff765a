import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from toy import FORMAT_1

FETCH_SCRIPT = """
from pathlib import Path
from ske.config import EncoderSettings
from ske.models.encoder import fetch_encoder
fetch_encoder(EncoderSettings("owner/model", layers=1, window=48), Path("fetched"))
"""


class MirrorHandler(BaseHTTPRequestHandler):
    """Serves a model's files with the hub's Xet headers, but without a Xet service."""

    def do_HEAD(self):
        path = FORMAT_1 / "encoder" / self.path.rpartition("/")[2]
        is_found = "/resolve/" in self.path and path.is_file()
        content = path.read_bytes() if is_found else b""
        digest = hashlib.sha256(content).hexdigest()
        headers = {"Content-Length": len(content), "X-Repo-Commit": "0" * 40, "ETag": digest}
        if not is_found:
            headers["X-Error-Code"] = "EntryNotFound"
        elif path.suffix == ".safetensors":
            refresh_route = f"http://127.0.0.1:{self.server.server_port}/xet-read-token"
            headers |= {"X-Xet-Hash": digest, "X-Xet-Refresh-Route": refresh_route}
        self.send_response(200 if is_found else 404)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    def do_GET(self):
        self.do_HEAD()


def test_hf_endpoint_alone_downloads_weights_from_the_mirror(tmp_path):
    environment = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
    with ThreadingHTTPServer(("127.0.0.1", 0), MirrorHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment["HF_ENDPOINT"] = f"http://127.0.0.1:{server.server_port}"
        environment |= {"HF_HOME": str(tmp_path / "cache"), "NO_PROXY": "127.0.0.1"}
        environment["PYTHONPATH"] = str(Path(__file__).parents[2])
        try:
            subprocess.run([sys.executable, "-c", FETCH_SCRIPT], env=environment, check=True)
        finally:
            server.shutdown()
    assert Path("fetched/model.safetensors").is_file()
