import json

from msgspec.structs import replace
from synthetic_predictions import GOLD, perturb_gold, write_files


def test_eval_breaks_down_and_compares(ske):
    degraded = perturb_gold(
        lambda t, _: [replace(t, predicate="作词") if t.predicate == "作者" else t]
    )
    gold, predicted = write_files(GOLD, degraded)
    summary = json.loads(ske("eval", gold, predicted, "--json", "--against", gold).stdout)
    by = {name: row["f1"] for table in summary["by"].values() for name, row in table.items()}
    assert (by["作者"], by["主演"], by["epo"], by["2"], by["subject, object"]) == (0, 1, 1, 1, 1)
    assert by["normal"] < by["triple"] == summary["f1"] < summary["intervals"]["f1"][1] < 1
    assert summary["against"]["high"] < 0 < summary["against"]["p"] < 0.01
    assert "p = 1.000" in ske("eval", gold, predicted, "--against", predicted).stdout
