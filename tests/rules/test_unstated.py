import shutil
from pathlib import Path

import pytest
import toy

from ske import SkeError, load_rules, read_sentences, resources
from ske.rules.migration import UNSTATED_FILE

RULES = load_rules(resources.RULES_DIRECTORY)

# Brackets mark the two entities.
UNSTATED_TEXTS = """
《[山海]》的作者不是[周明]。
《[山海]》的作者不是[周明]，[周明]写的是《风月》。
[周明]是作家，但《[山海]》并非[周明]所写。
并非[周明]写了《[山海]》。
不是[周明]，而是林芳写了《[山海]》。
不是[周明]写的《[山海]》。
[周明]是作家，从未在[湘潭大学]就读。
[周明]否认自己是《[山海]》的导演。
[周明]没有参演林芳执导的电影《[山海]》。
[周明]算不上《[山海]》的作者。
[肺炎]患者无发热或者[咳嗽]。
[感冒]不是因为[受凉]。
[哮喘]发作时不建议患者使用[普萘洛尔]。
[周明]不出生于[绍兴]。
[甲药]对[乙肝]无保护作用。
[周明]和[林芳]并不是夫妻。
《[山海]》[周明]没演过。
网传[周明]出演《[山海]》，工作室已辟谣。
《[山海]》的作者是[周明]，这种说法是错误的。
“[周明]生于[绍兴]”纯属谣言。
很多人误以为《[山海]》是[周明]写的。
没有证据表明[熬夜]会导致[胃癌]。
[肺炎]患者无发热、胸痛、气促及[咳嗽]。
[肺炎]患者未见明显的[胸腔积液]。
[肺炎]患者一般不会出现[皮疹]。
[哮喘]患者禁用[普萘洛尔]。
[哮喘]患者应避免使用[普萘洛尔]。
不建议[哮喘]患者使用[普萘洛尔]。
[青霉素]对[流感]无效。
[青霉素]不能治疗[流感]。
[胃癌]的发生与[熬夜]无明显关系。
检查未发现[油泵][漏油]。
[星河公司]的总部不在[杭州]。
[星河公司]的总部不在意大利的[米兰]。
[星河公司]已不再生产[电池]。
《[山海]》的作者是[周明]吗
《[山海]》的作者是[周明]?
《[山海]》是不是[周明]写的
《[山海]》的作者是[周明]还是林芳？
《[山海]》的作者是林芳，还是[周明]？
是[周明]写的《[山海]》吗？
难道[周明]毕业于[湘潭大学]
[周明]生于[绍兴]，对吗？
尚不清楚[熬夜]是否会导致[胃癌]。
[Ann] was not born in [Paris].
[Ann] never worked for [Acme].
[Ann] didn't found [Acme].
Was [Ann] born in [Paris]?
""".strip().splitlines()

STATED_TEXTS = """
[周明]生于[绍兴]，没有兄弟姐妹。
没有兄弟姐妹的[周明]生于[绍兴]。
《[山海]》的作者不是林芳而是[周明]。
是[周明]而不是林芳写了《[山海]》。
[周明]不仅导演了《[山海]》，还写了剧本。
[周明]不久考入[湘潭大学]。
[周明]无疑是《[山海]》的作者。
[周明]从无锡考入[湘潭大学]。
[周明]没想到能主演《[山海]》。
[周明]没有参加高考就进入了[湘潭大学]。
[周明]不顾反对娶了[林芳]。
[周明]没有否认自己是《[山海]》的作者。
[周明]写了《不是我吗？》和《[山海]》。
《[不是我]》的作者是[周明]。
[肺炎]患者无发热，但有[咳嗽]。
[肺炎]可有食欲不振、[咳嗽]。
[肺炎]伴或不伴[咳嗽]。
她嫁给了[周明]，许多人都不看好[林芳]的选择。
[乙肝]可经无保护性行为以及[针刺伤]传播。
[哮喘]患者不宜用普萘洛尔，可用[沙丁胺醇]。
[甲组]不整合覆于[乙组]之上。
[周明]写的《[山海]》好看吗？
我不认为[周明]写的《[山海]》好看。
[周明]的妻子[林芳]是医生吗？
[周明]为什么写《[山海]》？
[周明]写了《[山海]》，你看过吗？
[周明]生于[绍兴]吗？[周明]确实生于[绍兴]。
[Ann] was born in [Paris], not in Rome.
[Ann] not only founded [Acme] but ran it.
""".strip().splitlines()


def count_triples(marked_text, predicate="p", rules=RULES):
    subject, object_ = dict.fromkeys(part.split("]")[0] for part in marked_text.split("[")[1:])
    text = marked_text.replace("[", "").replace("]", "")
    return len(rules.apply(toy.sentence(text, (subject, predicate, object_))).triples)


def test_denied_or_questioned_facts_are_dropped():
    assert [text for text in UNSTATED_TEXTS if count_triples(text)] == []


def test_stated_facts_are_kept():
    assert [text for text in STATED_TEXTS if not count_triples(text)] == []


@pytest.mark.parametrize(
    ("predicate", "expected_count"),
    [("禁忌", 1), ("不宜同用", 1), ("contraindicated_with", 1), ("不良反应", 0), ("notable", 0)],
)
def test_denial_keeps_only_negative_predicates(predicate, expected_count):
    assert count_triples("[甲药]不能与[乙药]同用", predicate) == expected_count
    assert count_triples("[甲药]不能与[乙药]同用吗？", predicate) == 0


def test_is_stated_tests_the_given_spans():
    text = "山海的作者不是周明，而是林芳"
    assert not RULES.is_stated(text, (0, 2), (7, 9))
    assert RULES.is_stated(text, (0, 2), (12, 14))
    assert RULES.is_stated(text, (0, 2), (7, 9), "非作者")


def test_invalid_pattern_reports_its_key():
    Path("rules").mkdir()
    Path("rules/a.toml").write_text('[[rule]]\nname = "a"\nkind = "unstated"\nbetween = ["("]\n')
    with pytest.raises(SkeError, match=r"a\.toml:4.*invalid regular expression"):
        load_rules()


@pytest.mark.parametrize("source", ["rules", "export/rules"])
def test_format_1_directory_gets_the_default_until_overridden(source):
    shutil.copytree(toy.FORMAT_1 / source, "rules")
    assert count_triples(UNSTATED_TEXTS[0], rules=load_rules()) == 0
    load_rules().save(Path("model"))
    Path("model/rules", UNSTATED_FILE).unlink()
    assert count_triples(UNSTATED_TEXTS[0], rules=load_rules("model/rules")) == 1
    Path("rules", UNSTATED_FILE).touch()
    assert count_triples(UNSTATED_TEXTS[0], rules=load_rules()) == 1


@pytest.mark.parametrize("is_format_1", [False, True])
def test_deleting_the_file_disables_the_rules(ske, is_format_1):
    if is_format_1:
        shutil.copytree(toy.FORMAT_1 / "rules", "rules")
    ske("init", ".")
    Path("rules", UNSTATED_FILE).unlink()
    assert count_triples(UNSTATED_TEXTS[0], rules=load_rules()) == 1


@pytest.mark.reference_data
@pytest.mark.parametrize("name", ["car-faults", "geology", "duie2"])
def test_gold_labels_are_preserved(shared_data, name):
    gold = list(read_sentences(shared_data / name / "train.json"))
    changes = [change for sentence in gold for change in RULES.explain(sentence).changes]
    removed_count = sum(
        len(change.removed) for change in changes if change.rule_name in ("denied", "questioned")
    )
    assert removed_count < 0.005 * sum(len(sentence.triples) for sentence in gold)
