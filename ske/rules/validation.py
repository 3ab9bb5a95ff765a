"""Errors that do not prevent a rule file from loading: unknown names and failing examples."""

from collections.abc import Iterator

from ske.data.records import Triple
from ske.data.schema import Schema
from ske.errors import SkeError, format_suggestion
from ske.rules.base import Rule, RuleExample, TripleRows
from ske.rules.context import TrainingFacts
from ske.rules.engine import apply_rules
from ske.rules.loader import RuleSet
from ske.storage.manifests import FactsManifest
from ske.voting import VotedSentence

SKE_PREDICATES = """
丈夫 上映时间 专业代码 主持人 主演 主角 人口数量 作曲 作者 作词
修业年限 出品公司 出版社 出生地 出生日期 创始人 制片人 占地面积 号 嘉宾
国籍 妻子 字 官方语言 导演 总部地点 成立日期 所在城市 所属专辑 改编自
朝代 歌手 母亲 毕业院校 民族 气候 注册资本 海拔 父亲 目
祖籍 简称 编剧 董事长 身高 连载网站 邮政编码 面积 首都
""".split()  # noqa: SIM905


def find_unknown_names(rule_set: RuleSet, schema: Schema) -> Iterator[SkeError]:
    """Report predicates in neither `schema` nor `SKE_PREDICATES`, and types not in `schema`."""
    predicates, entity_types = set(SKE_PREDICATES), set[str]()
    for relation in schema:
        predicates.add(relation.predicate)
        entity_types.update(filter(None, (relation.subject_type, relation.object_type)))
    for rule, (file, index) in zip(rule_set.rules, rule_set.locations, strict=True):
        for noun, valid_names in (("predicate", predicates), ("type", entity_types)):
            for name in getattr(rule, f"{noun}s") or ():
                if name not in valid_names:
                    problem = f"unknown {noun} {name!r}{format_suggestion(name, valid_names)}"
                    yield file.make_error(f".rule[{index}].{noun}s", problem, word=name)


def find_failing_examples(rule_set: RuleSet) -> Iterator[SkeError]:
    """Run each example through only the rule that it belongs to."""
    for rule, (file, rule_index) in zip(rule_set.rules, rule_set.locations, strict=True):
        for example_index, example in enumerate(rule.example):
            if problem := check_example(rule, example):
                yield file.make_error(f".rule[{rule_index}].example[{example_index}]", problem)


def check_example(rule: Rule, example: RuleExample) -> str | None:
    """Return an error message, or None if `rule` produces the triples of `example.after`."""
    entity_type = rule.types[0] if rule.types else None

    def build_triples(rows: TripleRows, votes: int | None = None) -> list[Triple]:
        return [Triple(*row, entity_type, entity_type, votes=votes) for row in rows]

    facts = tuple(triple.to_fact() for triple in build_triples(example.known))
    training_facts = TrainingFacts(lambda: FactsManifest(facts=facts))
    rejected = build_triples(example.lost, getattr(rule, "votes", 1))
    sentence = VotedSentence(example.text, build_triples(example.before), rejected_triples=rejected)
    try:
        actual = apply_rules([rule], sentence, training_facts).sentence.triples
    except SkeError as error:
        return str(error)
    expected = build_triples(example.before if example.after is None else example.after)
    if set(map(str, actual)) == set(map(str, expected)):
        return None
    return (
        f"rule {rule.name!r} gives {_format_triples(actual)}, "
        f"but its example expects {_format_triples(expected)}"
    )


def _format_triples(triples: list[Triple]) -> str:
    return " ".join(map(str, triples)) or "no triples"
