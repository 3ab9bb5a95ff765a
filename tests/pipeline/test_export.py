import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import toy

from ske import Metric, load, read_sentences

TEXTS = [sentence.text for sentence in toy.sentences(30, 4)]


@pytest.mark.parametrize("member", [False, True], ids=["run", "member"])
def test_export_is_self_contained_and_imports_no_torch(ske, project, member):
    model = next(Path("run/members").iterdir()) if member else Path("run")
    expected = load(model, probability=0.5).extract(TEXTS)
    ske("export", model, "-o", "out")
    ske("export", model, "-o", "out", "--probability", 0.5)
    shutil.rmtree("run")
    Path("out").rename("moved")
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ske", "extract", "moved"],
        input="\n".join(TEXTS).encode(),
        capture_output=True,
        check=True,
    )
    assert b" torch\n" not in result.stderr
    assert b"rules: moved/rules" in result.stderr
    Path("out.json").write_bytes(result.stdout)
    assert Metric()(expected, read_sentences("out.json")).f1 == 1
    assert json.loads(Path("moved/export.json").read_bytes())["vote"]["probability"] == 0.5


def test_export_rejects_directory_with_other_files(ske, project):
    assert "holds other files" in ske("export", "run", "-o", "data", fails=True).stderr
    assert Path("data/train.json").exists()
