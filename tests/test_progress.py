import logging
import subprocess
import sys
from functools import partial

import pytest

from ske.progress import logger

WORKER_SCRIPT = """
import functools, sys
from ske.pipeline.workers import run_jobs
from ske.progress import configure_logging, logger
configure_logging(int(sys.argv[1]))
jobs = [functools.partial(logger.info, "progress"), functools.partial(logger.warning, "warning")]
list(run_jobs(jobs, workers=2, scheduler=None))
"""
run_process = partial(subprocess.run, capture_output=True, text=True, check=True)


@pytest.mark.parametrize(
    ("level", "expected"),
    [(logging.INFO, ["progress", "warning"]), (logging.WARNING, ["warning"]), (logging.ERROR, [])],
    ids=["info", "warning", "silent"],
)
def test_workers_log_at_the_parents_level(level, expected):
    result = run_process([sys.executable, "-c", WORKER_SCRIPT, str(level)])
    assert sorted(result.stderr.splitlines()) == expected


def test_import_installs_no_handler():
    script = f"""
import logging, ske
[getattr(ske, name) for name in ske.__all__]
print(logging.getLogger({logger.name!r}).handlers, logging.root.handlers)
"""
    assert run_process([sys.executable, "-c", script]).stdout == "[] []\n"
