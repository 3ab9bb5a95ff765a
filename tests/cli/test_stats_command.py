import json
from pathlib import Path

import pytest
import toy


@pytest.mark.reference_data
@pytest.mark.parametrize(
    ("name", "counts"),
    [("webnlg-star", [246, 26, 457]), ("nyt-star", [3266, 978, 1297])],
    ids=["webnlg-star", "nyt-star"],
)
def test_overlap_counts_match_published_figures(ske, shared_data, name, counts):
    statistics = json.loads(ske("stats", shared_data / name / "test_triples.json", "--json").stdout)
    assert list(statistics["overlap"].values()) == counts


def test_stats_reports_counts_and_missing_entities(ske):
    rows = [
        toy.sentence("山海周明林舟", ("山海", "主演", "周明"), ("山海", "主演", "林舟")),
        toy.sentence("今天天气很好"),
        toy.sentence("甲乙", ("甲", "p", "乙"), ("甲", "q", "乙")),
        toy.sentence("丙", ("丙", "p", "丁")),
    ]
    statistics = json.loads(ske("stats", toy.write(Path("in.json"), rows), "--json").stdout)
    assert statistics["overlap"] == {"normal": 1, "epo": 1, "seo": 1}
    assert statistics["predicates"] == {"主演": 2, "p": 2, "q": 1}
    assert "missing from their text: 1\n  (丙, p, 丁) in: 丙" in ske("stats", "in.json").stdout


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", '{"text": "甲乙", "labels": [["甲", "p", "乙"]]}', 'not from "labels"'),
        ("a.csv", "text,who,how,whom\n甲乙,甲,p,乙\n", "no column is named subject"),
    ],
    ids=["json-key", "csv-header"],
)
def test_stats_explains_missing_labels(ske, name, content, cause):
    Path(name).write_text(content, encoding="utf-8")
    result = ske("stats", name)
    assert "1 sentences, 0 triples" in result.stdout
    assert cause in result.stderr
