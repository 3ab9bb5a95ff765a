"""`ske label`: a training file from unlabelled texts."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from pathlib import Path

from ske.data.records import Sentence
from ske.data.schema import build_schema, remove_subject_links
from ske.errors import SkeError, require_extra
from ske.formats.file_names import get_split
from ske.formats.lookups import read_schema
from ske.formats.predictions import write_sentences
from ske.formats.reader import read_sentences
from ske.formats.triple_tables import read_triple_table
from ske.labelling.known_triples import KnownTriples, label_with_triples
from ske.labelling.prompt import Prompt
from ske.labelling.reply_cache import ReplyCache
from ske.progress import log_progress, logger
from ske.rules.loader import choose_rules
from ske.storage.atomic import is_regular_file
from ske.workspace.outputs import check_output

MAX_EXAMPLE_COUNT = 50  # every request repeats them
MAX_SAMPLES, MAX_CONCURRENCY = 20, 256


def label(
    texts: Path | str,
    output: Path | str,
    *,
    triples: Path | str | None = None,
    llm: str | None = None,
    model: str | Collection[str] = (),
    schema: Path | str | None = None,
    examples: Path | str | None = None,
    samples: int = 1,
    concurrency: int = 4,
) -> Path:
    """Label the texts of the file `texts` from the table `triples`, or with the server at `llm`.

    `output` gets each distinct text that could be labelled. The others are omitted, since a
    line without triples would be a negative example.
    """
    output = Path(output)
    check_output(output, [Path(path) for path in (texts, triples, schema, examples) if path])
    _check_existing_labels(output)
    models = [model] if isinstance(model, str) else list(dict.fromkeys(model))
    sentences = _read_distinct_texts(texts)
    if triples and not (llm or models or schema or examples or samples != 1):
        labeller = f"triples: {Path(triples).name}"
        rules = choose_rules(None, model=None)
        known_triples = KnownTriples(read_triple_table(Path(triples)))
        labelled = label_with_triples(log_progress(sentences, "texts", None), known_triples, rules)
    elif llm and models and schema and not triples:
        labeller = f"llm: {', '.join(models)}"
        prompt = _build_prompt(Path(schema), examples)
        cache_directory = output.parent if is_regular_file(output) else Path()
        labelled = _label_with_server(
            sentences, llm, prompt, models, cache_directory, samples, concurrency
        )
    else:
        raise SkeError(
            "give either --triples FILE alone, or --llm URL with --model NAME and --schema FILE"
        )
    write_sentences(_mark_sentences(labelled, labeller, texts), output)
    return output


def _check_existing_labels(output: Path) -> None:
    if not get_split(output) or not output.is_file():
        return
    for sentence in read_sentences(output, plain_text=True, provenance=False):
        if sentence.triples and not sentence.machine_labelled_by:
            raise SkeError(f"{output} has labels that `ske label` did not write; use another name")


def _read_distinct_texts(path: Path | str) -> Iterator[Sentence]:
    seen_texts = set()
    for sentence in read_sentences(path, plain_text=True):
        if sentence.text.strip() and sentence.text not in seen_texts:
            seen_texts.add(sentence.text)
            yield sentence
    logger.info(f"{path}: {len(seen_texts):,} distinct texts")


def _build_prompt(schema_path: Path, examples_path: Path | str | None) -> Prompt:
    schema = remove_subject_links(build_schema([], read_schema(schema_path)))
    if not examples_path:
        return Prompt(schema)
    predicates = {relation.predicate for relation in read_schema(schema_path)}
    examples = list(
        read_sentences(examples_path, plain_text=False, predicates=predicates, reviewed_only=True)
    )
    if not 1 <= len(examples) <= MAX_EXAMPLE_COUNT:
        raise SkeError(
            f"{examples_path}: --examples must have between 1 and {MAX_EXAMPLE_COUNT} labelled "
            f"texts, got {len(examples):,}"
        )
    return Prompt(schema, examples)


def _label_with_server(
    sentences: Iterable[Sentence],
    url: str,
    prompt: Prompt,
    models: list[str],
    cache_directory: Path,
    samples: int,
    concurrency: int,
) -> Iterator[Sentence]:
    limits = ("samples", samples, MAX_SAMPLES), ("concurrency", concurrency, MAX_CONCURRENCY)
    for name, value, limit in limits:
        if not 1 <= value <= limit:
            raise SkeError(f"--{name} must be between 1 and {limit}, got {value}")
    with require_extra("llm"):
        from ske.labelling.client import ChatClient
        from ske.labelling.language_model import label_with_models

    texts = list(sentences)  # an unreadable row is reported before any request is paid for
    with closing(ReplyCache(cache_directory)) as cache, closing(ChatClient(url, cache)) as client:
        yield from label_with_models(
            texts, client, prompt, models, samples=samples, concurrency=concurrency
        )


def _mark_sentences(
    sentences: Iterable[Sentence], labeller: str, texts_path: Path | str
) -> Iterator[Sentence]:
    """Raise SkeError if there are none, so that an earlier output is kept."""
    text_count = triple_count = 0
    for sentence in sentences:
        sentence.machine_labelled_by = labeller
        text_count += 1
        triple_count += len(sentence.triples)
        yield sentence
    if not text_count:
        raise SkeError(f"no text of {texts_path} could be labelled ({labeller})")
    logger.info(
        f"labelled {text_count:,} texts with {triple_count:,} triples; any others are omitted"
    )
