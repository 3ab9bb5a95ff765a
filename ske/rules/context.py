"""The inputs of a rule other than the triples: the text, rejected triples and training facts."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

import ahocorasick_rs

from ske.data.records import Fact, Span, Triple
from ske.data.schema import Relation
from ske.rules.scope import MaskedText
from ske.storage.manifests import FactsManifest
from ske.text.alignment import MentionFinder
from ske.text.segmentation import expand_to_sentences, find_sentence_spans

CONTEXT_LENGTH = 100  # characters on each side of a triple that `when` searches
MAX_SCANNED_LENGTH = 1000  # up to this, a search for each entity is faster than an automaton


class TrainingFacts:
    """A model's schema and training triples, read on first use."""

    def __init__(self, read_manifest: Callable[[], FactsManifest] = FactsManifest) -> None:
        self._read_manifest = read_manifest  # not wrapped in a cache, which cannot be pickled

    def read_manifest(self) -> FactsManifest:
        return self._manifest

    @cached_property
    def _manifest(self) -> FactsManifest:
        return self._read_manifest()

    def get_relation(self, predicate: str) -> Relation | None:
        """Return None if the schema lacks `predicate`. Without a schema, any predicate is valid."""
        return self.relations.get(predicate) if self.relations else Relation(predicate)

    @cached_property
    def relations(self) -> dict[str, Relation]:
        return {relation.predicate: relation for relation in self.read_manifest().schema}

    @cached_property
    def _facts_by_subject(self) -> dict[str, list[Fact]]:
        facts_by_subject = defaultdict(list)
        for fact in self.read_manifest().facts:
            if subject := fact[0]:
                facts_by_subject[subject].append(fact)
        return facts_by_subject

    @cached_property
    def _subject_matcher(self) -> ahocorasick_rs.AhoCorasick:
        implementation = ahocorasick_rs.Implementation.ContiguousNFA  # the fastest to build
        return ahocorasick_rs.AhoCorasick(self._facts_by_subject, implementation=implementation)

    def find_facts(self, text: str) -> set[Fact]:
        """Return the facts whose subject and object both occur in `text`."""
        text = text.lower()
        facts: set[Fact] = set()
        for subject in set(self._subject_matcher.find_matches_as_strings(text, overlapping=True)):
            facts.update(fact for fact in self._facts_by_subject[subject] if fact[2] in text)
        return facts


class RuleContext(MentionFinder):
    """One text. `rejected_triples` is None except in the first pass after a vote."""

    def __init__(
        self, text: str, rejected_triples: list[Triple] | None, training_facts: TrainingFacts
    ) -> None:
        super().__init__(text)
        self.rejected_triples, self.training_facts = rejected_triples, training_facts
        self._masked_texts: dict[frozenset[str], MaskedText] = {}

    def mask_entities(self, entities: frozenset[str]) -> MaskedText:
        """Return the text with every mention of `entities` masked. Rules and passes share it."""
        if entities not in self._masked_texts:
            if len(self.text) > MAX_SCANNED_LENGTH:
                self.index_entities(entities)
            spans = [span for entity in entities for span in self.find_mentions(entity)]
            self._masked_texts = {entities: MaskedText(self.text, spans)}
        return self._masked_texts[entities]

    def get_surrounding_text(self, triple: Triple) -> str:
        """Return the sentences of `triple`, clipped to `CONTEXT_LENGTH` around its entities."""
        if not self._sentence_spans or not (pair := self.find_pair(triple)):
            return self.text
        sentence_start, sentence_end = expand_to_sentences(self._sentence_spans, pair)
        offsets = pair[0] + pair[1]
        start = max(min(offsets) - CONTEXT_LENGTH, sentence_start)
        end = min(max(offsets) + CONTEXT_LENGTH, sentence_end)
        return self.text[start:end]

    @cached_property
    def _sentence_spans(self) -> list[Span]:
        return find_sentence_spans(self.text)
