from pathlib import Path

from ske.workspace.run_directory import lock_run

RUN_COMMAND = ("run", "--recipe", "toy", "--run", "run")


def test_run_rejects_directory_with_other_files(ske, project):
    labels = Path("data/train.json").read_bytes()
    assert "holds other files" in ske(*RUN_COMMAND[:3], "--run", ".", fails=True).stderr
    assert Path("data/train.json").read_bytes() == labels


def test_locked_run_rejects_second_writer(ske, project):
    with lock_run(Path("run")):
        assert "in use" in ske(*RUN_COMMAND, fails=True).stderr


def test_later_format_asks_for_upgrade(ske, project):
    Path("run/run.json").write_text('{"format": 99}')
    assert "upgrade" in ske("extract", "run", fails=True).stderr
