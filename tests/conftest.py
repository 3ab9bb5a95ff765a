import contextlib
import os
import shutil
import statistics
from pathlib import Path

import pytest
import toy
from click.testing import CliRunner
from hypothesis import settings

from ske import read_sentences
from ske.cli import main
from ske.progress import configure_logging

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100)
settings.load_profile("seeded")
configure_logging()  # as the command does, so that `capsys` sees log records

SHARED_DATA = Path(os.environ.get("SKE_DATA", Path(__file__).parents[2] / "shared" / "data"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("reference_data") and not SHARED_DATA.is_dir():
        pytest.skip(
            "the public data sets may not be redistributed; set SKE_DATA to their directory"
        )


@pytest.fixture
def shared_data():
    return SHARED_DATA


@pytest.fixture(autouse=True)
def _change_to_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def invoke(*arguments, fails=False, input=None):
    result = CliRunner().invoke(main, list(map(str, arguments)), input, catch_exceptions=False)
    assert (result.exit_code != 0) == fails, result.output
    return result


@pytest.fixture(scope="session")
def ske():
    """Run the command line in this process, and check its exit code."""
    return invoke


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    directory = tmp_path_factory.mktemp("encoder")
    toy.save_encoder(directory)
    return directory


@pytest.fixture(scope="session")
def trained(tmp_path_factory, encoder):
    """A read-only project after `ske run --recipe toy --run run`. Member 2 is a tagger."""
    directory = tmp_path_factory.mktemp("trained")
    for seed, (name, count) in enumerate({"train": 400, "dev": 60, "test": 40}.items()):
        toy.write(directory / "data" / f"{name}.json", toy.sentences(count, seed))
    (directory / "ensemble").mkdir()
    (directory / "ensemble/toy.toml").write_text(toy.RECIPE.format(encoder=encoder.as_posix()))
    with contextlib.chdir(directory):
        invoke("run", "--recipe", "toy", "--run", "run")
    (directory / "ensemble/runs/latest").write_text("run")
    return directory


@pytest.fixture(scope="session")
def divisive(trained):
    """A probability threshold high enough that the members disagree."""
    rows = read_sentences(trained / "run/predictions/dev.json")
    return statistics.median(triple.probability for row in rows for triple in row.triples) - 0.0002


@pytest.fixture
def project(trained, tmp_path):
    """A copy of `trained` as the working directory."""
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    return tmp_path


# Playwright's event loop blocks `asyncio.run`, so the browser must not outlive a module.
@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("google-chrome")
    if path is None:
        pytest.skip("no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """A page in Chromium. The test fails on a script's error or a request to another host."""
    errors = []

    def check_console_message(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            errors.append(message.text)

    def check_request(request):
        if not request.url.startswith(("file:", "data:", "blob:", "http://127.0.0.1:")):
            errors.append(request.url)

    with browser.new_page() as page:
        page.on("pageerror", errors.append)
        page.on("console", check_console_message)
        page.on("request", check_request)
        yield page
    assert not errors
