import subprocess
import sys


def test_decoders_do_not_import_torch():
    code = "import sys, ske.decoding.registry; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
