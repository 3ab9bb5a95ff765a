import json
import zipfile
from pathlib import Path

from ske import Metric, read_sentences


def test_submission_has_the_official_format(project):
    content = Path("submissions/test.json").read_bytes()
    rows = [json.loads(line) for line in content.splitlines()]
    assert [row["text"] for row in rows] == [s.text for s in read_sentences("data/test.json")]
    keys = {tuple(triple) for row in rows for triple in row["spo_list"]}
    assert keys == {("subject", "predicate", "object", "subject_type", "object_type")}
    assert zipfile.ZipFile("submissions/test.zip").read("result.json") == content
    assert Metric()(*map(read_sentences, ("data/test.json", "submissions/test.zip"))).f1 > 0.95


def test_vote_uses_latest_run_and_preserves_its_recipe(ske, project):
    before = Path("run/run.json").read_bytes(), Path("submissions/test.json").read_bytes()
    result = ske("vote", "--n", 1, "--m", 2, "--probability", 0.999999)
    assert "run: run (the latest)" in result.stderr
    assert result.stdout.startswith("dev ")
    assert Path("run/run.json").read_bytes() == before[0]
    assert Path("submissions/test.json").read_bytes() != before[1]
    assert "has 3 members" in ske("vote", "--n", 7, "--m", 10, fails=True).stderr
    assert "cannot be lower" in ske("vote", "--probability", 0.01, fails=True).stderr
