"""`ske train --student`: a run with a small encoder and a few members, learned from an ensemble."""

import time
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from ske.config import Recipe, Vote
from ske.data.records import Sentence
from ske.errors import SkeError
from ske.formats.predictions import write_sentences
from ske.formats.reader import read_sentences
from ske.inference.onnx_backend import ensure_member_graphs
from ske.metrics import Metric
from ske.pipeline.extract import extract_corpus
from ske.pipeline.load import load
from ske.pipeline.members import create_run
from ske.pipeline.predict import predict_all_sets
from ske.pipeline.selection import build_dev_matrix, read_member_groups, update_selection
from ske.pipeline.submit import write_submissions
from ske.progress import logger
from ske.resources import RECIPES_DIRECTORY
from ske.rules.loader import RuleSet, choose_rules
from ske.storage.hashing import compute_digest, is_intact, write_checksum
from ske.storage.manifests import MEMBER_FILE, TOKENIZER_FILE, MemberManifest, read_manifest
from ske.text.tokenizer import Tokenizer
from ske.tuning.member_subset import select_member_subset
from ske.workspace.dataset import Dataset
from ske.workspace.recipes import load_recipe
from ske.workspace.run_directory import OptionalPath, Run, lock_run, open_run


def train_student(
    folder: OptionalPath = None,
    *,
    texts: Sequence[Path | str] = (),
    rules: OptionalPath = None,
    scheduler: str | None = None,
) -> Path:
    """Train the student of the run in `folder`, or of the latest, and return its directory.

    `texts` are files or directories of unlabelled texts, from which it learns too.
    """
    teacher = open_run(folder)
    teacher.check_extractable()
    rule_set = choose_rules(rules, model=teacher.directory)
    with lock_run(teacher.directory):
        teacher_vote = update_selection(teacher)
        sources = _choose_source_members(teacher, teacher_vote)
        train = list(read_sentences(teacher.training_labels_path))
        train += _label_texts(teacher, texts, train, teacher_vote, rule_set, scheduler)
        dev = [teacher.get_dev_set()] if teacher.has_dev_set else []
        dataset = Dataset(
            directory=teacher.directory / "student",
            schema=read_manifest(sources[0] / MEMBER_FILE, MemberManifest).schema,
            train=train,
            dev={text_set.name: teacher.read_texts(text_set) for text_set in dev},
            tests={},
            has_dictionary_objects=teacher.manifest.with_slots,
        )
        recipe = _migrate_student_settings(teacher.manifest.recipe)
        names = _train_missing_student(dataset, recipe, sources)
        student = _select_members(dataset, recipe, names, teacher_vote)
        student.save(rule_set, rule_set.training_facts.read_manifest())  # of the gold labels
        write_submissions(student, student.manifest.recipe.vote, rule_set)
    for sentences in dataset.dev.values():
        for name, run in (("ensemble", teacher), ("student", student)):
            _report_model(name, run, sentences, rules)
    return student.directory


def _choose_source_members(teacher: Run, vote: Vote) -> list[Path]:
    """Return the first member of each kind that shares the first voter's encoder."""

    def describe_member(member: Path) -> tuple[Path, str]:
        manifest = read_manifest(member / MEMBER_FILE, MemberManifest)
        return (member / manifest.encoder).resolve(), manifest.network.kinds[0]

    first_encoder, _ = describe_member(teacher.get_voting_members(vote)[0])
    if Tokenizer(first_encoder / TOKENIZER_FILE).by_word:
        raise SkeError(
            f"--student needs a transformer's layers, but {teacher.directory} has an LSTM encoder"
        )
    member_by_kind: dict[str, Path] = {}
    for member in teacher.list_members():
        encoder, kind = describe_member(member)
        if encoder == first_encoder:
            member_by_kind.setdefault(kind, member)
    return list(member_by_kind.values())


def _label_texts(
    teacher: Run,
    paths: Sequence[Path | str],
    train: list[Sentence],
    vote: Vote,
    rules: RuleSet,
    scheduler: str | None,
) -> list[Sentence]:
    """Return the ensemble's predictions for the texts that the run has no labels for."""
    if not paths:
        return []
    labelled_sets = [train]
    for sentences in map(teacher.read_texts, teacher.manifest.sets):
        if any(sentence.triples for sentence in sentences):  # its score must stay unbiased
            labelled_sets.append(sentences)
    labelled_texts = {sentence.text for sentence in chain(*labelled_sets)}
    readers = (read_sentences(path, plain_text=True) for path in paths)
    texts = dict.fromkeys(sentence.text for sentence in chain.from_iterable(readers))
    new_texts = [text for text in texts if text.strip() and text not in labelled_texts]
    logger.info(f"student: {len(new_texts):,} unlabelled texts")
    if not new_texts:
        return []
    key = compute_digest(teacher.manifest.members, compute_digest(vote), rules.rules, new_texts)
    labels_path = teacher.directory / "student" / "labels" / f"{key}.json"
    if not is_intact(labels_path):
        texts_path = labels_path.with_stem(f"{key}-texts")
        write_sentences(map(Sentence, new_texts), texts_path)
        extract_corpus(
            teacher.directory,
            [texts_path],
            labels_path,
            scheduler=scheduler,
            provenance=False,
            rules=rules.directory,
        )
        write_checksum(labels_path)
        texts_path.unlink()
    return list(read_sentences(labels_path))


def _migrate_student_settings(recipe: Recipe) -> Recipe:
    """Format 1 kept the encoder frozen, with which a pruned one could not learn."""
    if recipe.student.tuned_layers:
        return recipe
    logger.info("student: tuned_layers is 0, so the packaged [student] settings are used")
    return replace(recipe, student=load_recipe(RECIPES_DIRECTORY / "default.toml").student)


def _train_missing_student(dataset: Dataset, recipe: Recipe, sources: list[Path]) -> list[str]:
    """Return the names of the student's members, of which there is one for each source."""
    source_names = [source.name for source in sources]
    key = compute_digest(source_names, dataset.train, recipe.student)
    encoder_directory = dataset.directory / "encoders" / f"student-{key}"
    source_by_member = {}
    for number, source in enumerate(sources, 1):
        source_by_member[dataset.directory / "members" / f"{number:02}-{key}"] = source
    if encoder_directory.exists():
        logger.info("student: up to date")
    else:
        from ske.pipeline.train import train_student_members  # imports torch

        train_student_members(recipe, dataset, encoder_directory, source_by_member)
    for member in source_by_member:
        ensure_member_graphs(member)
    return [member.name for member in source_by_member]


def _select_members(dataset: Dataset, recipe: Recipe, names: list[str], teacher_vote: Vote) -> Run:
    """Return the run of the fewest members that keep the dev F1, or without dev, of all."""

    def create_student(names: list[str], vote: Vote) -> Run:
        vote = replace(vote, n=len(names) // 2 + 1)  # for options such as --probability
        settings = replace(recipe, vote=vote)
        return create_run(dataset.directory, dataset, settings, names, recipe_name="student")

    student = create_student(names, Vote(1, len(names), threshold=teacher_vote.threshold))
    if not student.has_dev_set:
        return student
    predict_all_sets(student, scheduler=None)
    vote = select_member_subset(build_dev_matrix(student), read_member_groups(student))
    numbers = vote.get_member_numbers()
    return create_student([names[number - 1] for number in numbers], vote.renumber_members(numbers))


def _report_model(name: str, run: Run, dev: list[Sentence], rules: OptionalPath) -> None:
    extractor, start_time = load(run.directory, rules=rules), time.perf_counter()
    predicted = extractor.extract(dev)
    rate = len(dev) / (time.perf_counter() - start_time)
    logger.info(f"{name}: dev F1 {Metric()(dev, predicted).f1:.4f}, {rate:.0f} texts per second")
