"""Decides which mentions of a corpus refer to one entity, by their names and types."""

import re
import sys
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations, product

import msgspec

from ske.data.records import ROLES, Role, Span, Triple
from ske.text.alignment import MentionFinder

# NFKC on a whole name would also equate 10² with 102, and ① with 1.
WIDTH_VARIANTS = re.compile("[\uff00-\uffef]+")
SPACING = re.compile(r"[\s\u00ad\u200b\u2060\ufeff]+")
SPACE_OUTSIDE_NUMBER = re.compile(r"(?<!\d) | (?!\d)")  # "1 1/2" is not "11/2"

# Without a minimum, model errors alone would make all types compatible in a large corpus.
MIN_SHARED_MENTION_RATE = 0.002
# Types that SKE, DuIE 2.0 and CMeIE give to one entity. A small corpus cannot show this.
KNOWN_COMPATIBLE_TYPES = (
    {"书籍", "图书作品", "网络小说", "文学作品", "作品"},
    {"影视作品", "作品"},
    {"人物", "历史人物"},
    {"人物", "娱乐人物"},
    {"地点", "国家"},
    {"地点", "城市", "行政区"},
    {"机构", "企业"},
    {"机构", "学校"},
    {"疾病", "症状", "社会学"},
)


class Mention(msgspec.Struct, gc=False):
    """An entity in one role of one triple."""

    spelling: str
    type: str | None = None
    predicate: str = ""
    role: Role = "subject"
    node_index: int = -1


def normalize_name(name: str) -> str:
    """Remove differences of width, spacing and enclosing 《》. Case is kept: CO is not Co."""
    name = WIDTH_VARIANTS.sub(lambda match: unicodedata.normalize("NFKC", match[0]), name)
    name = unicodedata.normalize("NFC", SPACE_OUTSIDE_NUMBER.sub("", SPACING.sub(" ", name)))
    return name[1:-1] if len(name) > 2 and name[0] == "《" and name[-1] == "》" else name


def collect_types(mentions: Iterable[Mention]) -> set[str]:
    return {mention.type for mention in mentions if mention.type}


class MentionIndex:
    """Collects mentions by name, and learns which types the corpus gives to one span."""

    def __init__(self) -> None:
        self._mentions_by_name: dict[str, list[Mention]] = defaultdict(list)
        self._types_by_role: dict[tuple[str, Role], set[str]] = defaultdict(set)
        self._type_counts: Counter[str] = Counter()
        self._type_pair_counts: Counter[frozenset[str]] = Counter()
        self._type_pairs_by_name: dict[str, set[frozenset[str]]] = defaultdict(set)

    def add_text(self, triples: list[Triple], finder: MentionFinder) -> list[list[Mention]]:
        """Add the triples of one text, and return the subject and object mention of each."""
        mention_pairs = []
        occurrences_by_name: dict[str, list[tuple[Mention, Triple]]] = defaultdict(list)
        for triple in triples:
            mention_pair = []
            for role in ROLES:
                spelling, type_name = triple.get_entity(role), triple.get_type(role)
                type_name = sys.intern(type_name) if type_name else None
                mention = Mention(spelling, type_name, sys.intern(triple.predicate), role)
                occurrences_by_name[normalize_name(spelling)].append((mention, triple))
                mention_pair.append(mention)
            mention_pairs.append(mention_pair)

        for name, occurrences in occurrences_by_name.items():
            mentions = [mention for mention, _ in occurrences]
            self._mentions_by_name[name] += mentions
            types = collect_types(mentions)
            self._type_counts.update(types)
            if len(types) > 1:
                self._count_type_pairs(name, occurrences, finder)
            elif types:
                [type_name] = types
                for mention in mentions:
                    mention.type = type_name
            for mention in mentions:
                if mention.type:
                    self._types_by_role[mention.predicate, mention.role].add(mention.type)
        return mention_pairs

    def _count_type_pairs(
        self, name: str, occurrences: list[tuple[Mention, Triple]], finder: MentionFinder
    ) -> None:
        """Count the types that share a span, and copy a type to that span's untyped mentions."""
        mentions_by_span: dict[Span, list[Mention]] = defaultdict(list)
        for mention, triple in occurrences:
            if len(spans := finder(triple, mention.role)) == 1:
                mentions_by_span[spans[0]].append(mention)
        for mentions in mentions_by_span.values():
            types = collect_types(mentions)
            for type_pair in map(frozenset, combinations(types, 2)):
                self._type_pair_counts[type_pair] += 1
                self._type_pairs_by_name[name].add(type_pair)
            for mention in mentions:
                mention.type = mention.type or min(types, default=None)

    def are_compatible(self, first_types: set[str], second_types: set[str]) -> bool:
        """Whether one entity can have any type of each set."""
        for first, second in product(first_types, second_types):
            type_pair = frozenset((first, second))
            if first == second or any(type_pair <= known for known in KNOWN_COMPATIBLE_TYPES):
                continue
            rarer_count = min(self._type_counts[first], self._type_counts[second])
            if self._type_pair_counts[type_pair] <= MIN_SHARED_MENTION_RATE * rarer_count:
                return False
        return True

    def generate_groups(self) -> Iterator[list[Mention]]:
        """Yield the mentions of each entity. Of entities with one name, the commonest is first."""
        for name, mentions in self._mentions_by_name.items():
            type_groups = self._group_types(name, mentions)
            if len(type_groups) < 2:
                yield mentions
                continue
            groups: dict[int | None, list[Mention]] = defaultdict(list)
            for mention in mentions:
                role_types = self._types_by_role[mention.predicate, mention.role]
                possible_types = {mention.type} if mention.type else role_types
                indices = (
                    index for index, types in enumerate(type_groups) if types & possible_types
                )
                groups[next(indices, None)].append(mention)  # None: the entity is undecidable
            yield from sorted(groups.values(), key=len, reverse=True)

    def _group_types(self, name: str, mentions: list[Mention]) -> list[set[str]]:
        """Partition the types of one name, with the most frequent type's group first."""
        types = collect_types(mentions)
        if len(types) < 2:
            return [types]
        # Types that share a span of this name are never separated.
        linked_types = {type_name: {type_name} for type_name in types}
        for first, second in self._type_pairs_by_name.get(name, ()):
            union = linked_types[first] | linked_types[second]
            linked_types.update(dict.fromkeys(union, union))
        type_groups: list[set[str]] = []
        type_counts = Counter(mention.type for mention in mentions if mention.type)
        for type_name, _ in type_counts.most_common():
            if any(type_name in group for group in type_groups):
                continue
            for group in type_groups:
                if self.are_compatible(group, linked_types[type_name]):
                    group.update(linked_types[type_name])
                    break
            else:
                type_groups.append(set(linked_types[type_name]))
        return type_groups
