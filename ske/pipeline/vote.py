"""The vote stage: the members' candidates, combined and cached in the run."""

from ske.config import Vote
from ske.data.records import Sentence
from ske.formats.predictions import write_sentences
from ske.pipeline.predict import read_candidates
from ske.progress import logger
from ske.storage.hashing import delete_with_checksum, is_intact, write_checksum
from ske.storage.manifests import TextSet
from ske.voting import combine_voters, decode_voted_sentences
from ske.workspace.run_directory import Run


def load_or_compute_votes(
    run: Run, text_set: TextSet, vote: Vote, candidates: list[list[Sentence]] | None = None
) -> list[Sentence]:
    """Return the stored votes, or compute them from `candidates`, by default the stored ones."""
    path = run.get_votes_path(text_set, vote)
    if is_intact(path):
        return decode_voted_sentences(path.read_bytes())
    candidates = candidates or read_candidates(run, text_set, run.get_voting_members(vote))
    return combine_voters(candidates, vote, keep_rejected=True)


def store_votes(run: Run, text_set: TextSet, vote: Vote, voted: list[Sentence]) -> None:
    """Replace the stored votes of `text_set` with `voted`, unless they are up to date."""
    path = run.get_votes_path(text_set, vote)
    if is_intact(path):
        return
    logger.info(f"{text_set.name}: voted {vote}")
    for stale_path in path.parent.glob("*.json"):
        delete_with_checksum(stale_path)
    write_sentences(voted, path)
    write_checksum(path)
