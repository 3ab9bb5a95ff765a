"""Merges the nodes of a graph that an alias table or a predicate declares to be one entity."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import product
from pathlib import Path

from ske.errors import SkeError
from ske.formats.delimited import read_delimited_rows
from ske.formats.node_identity import Mention, MentionIndex, collect_types, normalize_name
from ske.progress import logger
from ske.storage.sources import open_file

ACRONYM = re.compile(r"[A-Z][A-Z0-9-]+")

AliasTable = list[tuple[str, str]]
"""Pairs of a canonical name and one of its aliases."""

AliasLink = tuple[int, int]
"""The indices of the canonical name's mention group and of the alias's."""


def read_alias_table(path: Path) -> AliasTable:
    """Read rows of a canonical name and its aliases. Unlike the scorer's table, this keeps case."""
    table = []
    for source in open_file(path):
        lines = list(source.read_lines())
        has_tabs = any("\t" in line for _, line in lines)
        delimiter = "," if source.suffix == ".csv" and not has_tabs else "\t"
        rows = read_delimited_rows(source.name, iter(lines), delimiter) if lines else iter(())
        for line_number, row in rows:
            names = [cell.strip() for cell in row if cell.strip()]
            if len(names) == 1 and len(row) == 1:
                raise SkeError(
                    f"{source.name}:{line_number}: expected a name and its aliases, "
                    f"separated by {delimiter!r}, got {names[0]!r}"
                )
            table += [(names[0], alias) for alias in names[1:]]
    if not table:
        raise SkeError(f"{path}: no row has a name and an alias")
    return table


def link_table_rows(
    table: AliasTable, groups: list[list[Mention]], mention_index: MentionIndex
) -> list[AliasLink]:
    """Link one group of each name, preferring compatible types, then the commonest entities.

    A name that the corpus lacks is appended to `groups`, since it may be canonical.
    """
    spelling_by_name = {normalize_name(spelling): spelling for row in table for spelling in row}
    types_by_name: dict[str, dict[int, set[str]]] = defaultdict(dict)  # by group index
    for index, group in enumerate(groups):
        if (name := normalize_name(group[0].spelling)) in spelling_by_name:
            types_by_name[name][index] = collect_types(group)
    for name, spelling in spelling_by_name.items():
        if name not in types_by_name:
            types_by_name[name][len(groups)] = set()
            groups.append([Mention(spelling)])

    links = []
    for row in table:
        canonical_types, alias_types = (types_by_name[normalize_name(name)] for name in row)
        candidates = list(product(canonical_types, alias_types))
        compatible_links = (
            (canonical, alias)
            for canonical, alias in candidates
            if mention_index.are_compatible(canonical_types[canonical], alias_types[alias])
        )
        links.append(next(compatible_links, candidates[0]))
    return links


def link_mentions(
    mention_pairs: Iterable[tuple[Mention, Mention]], groups: list[list[Mention]]
) -> list[AliasLink]:
    """Link the groups of each subject and object. The alias is the object, or else an acronym."""
    for index, group in enumerate(groups):
        for mention in group:
            mention.node_index = index
    links = []
    for canonical, alias in mention_pairs:
        if ACRONYM.fullmatch(normalize_name(canonical.spelling)):
            canonical, alias = alias, canonical
        links.append((canonical.node_index, alias.node_index))
    return links


def merge_groups(
    groups: list[list[Mention]], links: Iterable[AliasLink]
) -> list[list[list[Mention]]]:
    """Partition `groups` into connected components, each with its canonical group first.

    An abbreviation of several unconnected names, such as 山大, is merged with none of them.
    """
    parents = list(range(len(groups)))

    def find_root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    canonicals_by_alias: dict[int, set[int]] = defaultdict(set)
    for canonical, alias in links:
        if canonical != alias:
            canonicals_by_alias[alias].add(canonical)
    abbreviations = []
    for alias, canonicals in canonicals_by_alias.items():
        length = len(groups[alias][0].spelling)
        if len(canonicals) > 1 and all(len(groups[i][0].spelling) > length for i in canonicals):
            abbreviations.append(alias)
            continue
        for canonical in canonicals:
            parents[find_root(alias)] = find_root(canonical)
    ambiguous_names = []
    for alias in abbreviations:
        roots = set(map(find_root, canonicals_by_alias[alias])) - {find_root(alias)}
        if len(roots) == 1:
            parents[find_root(alias)] = roots.pop()
        elif roots:
            ambiguous_names.append(groups[alias][0].spelling)
    if ambiguous_names:
        logger.warning(
            f"aliases that abbreviate several names are not merged ({len(ambiguous_names):,}): "
            + ", ".join(ambiguous_names[:5])
        )

    components: dict[int, list[int]] = defaultdict(list)
    for index in range(len(groups)):
        components[find_root(index)].append(index)
    for indices in components.values():
        indices.sort(key=lambda index: (index in canonicals_by_alias, -len(groups[index])))
    return [[groups[index] for index in indices] for indices in components.values()]
