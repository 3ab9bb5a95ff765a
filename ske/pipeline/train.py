"""The training stage: build the missing trunks, encoder caches and members."""

import dataclasses
import shutil
import time
from functools import partial
from itertools import chain
from pathlib import Path

import torch

from ske.config import Recipe, migrate_placement
from ske.errors import SkeError
from ske.inference.backends import choose_backend, count_cores
from ske.inference.encoder_check import check_encoder
from ske.inference.onnx_backend import ensure_encoder_graph
from ske.models.device import list_usable_gpus
from ske.models.encoder import fetch_encoder, read_encoder_limits
from ske.pipeline.workers import count_gpu_workers, run_jobs
from ske.progress import format_duration, log_progress, logger
from ske.storage.atomic import create_atomic_directory
from ske.storage.manifests import MEMBER_FILE, TOKENIZER_FILE, MemberManifest, read_manifest
from ske.text.tokenizer import Tokenizer
from ske.training.augmentation import augment_sentences
from ske.training.encoder_cache import EncoderCache
from ske.training.examples import make_examples
from ske.training.jobs import TrainingData, train_member, tune_trunk
from ske.training.student import train_student_encoder
from ske.training.vocabulary import create_lstm_encoder
from ske.workspace.dataset import Dataset
from ske.workspace.durations import record_duration
from ske.workspace.plan import Plan, TrunkPlan

GPU_BYTES_PER_TUNED_MEMBER = 14 * 2**30


def train_missing_members(
    plan: Plan, recipe: Recipe, dataset: Dataset, scheduler: str | None
) -> None:
    if recipe.network.placement == "nearest":
        logger.warning('network.placement = "nearest" was removed; new members use "likeliest"')
    recipe = migrate_placement(recipe)
    trunks = [trunk for trunk in plan.trunks if trunk.find_missing_members()]
    are_trunks_tuned = all(trunk.directory.exists() for trunk in trunks)
    encoder_directory = trunks[0].directory if are_trunks_tuned else plan.pretrained
    if not encoder_directory.exists():
        with create_atomic_directory(encoder_directory) as directory:
            if recipe.encoder.by_word:
                create_lstm_encoder(
                    recipe.encoder, dataset.train, dataset.list_unlabelled_texts(), directory
                )
            else:
                _fetch_usable_encoder(recipe, dataset, directory)
    data = _prepare_training_data(encoder_directory, recipe, dataset)
    for trunk in trunks:
        cache = None if recipe.members.tuned_layers else _open_cache(data, trunk.cache)
        if not trunk.directory.exists():
            start_time = time.monotonic()
            with record_duration([trunk.directory]):
                tune_trunk(data, plan.pretrained, trunk.directory, trunk.number)
            logger.info(
                f"trunk {trunk.number}: tuned in {format_duration(time.monotonic() - start_time)}"
            )
        with record_duration(list(trunk.find_missing_members().values())):
            if cache is not None:
                _fill_cache(data, trunk.directory, cache)
            _train_members(data, trunk, cache, scheduler)
        shutil.rmtree(trunk.cache.parent, ignore_errors=True)


def train_student_members(
    recipe: Recipe, dataset: Dataset, directory: Path, source_by_member: dict[Path, Path]
) -> None:
    """Train a student's encoder in `directory`, from the trunk that the source members share."""
    source = next(iter(source_by_member.values()))
    trunk_directory = source / read_manifest(source / MEMBER_FILE, MemberManifest).encoder
    data = _prepare_training_data(trunk_directory, recipe, dataclasses.replace(dataset, dev={}))
    cache = _open_cache(data, dataset.directory / "cache" / f"{directory.name}.f16")
    _fill_cache(data, trunk_directory, cache)
    train_student_encoder(data, trunk_directory, cache, directory, source_by_member)
    shutil.rmtree(cache.path.parent, ignore_errors=True)


def _fetch_usable_encoder(recipe: Recipe, dataset: Dataset, directory: Path) -> None:
    logger.info(f"fetching {recipe.encoder.name}")
    fetch_encoder(recipe.encoder, directory)
    try:
        check_encoder(recipe.encoder.name, directory, dataset.train)
    except SkeError:
        shutil.rmtree(directory)  # it would otherwise be kept for resuming
        raise


def _open_cache(data: TrainingData, path: Path) -> EncoderCache:
    for stale_path in set(path.parent.glob("*")) - {path}:
        stale_path.unlink()
    lengths = [len(example.ids) for example in data.examples]
    cache = EncoderCache(path=path, lengths=lengths, width=data.encoder_width)
    cache.check_disk_space()  # fail before the trunk is fine-tuned
    return cache


def _train_members(
    data: TrainingData, trunk: TrunkPlan, cache: EncoderCache | None, scheduler: str | None
) -> None:
    jobs = [
        partial(train_member, data, trunk.directory, cache, directory, number)
        for number, directory in trunk.find_missing_members().items()
    ]
    member_count = len(trunk.members)
    worker_count = min(_count_workers(tunes_encoder=cache is None), len(jobs))
    results = run_jobs(jobs, workers=worker_count, scheduler=scheduler)
    for number, seconds in log_progress(
        results, "members", member_count, done=member_count - len(jobs), worker_count=worker_count
    ):
        logger.info(f"member {number}: trained in {format_duration(seconds)}")


def _count_workers(*, tunes_encoder: bool) -> int:
    if list_usable_gpus():
        return count_gpu_workers(GPU_BYTES_PER_TUNED_MEMBER if tunes_encoder else None)
    return 1 if tunes_encoder else count_cores()  # an encoder's products use every core


def _fill_cache(data: TrainingData, trunk_directory: Path, cache: EncoderCache) -> None:
    """Use the inference backend: it is the fastest, and training then matches inference."""
    if not cache.count_missing_bytes():
        return
    ensure_encoder_graph(trunk_directory)
    backend = choose_backend(trunk_directory, fp32=False)
    tokenizer = Tokenizer(trunk_directory / TOKENIZER_FILE)
    encode = backend.load_encoder(trunk_directory)

    def encode_batch(batch: list[int]) -> torch.Tensor:
        return torch.as_tensor(encode(*data.pad_batch(batch, tokenizer)))

    cache.fill(encode_batch, thread_count=backend.thread_count)


def _prepare_training_data(
    encoder_directory: Path, recipe: Recipe, dataset: Dataset
) -> TrainingData:
    width, max_length = read_encoder_limits(encoder_directory)
    window = min(recipe.encoder.window, max_length)
    schema, tokenizer = dataset.schema, Tokenizer(encoder_directory / TOKENIZER_FILE)
    folds = dataset.split_folds()
    if recipe.data.augment:
        folds = [augment_sentences(fold_sentences) for fold_sentences in folds]
    examples = make_examples(chain(*folds), schema, tokenizer, window)
    dev = dataset.dev.values() if recipe.trunk.reads_dev or recipe.members.reads_dev else ()
    dev_examples = make_examples(chain(*dev), schema, tokenizer, window)
    for skipped_labels, reason in (
        (examples.not_found, "an entity is not in the text"),
        (examples.too_far_apart, f"no window of {window} tokens holds both entities"),
        (examples.inside_tokens, "an entity starts or ends inside a token"),
    ):
        if skipped_labels:
            text, triple = skipped_labels[0]
            example = f"such as {triple} in: {text[:200]}"
            logger.warning(
                f"training labels skipped because {reason}: {len(skipped_labels):,}, {example}"
            )
    if not any(example.labels for example in examples.windows):
        raise SkeError(
            f"no usable training label in {dataset.directory}; check that each subject and "
            "object occurs in its text"
        )
    fold_by_sentence = [fold for fold, fold_sentences in enumerate(folds) for _ in fold_sentences]
    fold_by_window = [fold_by_sentence[index] for index in examples.sentence_indices]
    train_indices_by_fold = []
    for held_out in range(dataset.folds) or [None]:
        indices = [index for index, fold in enumerate(fold_by_window) if fold != held_out]
        train_indices_by_fold.append(indices)
    windows = examples.windows + dev_examples.windows
    return TrainingData(
        recipe=recipe,
        schema=schema,
        examples=windows,
        train_indices_by_fold=train_indices_by_fold,
        dev_indices=range(len(examples.windows), len(windows)),
        window=window,
        by_sentence=examples.by_sentence,
        encoder_width=width,
    )
