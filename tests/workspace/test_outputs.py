import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from test_stored_formats import FORMAT_1

from ske import SkeError, export, write_report

RUN = "ensemble/runs/data-default"


@pytest.fixture(autouse=True)
def _copy_project(tmp_path):
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)


@pytest.mark.parametrize(
    "link", [None, Path.symlink_to, Path.hardlink_to], ids=["direct", "symlink", "hardlink"]
)
@pytest.mark.parametrize(
    ("command", "target"),
    [
        ("extract export extracted.json", "extracted.json"),
        ("extract export data", "data/dev.json"),
        ("extract export extracted.json", "export/export.json"),
        (f"extract {RUN} extracted.json", f"{RUN}/data/dev.json"),
        ("convert extracted.json", "extracted.json"),
        ("vote data/dev.json extracted.json", "extracted.json"),
        ("rules apply extracted.json", "extracted.json"),
        ("rules apply extracted.json", "rules/15-dates.toml"),
        (f"report --run {RUN}", f"{RUN}/data/dev.json"),
        (f"report --run {RUN}", "data/dev.json"),
        (f"tune --run {RUN}", f"{RUN}/rules/15-dates.toml"),
        ("distill", "data/train.json"),
    ],
)
def test_command_refuses_to_overwrite_its_input(ske, command, target, link):
    content, output = Path(target).read_bytes(), Path("link.json" if link else target)
    if link:
        link(output, target)
    assert "write it elsewhere" in ske(*command.split(), "-o", output, fails=True).stderr
    assert Path(target).read_bytes() == content


def test_files_of_an_unrelated_run_are_protected_but_earlier_outputs_are_not(ske):
    error = ske("convert", "extracted.json", "-o", f"{RUN}/data/train.json", fails=True).stderr
    assert "is a file of the model" in error
    for _ in range(2):
        ske("convert", "extracted.json", "-o", f"{RUN}/mine.json")
        ske("convert", "extracted.json", "-o", "data/train_extra.json")


@pytest.mark.parametrize(
    ("arguments", "stream", "mode"),
    [(["-", "-o", "extracted.json"], "stdin", "rb"), (["extracted.json"], "stdout", "ab")],
    ids=["stdin", "stdout"],
)
def test_redirected_stream_is_recognized(arguments, stream, mode):
    with Path("extracted.json").open(mode) as file:
        command = [sys.executable, "-m", "ske", "convert", *arguments]
        result = subprocess.run(command, stderr=subprocess.PIPE, text=True, **{stream: file})
    assert "would overwrite" in result.stderr
    assert Path("extracted.json").read_bytes() == (FORMAT_1 / "extracted.json").read_bytes()


def test_python_functions_refuse_too():
    with pytest.raises(SkeError, match="write it elsewhere"):
        write_report(RUN, f"{RUN}/run.json")
    with pytest.raises(SkeError, match="write it elsewhere"):
        export("export", "export", m=1)
