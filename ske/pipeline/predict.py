"""The prediction stage: each member's candidates for the dev and test texts."""

import shutil
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from ske.data.records import Sentence
from ske.errors import SkeError
from ske.formats.reader import SENTENCE_DECODER
from ske.pipeline.resuming import write_resumably
from ske.progress import logger, track_progress
from ske.storage.atomic import open_atomic_file
from ske.storage.hashing import (
    compute_digest,
    delete_with_checksum,
    has_checksum,
    is_intact,
    write_checksum,
)
from ske.storage.manifests import TextSet
from ske.workspace.run_directory import Run

if TYPE_CHECKING:  # imported on use, so that a run with stored candidates starts fast
    from ske.inference.ensemble import Ensemble


def has_candidates(run: Run, text_set: TextSet, members: list[Path]) -> bool:
    return all(run.get_candidates_path(text_set, member).exists() for member in members)


def read_candidates(run: Run, text_set: TextSet, members: list[Path]) -> list[list[Sentence]]:
    """Return each member's stored candidates. Those of a damaged file are predicted in memory."""
    if not has_candidates(run, text_set, members):
        raise SkeError(
            f"{run.directory} has not predicted {text_set.name} yet: finish it with `ske run`"
        )
    candidates = []
    for member in members:
        if _has_valid_candidates(run, text_set, member):
            content = run.get_candidates_path(text_set, member).read_bytes()
            candidates.append(SENTENCE_DECODER.decode_lines(content))
        else:
            texts = run.read_texts(text_set)
            candidates.append(list(_predict_sentences([member], text_set.name, None, texts)))
    return candidates


def predict_all_sets(run: Run, scheduler: str | None) -> None:
    for text_set in run.manifest.sets:
        predict_set(run, text_set, run.list_members(), scheduler)


def predict_set(run: Run, text_set: TextSet, members: list[Path], scheduler: str | None) -> None:
    """Write the candidate files of `members` that are missing or damaged."""
    pending_members = []
    for member in members:
        path = run.get_candidates_path(text_set, member)
        if not _has_valid_candidates(run, text_set, member):
            pending_members.append(member)
        elif not has_checksum(path):  # format 1
            write_checksum(path)
    if pending_members:
        _write_candidates(run, text_set, pending_members, scheduler)


def _has_valid_candidates(run: Run, text_set: TextSet, member: Path) -> bool:
    path = run.get_candidates_path(text_set, member)
    if not path.exists():
        return False
    if has_checksum(path):
        is_valid = is_intact(path)
    else:  # format 1
        is_valid = _has_line_per_text(path, run.read_texts(text_set))
    if not is_valid:
        if not member.is_dir() and run.is_blend:
            raise SkeError(f"{path} is damaged; restore it with `ske blend`")
        logger.warning(f"{path} is damaged; predicting it again")
    return is_valid


def _has_line_per_text(path: Path, sentences: list[Sentence]) -> bool:
    try:
        stored = SENTENCE_DECODER.decode_lines(path.read_bytes())
    except msgspec.DecodeError, UnicodeDecodeError:
        return False
    return [sentence.text for sentence in stored] == [sentence.text for sentence in sentences]


def _write_candidates(
    run: Run, text_set: TextSet, members: list[Path], scheduler: str | None
) -> None:
    """Predict into one resumable file with a line per text and member, then split it by member."""
    sentences = run.read_texts(text_set)
    logger.info(f"{text_set.name}: predicting {len(sentences):,} texts")
    paths = [run.get_candidates_path(text_set, member) for member in members]
    directory = paths[0].parent
    combined_path = directory / "shards" / f"{compute_digest([path.name for path in paths])}.json"
    if not is_intact(combined_path):
        predict = partial(_predict_sentences, members, text_set.name, scheduler)
        write_resumably(
            predict, iter(sentences), combined_path, "candidates", lines_per_text=len(members)
        )
        write_checksum(combined_path)

    for index, path in enumerate(paths):
        with combined_path.open("rb") as lines, open_atomic_file(path) as file:
            file.writelines(islice(lines, index, None, len(paths)))
        write_checksum(path)
        member_number = path.name.split("-")[0]
        for stale_path in set(directory.glob(f"{member_number}-*.json")) - {path}:
            delete_with_checksum(stale_path)
    shutil.rmtree(combined_path.parent, ignore_errors=True)


def _predict_sentences(
    members: list[Path], label: str, scheduler: str | None, sentences: Iterable[Sentence]
) -> Iterator[Sentence]:
    """For each of `sentences`, yield each member's candidates."""
    from ske.inference.extractor import split_into_chunks
    from ske.pipeline.workers import run_jobs

    directories = tuple(member.resolve() for member in members)
    jobs = [partial(_predict_chunk, directories, chunk) for chunk in split_into_chunks(sentences)]
    results = run_jobs(jobs, workers=1, scheduler=scheduler)  # an ensemble uses every core itself
    for predictions in track_progress(results, label, len(jobs)):
        yield from predictions


@lru_cache(maxsize=1)
def _load_ensemble(members: tuple[Path, ...]) -> Ensemble:
    """Cached, so that a worker loads the members once. Their names are hashes of their inputs."""
    from ske.inference.ensemble import Ensemble

    return Ensemble(members)


def _predict_chunk(members: tuple[Path, ...], sentences: list[Sentence]) -> list[Sentence]:
    predictions = []
    candidates_by_text = _load_ensemble(members).predict_candidates(sentences)
    for sentence, candidates in zip(sentences, candidates_by_text, strict=True):
        predictions += [Sentence(sentence.text, triples) for triples in candidates]
    return predictions
