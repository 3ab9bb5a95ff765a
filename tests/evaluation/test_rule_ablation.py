import pytest
import toy
from synthetic_predictions import DEFAULT_RULES, write_files

from ske.evaluation.rule_ablation import measure_rule_effects


def test_ablation_attributes_changes_to_rule(ske):
    text = "《山海风月》是林舟写的"
    whole, part = (("山海风月", "作者", "林舟"), ("山海", "作者", "林舟"))
    gold = [toy.sentence(f"{text}{n}", whole if n else part) for n in range(20)]
    voted = [toy.sentence(item.text, part) for item in gold]
    *others, all_rules = measure_rule_effects(gold, voted, DEFAULT_RULES)
    first = others.pop([item.name for item in others].index("whole title as subject"))
    assert (len(first.fixed), len(first.broken)) == (38, 2)
    assert first.difference.change == all_rules.difference.change == pytest.approx(0.9)
    assert 0.6 < first.difference.low < 0.9
    assert not any(item.fixed or item.broken for item in others)
    assert "broken - (山海, 作者, 林舟)" in ske("rules", "score", *write_files(gold, voted)).stdout
