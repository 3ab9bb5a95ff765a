"""The sources of a blend: each is checked against the data, then copied into the blend."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from ske.data.records import Sentence, Triple
from ske.data.schema import has_subject_links
from ske.data.slots import flatten_slots
from ske.errors import QUOTED_CHARACTERS, SkeError, quote_start
from ske.formats.predictions import write_sentences
from ske.formats.reader import read_sentences
from ske.progress import logger
from ske.storage.atomic import create_atomic_path
from ske.storage.hashing import (
    compute_checksum,
    compute_digest,
    get_sidecar_path,
    has_checksum,
    write_checksum,
)
from ske.storage.manifests import (
    MEMBER_FILE,
    MemberManifest,
    TextSet,
    read_manifest,
    write_manifest,
)
from ske.storage.model_directories import format_encoder_path, hash_model_directory, link_directory
from ske.workspace.dataset import ARCHIVE_SUFFIXES, Dataset, get_file_stem
from ske.workspace.run_directory import Run


@dataclass(frozen=True)
class PredictionSource:
    """Another tool's predictions, which become one member without a model."""

    sentences_by_set: dict[str, list[Sentence]]

    def list_member_keys(self) -> list[str]:
        return [compute_digest(self.sentences_by_set)]

    def copy_members(self, blend: Run, members: Sequence[Path]) -> None:
        for text_set in blend.manifest.sets:
            path = blend.get_candidates_path(text_set, members[0])
            write_sentences(self.sentences_by_set[text_set.name], path)
            write_checksum(path)


@dataclass(frozen=True)
class RunSource:
    run: Run
    # The sets with the data's texts in its order, by the data's name.
    reusable_sets: dict[str, TextSet]

    def list_members(self) -> list[Path]:
        return self.run.get_voting_members(self.run.manifest.recipe.vote)

    def list_member_keys(self) -> list[str]:
        return [hash_model_directory(member) for member in self.list_members()]

    def copy_members(self, blend: Run, members: Sequence[Path]) -> None:
        encoder_keys: dict[Path, str] = {}
        for original, member in zip(self.list_members(), members, strict=True):
            if original.is_dir():  # a blend's member may be only predictions
                _copy_member(original, member, encoder_keys)
            for text_set in blend.manifest.sets:
                if source_set := self.reusable_sets.get(text_set.name):
                    path = self.run.get_candidates_path(source_set, original)
                    _copy_candidates(path, blend.get_candidates_path(text_set, member))


def read_prediction_source(directory: Path, dataset: Dataset) -> PredictionSource:
    if not directory.is_dir():
        raise SkeError(f"{directory} is neither a run nor a directory of predictions")
    predicates = {relation.predicate for relation in dataset.schema}
    with_links = has_subject_links(dataset.schema)
    sentences_by_set = {}
    for name, expected in (dataset.dev | dataset.tests).items():
        path = _find_prediction_file(directory, name)
        predicted = {sentence.text: sentence.triples for sentence in read_sentences(path)}
        _check_texts(path, predicted, name, expected)
        sentences = [
            Sentence(item.text, _convert_triples(path, item.text, predicted[item.text], with_links))
            for item in expected
        ]
        _drop_unknown_predicates(path, sentences, predicates)
        sentences_by_set[name] = sentences
    return PredictionSource(sentences_by_set)


def _find_prediction_file(directory: Path, name: str) -> Path:
    paths = [path for path in sorted(directory.iterdir()) if get_file_stem(path) == name]
    paths = [path for path in paths if path.suffix.lower() not in ARCHIVE_SUFFIXES] or paths
    if not paths:
        raise SkeError(
            f"{directory} is not a trained run, and has no predictions for the data's {name}; "
            f"add a file such as {name}.json"
        )
    if len({compute_checksum(path) if path.is_file() else path for path in paths}) > 1:
        names = ", ".join(path.name for path in paths)
        raise SkeError(f"{directory} has several files for {name} ({names}); keep one")
    return paths[0]


def _convert_triples(
    path: Path, text: str, triples: list[Triple], with_links: bool
) -> list[Triple]:
    """Return flat candidates. Slots take their triple's scores."""
    candidates = []
    for triple in triples:
        probability = triple.confidence if triple.probability is None else triple.probability
        log_likelihood = triple.log_likelihood
        if not (0 <= (probability or 0) <= 1 and (log_likelihood or 0) <= 0):
            raise SkeError(
                f"{path}: probability must be from 0 to 1 and log_likelihood at most 0, got "
                f"{probability} and {log_likelihood} for {triple} in {quote_start(text)}"
            )
        for flat_triple in flatten_slots([triple], with_links=with_links):
            candidates.append(
                replace(flat_triple, probability=probability, log_likelihood=log_likelihood)
            )
    return candidates


def _drop_unknown_predicates(path: Path, sentences: list[Sentence], predicates: set[str]) -> None:
    """A submission with a predicate outside the schema is rejected."""
    unknown_triples = []
    for sentence in sentences:
        unknown_triples += [item for item in sentence.triples if item.predicate not in predicates]
        sentence.triples = [item for item in sentence.triples if item.predicate in predicates]
    if unknown_triples:
        logger.warning(
            f"{path}: {len(unknown_triples):,} triples have a predicate outside the schema, and "
            f"are skipped, such as {unknown_triples[0]}"
        )


def check_run_source(run: Run, dataset: Dataset) -> RunSource:
    """Raise SkeError if `run` trained on the data's dev texts, or predicted other texts."""
    [dev_name] = dataset.dev
    trained_texts = (sentence.text for sentence in read_sentences(run.training_labels_path))
    if text := dataset.find_leaked_dev_text(trained_texts):
        raise SkeError(
            f"{run.directory} was trained on the blend's dev texts, such as "
            f"{quote_start(text)}; train every source with the same dev "
            "file, and without data.train_on_dev"
        )
    sets_by_name = {item.name if item.is_test else dev_name: item for item in run.manifest.sets}
    reusable_sets = {}
    for name, expected in (dataset.dev | dataset.tests).items():
        if text_set := sets_by_name.get(name):
            texts = [sentence.text for sentence in run.read_texts(text_set)]
            _check_texts(run.get_texts_path(text_set), texts, name, expected)
            if texts == [sentence.text for sentence in expected]:
                reusable_sets[name] = text_set
    if reusable_sets.keys() != (dataset.dev | dataset.tests).keys():
        run.check_extractable()
    return RunSource(run, reusable_sets)


def _check_texts(path: Path, texts: Iterable[str], name: str, expected: list[Sentence]) -> None:
    source_texts = dict.fromkeys(texts)
    expected_texts = {sentence.text for sentence in expected}
    missing = [
        (number, s.text) for number, s in enumerate(expected, 1) if s.text not in source_texts
    ]
    extra = [text for text in source_texts if text not in expected_texts]
    # Quoting starts near the first differing character, which may be far into a long text.
    pairs = zip(missing[0][1], extra[0], strict=False) if missing and extra else ()
    prefix_length = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
    start = max(prefix_length - QUOTED_CHARACTERS // 2, 0)
    quoted = slice(start, start + QUOTED_CHARACTERS)
    differences = [f"lacks text {number:,}, {text[quoted]!r}" for number, text in missing[:1]]
    differences += [f"has the unknown text {text[quoted]!r}" for text in extra[:1]]
    if differences:
        raise SkeError(
            f"{path} does not match the data's {name}: it {', and '.join(differences)}; "
            "check --data, and give every text unchanged"
        )


def _copy_member(original: Path, member: Path, encoder_keys: dict[Path, str]) -> None:
    manifest = read_manifest(original / MEMBER_FILE, MemberManifest)
    encoder = (original / manifest.encoder).resolve()
    link_directory(original, member)
    if encoder != original.resolve():
        if encoder not in encoder_keys:
            encoder_keys[encoder] = hash_model_directory(encoder)
        name = f"{encoder.name.split('-')[0]}-{encoder_keys[encoder]}"
        relative_path = format_encoder_path(Path("encoders", name))
        link_directory(encoder, (member / relative_path).resolve())
        write_manifest(member / MEMBER_FILE, replace(manifest, encoder=relative_path))


def _copy_candidates(source: Path, target: Path) -> None:
    """Copy a file with its checksum, so that damage is detected. A missing one is predicted."""
    pairs = [(source, target)] * source.exists()
    pairs += [(get_sidecar_path(source), get_sidecar_path(target))] * has_checksum(source)
    for source_path, target_path in pairs:
        with create_atomic_path(target_path) as temporary_path:
            shutil.copyfile(source_path, temporary_path)
