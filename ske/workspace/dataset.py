"""A data directory: training labels, the dev and test files, and the schema."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from zipfile import is_zipfile

from msgspec.structs import replace

from ske import resources
from ske.data.records import Sentence
from ske.data.schema import (
    Schema,
    adopt_label_predicates,
    build_schema,
    build_schema_key,
    remove_subject_links,
    strip_type_suffix,
)
from ske.data.slots import flatten_slots
from ske.errors import SkeError, quote_start
from ske.formats.file_names import get_split, get_trailing_split, is_auxiliary_file
from ske.formats.lookups import read_schema
from ske.formats.object_shape import ObjectShape
from ske.formats.reader import read_sentences
from ske.progress import logger
from ske.storage.hashing import compute_digest
from ske.storage.sources import is_ignored_file, open_sources
from ske.workspace.reviews import REVIEW_FILE_NAME, ReviewChanges, apply_reviews, sort_review_files

DEFAULT_DATA_DIRECTORY = Path("data")
ARCHIVE_SUFFIXES = (".zip", ".gz")
DEV_DIVISOR, MAX_DEV_SIZE = 10, 2000
MIN_LABEL_COUNT = 10


@dataclass(frozen=True)
class Dataset:
    directory: Path
    schema: Schema
    train: list[Sentence]
    dev: dict[str, list[Sentence]]  # by the stem of the file's name; at most one
    tests: dict[str, list[Sentence]]
    folds: int = 0  # if nonzero, each member holds out one of `split_folds()`
    schema_key: Schema = ()  # hashed instead of `schema`, if set
    has_dictionary_objects: bool = False
    jsonl_tests: frozenset[str] = frozenset()  # the keys of `tests` whose files are .jsonl
    review_changes: ReviewChanges = field(default_factory=dict)
    reviewed_texts: frozenset[str] = frozenset()

    @property
    def name(self) -> str:
        is_sample = self.directory == resources.SAMPLE_DIRECTORY
        return "the bundled sample" if is_sample else str(self.directory)

    def split_folds(self) -> list[list[Sentence]]:
        count = self.folds or 1
        return [self.train[fold::count] for fold in range(count)]

    def find_leaked_dev_text(self, trained_texts: Iterable[str]) -> str | None:
        """Return a dev text among another run's `trained_texts`, unless `train` has it too."""
        held_out = {sentence.text for sentences in self.dev.values() for sentence in sentences}
        held_out -= {sentence.text for sentence in self.train}
        return next((text for text in trained_texts if text in held_out), None)

    def list_unlabelled_texts(self) -> list[Sentence]:
        """Return the dev and test texts without their labels."""
        unlabelled = []
        for sentences in (self.dev | self.tests).values():
            unlabelled += [Sentence(sentence.text, words=sentence.words) for sentence in sentences]
        return unlabelled


def choose_data_directory(directory: Path | None) -> Path:
    """Return `directory`, else `./data` if it has data files, else the sample."""
    return directory or (
        DEFAULT_DATA_DIRECTORY
        if DEFAULT_DATA_DIRECTORY.is_dir() and _list_data_files(DEFAULT_DATA_DIRECTORY)
        else resources.SAMPLE_DIRECTORY
    )


def has_labels(directory: Path) -> bool:
    return directory.is_dir() and "train" in _assign_splits(_list_data_files(directory)).values()


def _assign_splits(paths: list[Path]) -> dict[Path, str | None]:
    """Classify by the first word of each name, or else by the last.

    Beside train.json, a file such as old_train.json is not training data; likewise for dev.
    """
    taken_splits = {get_split(path) for path in paths} - {"test"}
    split_by_path = {}
    for path in paths:
        trailing_split = get_trailing_split(path)
        fallback = None if trailing_split in taken_splits else trailing_split
        split_by_path[path] = get_split(path) or fallback
        if REVIEW_FILE_NAME.match(path.name):
            split_by_path[path] = "reviewed"
    return split_by_path


def load_dataset(
    directory: Path,
    *,
    seed: int = 1,
    train_on_dev: bool = False,
    split: bool = True,
    words: bool = False,
    previous_dev_texts: Iterable[str] = (),
    trained_texts: Iterable[str] = (),
) -> Dataset:
    if not directory.is_dir():
        raise SkeError(f"{directory}: no such data directory; check --data")
    files = _list_data_files(directory)
    schema_file = _get_single_file(
        [path for path in files if "schema" in path.name.lower()], "schema"
    )
    split_by_path = _assign_splits([path for path in files if path != schema_file])

    def find_files(split_name: str | None) -> list[Path]:
        return [path for path, path_split in split_by_path.items() if path_split == split_name]

    declared_schema = read_schema(schema_file) if schema_file else []
    declared_predicates = {relation.predicate for relation in declared_schema}
    predicates = declared_predicates.union(map(strip_type_suffix, declared_schema)) or None
    object_shape = ObjectShape()

    def read_labels(paths: list[Path]) -> list[Sentence]:
        sentences: list[Sentence] = []
        for path in paths:
            sentences += read_sentences(
                path, plain_text=False, predicates=predicates, words=words, reviewed_only=True
            )
        return _merge_duplicate_texts(object_shape.observe_input(sentences))

    train_files, review_files = find_files("train"), sort_review_files(find_files("reviewed"))
    if not train_files and not review_files:
        raise SkeError(
            f"{directory} has no training file: its name must start or end with 'train', as in "
            "train_1.json or CMeIE_train.jsonl. `ske label` generates one from unlabelled texts"
        )
    for path in find_files(None):
        logger.warning(
            f"{path} is not used: it is not named as train, dev, val, test or reviewed data"
        )
    dev_file = _get_single_file(find_files("dev"), "dev")
    train = read_labels(train_files + ([dev_file] if dev_file and train_on_dev else []))
    dev = {}
    if dev_file and not train_on_dev:
        dev[get_file_stem(dev_file)] = read_labels([dev_file])
    tests: dict[str, list[Sentence]] = {}
    for path in find_files("test"):
        if get_file_stem(path) in tests:
            raise SkeError(
                f"{path}: another test file has this stem, and so its submission; rename one"
            )
        test_sentences = read_sentences(
            path,
            plain_text=True,
            provenance=False,
            predicates=predicates,
            words=words,
            reviewed_only=True,
        )
        tests[get_file_stem(path)] = _share_labels(list(test_sentences))

    reviews = {}
    for path in review_files:
        reviews[path.name] = read_labels([path])
        if not reviews[path.name]:
            raise SkeError(
                f"{path} has no reviewed text: enter y or n under review_verdict, or export the "
                "annotations from the labelling tool"
            )
    labelled = list(train)
    for sentences in (*dev.values(), *tests.values()):
        if any(sentence.triples for sentence in sentences):
            labelled += sentences
    new_sentences, reviewed_texts, review_changes = apply_reviews(reviews, labelled)
    # Reviewed texts are selected for their difficulty, so dev is drawn from the others.
    dev_candidates, train = train or new_sentences, train + new_sentences

    if not any(sentence.triples for sentence in train):
        raise SkeError(f"{(train_files + review_files)[0]} has no triples to train on")
    declared_schema = adopt_label_predicates(declared_schema, train)
    schema, schema_key = (
        build_schema(train, declared_schema),
        build_schema_key(train, declared_schema),
    )
    if split and not dev_file and not train_on_dev and len(dev_candidates) >= DEV_DIVISOR:
        dev_texts = _select_dev_texts(
            dev_candidates, seed, set(previous_dev_texts), set(trained_texts)
        )
        dev["dev"] = [sentence for sentence in train if sentence.text in dev_texts]
        train = [sentence for sentence in train if sentence.text not in dev_texts]
        logger.info(
            f"there is no dev file, so {len(dev_texts):,} training texts are held out as dev"
        )

    train_texts = {sentence.text for sentence in train}
    for name, sentences in (dev | tests).items():
        if leaked := [sentence.text for sentence in sentences if sentence.text in train_texts]:
            example = quote_start(leaked[0])
            logger.warning(f"{name}: {len(leaked):,} texts are also in train, such as {example}")
    jsonl_paths = [path for path in find_files("test") if ".jsonl" in map(str.lower, path.suffixes)]
    return Dataset(
        directory,
        schema,
        train,
        dev,
        tests,
        schema_key=schema_key,
        has_dictionary_objects=object_shape.is_dictionary,
        jsonl_tests=frozenset(map(get_file_stem, jsonl_paths)),
        review_changes=review_changes,
        reviewed_texts=reviewed_texts,
    )


def _merge_duplicate_texts(sentences: Iterable[Sentence]) -> list[Sentence]:
    """Return each text once with all its labels; a partial list would train false negatives."""
    merged: dict[str, Sentence] = {}
    for sentence in sentences:
        merged.setdefault(sentence.text, Sentence(sentence.text, words=sentence.words))
        merged[sentence.text].triples += sentence.triples
        if sentence.machine_labelled_by:
            merged[sentence.text].machine_labelled_by = sentence.machine_labelled_by
    return list(merged.values())


def _share_labels(sentences: list[Sentence]) -> list[Sentence]:
    """Give each line the labels of all lines with its text; a submission needs every line."""
    merged_by_text = {merged.text: merged for merged in _merge_duplicate_texts(sentences)}
    return [replace(merged_by_text[sentence.text], words=sentence.words) for sentence in sentences]


def _select_dev_texts(
    sentences: list[Sentence], seed: int, previous_texts: set[str], trained_texts: set[str]
) -> set[str]:
    """Keep `previous_texts`, and select the remainder by hash, with `trained_texts` last."""
    texts = [sentence.text for sentence in sentences]
    texts.sort(key=lambda text: (text not in previous_texts, compute_digest(seed, text)))
    texts.sort(key=trained_texts.__contains__)
    return set(texts[: min(len(texts) // DEV_DIVISOR, MAX_DEV_SIZE)])


def report_rare_predicates(dataset: Dataset) -> None:
    counts = Counter(
        triple.predicate for row in dataset.train for triple in flatten_slots(row.triples)
    )
    predicates = [relation.predicate for relation in remove_subject_links(dataset.schema)]
    predicates.sort(key=counts.__getitem__)
    if rare := [
        f"{name} ({counts[name]})" for name in predicates if counts[name] < MIN_LABEL_COUNT
    ]:
        logger.warning(
            f"these predicates have fewer than {MIN_LABEL_COUNT} training labels, and need more "
            f"to be learned: {', '.join(rare)}"
        )


def get_file_stem(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() in ARCHIVE_SUFFIXES else path.stem


def _list_data_files(directory: Path) -> list[Path]:
    """List the entries of `directory`, except archives whose extracted content is beside them."""
    entries = [path for path in sorted(directory.iterdir()) if not is_ignored_file(Path(path.name))]
    entries = [path for path in entries if path.stem.lower() != "readme"]
    names = {path.name for path in entries}
    # A brat text is read through its .ann file.
    entries = [path for path in entries if path.suffix != ".txt" or f"{path.stem}.ann" not in names]

    def is_extracted(archive: Path) -> bool:
        members = (Path(source.name) for source in open_sources(archive))
        data_names = (member.name for member in members if not is_auxiliary_file(member))
        return archive.stem in names or (is_zipfile(archive) and names.issuperset(data_names))

    return [
        path
        for path in entries
        if path.suffix.lower() not in ARCHIVE_SUFFIXES or not is_extracted(path)
    ]


def _get_single_file(paths: list[Path], role: str) -> Path | None:
    if len(paths) > 1:
        names = ", ".join(path.name for path in paths)
        raise SkeError(f"{paths[0].parent} has several {role} files ({names}); keep one")
    return paths[0] if paths else None
