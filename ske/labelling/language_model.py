"""Labelling with language models: concurrent requests, and a vote over each text's replies."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from ske.config import Vote
from ske.data.records import Sentence
from ske.errors import SkeError
from ske.labelling.client import ChatClient, Failure
from ske.labelling.prompt import Prompt, Reply
from ske.progress import logger, track_progress
from ske.voting import Tally

MAX_CONSECUTIVE_ERRORS = 8  # then the server is taken to be down
BUFFERED_TEXT_COUNT = 1000  # texts that may finish ahead of a slow one


def label_with_models(
    texts: Sequence[Sentence],
    client: ChatClient,
    prompt: Prompt,
    models: Sequence[str],
    *,
    samples: int,
    concurrency: int,
) -> Iterator[Sentence]:
    """Yield, in order, the texts for which a majority of the replies agree on a result."""

    def fetch_replies(sentence: Sentence) -> list[Reply] | Failure:
        replies = []
        for model in models:
            request = prompt.build_request(model, sentence.text)
            for sample_index in range(samples):
                reply = client.fetch_reply(request, sample_index)
                if isinstance(reply, Failure):
                    return reply
                replies.append(reply)
        return replies

    drop_counts: Counter[str] = Counter()
    failure_counts: Counter[str] = Counter()
    details: dict[str, str] = {}
    error_count = 0
    executor = ThreadPoolExecutor(concurrency)
    try:
        results = executor.map(fetch_replies, texts, buffersize=BUFFERED_TEXT_COUNT)
        for sentence, result in zip(
            texts, track_progress(results, "texts", len(texts)), strict=True
        ):
            if not isinstance(result, Failure):
                error_count = 0
                if labelled := _vote_on_replies(sentence.text, result, prompt, drop_counts):
                    yield labelled.copy_provenance(sentence)
                else:
                    failure_counts["only invalid or disputed triples"] += 1
                continue
            failure_counts[result.cause] += 1
            details[result.cause] = result.detail
            error_count = error_count + 1 if result.is_transient else 0
            if error_count == MAX_CONSECUTIVE_ERRORS:
                raise SkeError(
                    f"{error_count} texts in a row failed, the last with {result.cause}: "
                    f"{result.detail}; repeat the command to resume"
                )
    finally:
        executor.shutdown(cancel_futures=True)  # running requests finish, and are cached
    for cause, count in drop_counts.items():
        logger.info(f"{count:,} triples are dropped for {cause}")
    for cause, count in failure_counts.items():
        detail = f": {details[cause]}" if details.get(cause) else ""
        logger.warning(f"{count:,} texts are unlabelled after {cause}{detail}")
    if details:
        logger.warning("repeat the command to retry only the failed requests")


def _vote_on_replies(
    text: str, replies: list[Reply], prompt: Prompt, drop_counts: Counter[str]
) -> Sentence | None:
    """A text has no triples only if a majority says so, not because its triples were dropped."""
    majority = len(replies) // 2 + 1
    tally = Tally(Vote(majority, len(replies)))
    for reply in replies:
        tally.add_member(prompt.validate_reply(reply, text, drop_counts))
    sentence = tally.build_sentence(text)
    empty_count = sum(not reply.triples for reply in replies)
    return sentence if sentence.triples or empty_count >= majority else None
