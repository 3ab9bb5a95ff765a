"""`ske serve` in a subprocess."""

import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def start_server(directory, *arguments):
    command = [sys.executable, "-m", "ske", "serve", *arguments, "--port", "0"]
    with subprocess.Popen(command, cwd=directory, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, next(line for line in process.stderr if "serving at" in line).split()[-1]
        finally:
            process.terminate()
