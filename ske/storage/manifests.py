"""The versioned JSON files that describe a trained member, a run and an export."""

from pathlib import Path

import msgspec

from ske.config import NetworkSettings, Recipe, Vote
from ske.data.records import Fact, Sentence
from ske.data.schema import Schema, build_schema
from ske.errors import SkeError
from ske.storage.atomic import write_atomic_bytes

FORMAT_VERSION = 1
RUN_FORMAT = 2  # adds the soft vote and blends
EXPORT_FORMAT = 2  # adds checksums, fact_predicates and hashed word-level vocabularies
MEMBER_FILE = "member.json"
RUN_FILE = "run.json"
EXPORT_FILE = "export.json"
SELECTION_FILE = "selection.json"
FACTS_FILE = "facts.json"
WEIGHTS_FILE = "network.safetensors"
TOKENIZER_FILE = "tokenizer.json"
DURATIONS_FILE = "durations.json"
LOSSES_FILE = "losses.json"

Calibration = tuple[float, ...]
"""Logistic regression weights for `calibration.extract_features`; format 1 lacks the last."""


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT_VERSION


class MemberManifest(Manifest, frozen=True, kw_only=True):
    encoder: str  # directory, relative to the member directory
    window: int
    by_sentence: bool  # whether texts are split into sentences before encoding
    input_width: int
    light_layer: bool
    network: NetworkSettings
    schema: Schema


class TextSet(msgspec.Struct, frozen=True):
    """A dev or test file, as copied into the run."""

    name: str
    digest: str  # of the texts only, so that editing a label invalidates no prediction
    is_test: bool
    is_jsonl: bool = False  # whether the original file has the suffix .jsonl


class BlendSource(msgspec.Struct, frozen=True):
    name: str
    member_count: int  # its members follow those of the preceding sources
    has_models: bool  # if not, some of its members are only stored predictions


class RunManifest(Manifest, frozen=True, kw_only=True):
    format: int = RUN_FORMAT
    recipe: Recipe
    members: tuple[str, ...]  # directories, relative to the run directory
    sources: tuple[BlendSource, ...] = ()  # of a blend
    sets: tuple[TextSet, ...] = ()
    with_slots: bool = False  # whether the objects of submissions are dictionaries
    data_directory: str | None = None
    recipe_name: str | None = None
    training_seconds: float | None = None
    initial_trunk: str | None = None  # in `encoders`; the copy that `--continue-from` made


class ExportManifest(Manifest, frozen=True, kw_only=True):
    format: int = EXPORT_FORMAT
    vote: Vote
    recipe_vote: Vote | None = None  # what options such as --n change; if None, `vote`
    members: tuple[str, ...]
    calibration: Calibration | None = None
    recipe_calibration: Calibration | None = None
    fact_predicates: tuple[str, ...] | None = None  # those in FACTS_FILE; None means all
    checksums: dict[str, str] = {}  # by relative path; the editable rule files have none


class SelectionManifest(Manifest, frozen=True, kw_only=True):
    """The vote that was selected on dev. The scores are cross-validated, before the rules."""

    vote: Vote
    f1: float
    recipe_f1: float
    model_key: str
    dev_key: str
    # A run without a dev set finds an earlier selection by these two.
    recipe_key: str
    dev_sample: tuple[str, ...]  # digests of some dev texts
    origin: str = ""  # the run directory that this selection was copied from


class RuleManifest(Manifest, frozen=True, kw_only=True):
    """The files that ske wrote to a model's rule directory."""

    checksums: dict[str, str]


class CalibrationManifest(Manifest, frozen=True, kw_only=True):
    calibration: Calibration | None


class FactsManifest(Manifest, frozen=True, kw_only=True):
    """The schema and training facts that rules can query."""

    schema: Schema = ()
    facts: tuple[Fact, ...] = ()
    has_checked_types: bool = False  # if not, `schema` has each predicate's most frequent types


LATEST_FORMATS: dict[type, int] = {RunManifest: RUN_FORMAT, ExportManifest: EXPORT_FORMAT}


def write_manifest(path: Path, manifest: Manifest) -> None:
    indent = -1 if isinstance(manifest, FactsManifest) else 2
    write_atomic_bytes(
        path, msgspec.json.format(msgspec.json.encode(manifest), indent=indent) + b"\n"
    )


def read_manifest[ManifestType: Manifest](
    path: Path, manifest_type: type[ManifestType]
) -> ManifestType:
    content = path.read_bytes()
    try:
        version = msgspec.json.decode(content, type=Manifest).format
        if version > LATEST_FORMATS.get(manifest_type, FORMAT_VERSION):
            raise SkeError(f"{path} has format {version}, from a later ske; upgrade ske to open it")
        return msgspec.json.decode(content, type=manifest_type)
    except msgspec.DecodeError as error:
        raise SkeError(f"{path} is damaged: {error}") from error


def read_facts(model_directory: Path | None) -> FactsManifest:
    if model_directory is None or not (model_directory / FACTS_FILE).exists():
        return FactsManifest()
    facts = read_manifest(model_directory / FACTS_FILE, FactsManifest)
    # A student is trained on predictions; the gold labels are in its teacher's run.
    is_student = (
        model_directory.resolve().name == "student"
        and (model_directory / ".." / RUN_FILE).is_file()
    )
    run_directory = model_directory / ".." if is_student else model_directory
    labels_path = run_directory / "data" / "train.json"
    if facts.has_checked_types or not facts.schema or not labels_path.is_file():
        return facts
    try:
        sentences = msgspec.json.Decoder(Sentence).decode_lines(labels_path.read_bytes())
    except msgspec.DecodeError as error:
        raise SkeError(f"{labels_path} is damaged: {error}") from error
    schema = build_schema(sentences, facts.schema)
    return msgspec.structs.replace(facts, schema=schema, has_checked_types=True)
