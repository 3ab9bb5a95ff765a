"""`ske export`: a model as one self-contained directory that extracts without torch."""

import shutil
from pathlib import Path

from msgspec.structs import replace

from ske.errors import SkeError
from ske.inference.onnx_backend import GRAPH_FILES, ensure_encoder_graph, ensure_network_graphs
from ske.pipeline.load import Model, find_model_directory, open_model
from ske.pipeline.redaction import (
    check_facts_available,
    list_fact_predicates,
    read_redacted_rule_files,
)
from ske.rules.loader import load_rules
from ske.rules.saving import save_rule_files
from ske.storage.atomic import find_abandoned_paths, get_temporary_path
from ske.storage.hashing import compute_checksum
from ske.storage.manifests import (
    EXPORT_FILE,
    FACTS_FILE,
    MEMBER_FILE,
    TOKENIZER_FILE,
    WEIGHTS_FILE,
    Calibration,
    ExportManifest,
    MemberManifest,
    read_manifest,
    write_manifest,
)
from ske.text.hashed_vocabulary import hash_vocabulary
from ske.text.tokenizer import TOKENIZATION_FILE, copy_tokenization_version
from ske.workspace.outputs import check_output
from ske.workspace.run_directory import OptionalPath, open_run

MODEL_FILES = {MEMBER_FILE, WEIGHTS_FILE, TOKENIZER_FILE, TOKENIZATION_FILE, *GRAPH_FILES}


def export(
    folder: OptionalPath = None,
    output: Path | str = "export",
    *,
    rules: OptionalPath = None,
    include_facts: bool = False,
    **vote_overrides: float | None,
) -> Path:
    """Export a run or one member, by default the latest run, replacing an export at `output`.

    `include_facts` adds the training triples that the rules read.
    """
    source, target = Path(folder or open_run(None).directory), Path(output).resolve()
    model = open_model(source, rules=rules, **vote_overrides)
    recipe_calibration = None
    if model.vote != model.recipe_vote:
        recipe_calibration = open_model(source, rules=rules, n=model.recipe_vote.n).calibration
    check_output(output, model=source)
    _clean_interrupted_exports(target)
    if target.exists():
        allowed_names = {EXPORT_FILE, "members", "encoders", "rules", FACTS_FILE}
        names = {path.name for path in target.iterdir()}
        if names and not (EXPORT_FILE in names and names <= allowed_names):
            raise SkeError(
                f"{output} holds other files than an export's; give --output a new directory"
            )
    staging_directory = get_temporary_path(target)
    new_directory = staging_directory / "new"
    try:
        _copy_user_files(target, new_directory)
        data_paths = (find_model_directory(source) / "data").glob("*.json")
        save_rule_files(read_redacted_rule_files(model.rules, data_paths), new_directory / "rules")
        _write_model(new_directory, model, recipe_calibration, include_facts=include_facts)
        if target.exists():
            target.rename(staging_directory / "old")
        new_directory.rename(target)
    finally:
        _delete_staging_directory(staging_directory, target)
    return Path(output)


def _clean_interrupted_exports(target: Path) -> None:
    for path in find_abandoned_paths(target):
        _delete_staging_directory(path, target)


def _delete_staging_directory(staging_directory: Path, target: Path) -> None:
    """Restore the previous export first, if the swap was interrupted between its two renames."""
    if (staging_directory / "old").exists() and not target.exists():
        (staging_directory / "old").rename(target)
    shutil.rmtree(staging_directory, ignore_errors=True)


def _copy_user_files(old_directory: Path, new_directory: Path) -> None:
    """Copy `rules/`, which `save_rule_files` then updates, and files that no export writes."""
    if (old_directory / "rules").is_dir():
        shutil.copytree(old_directory / "rules", new_directory / "rules", symlinks=True)
    for subdirectory in ("members", "encoders"):
        for path in (old_directory / subdirectory).rglob("*"):
            if path.name not in MODEL_FILES and (path.is_file() or path.is_symlink()):
                destination = new_directory / path.relative_to(old_directory)
                destination.parent.mkdir(parents=True, exist_ok=True)
                path.copy(destination, follow_symlinks=False)


def _write_model(
    directory: Path, model: Model, recipe_calibration: Calibration | None, *, include_facts: bool
) -> None:
    rules = load_rules(directory / "rules")  # includes the files that the user added
    predicates = list_fact_predicates(rules) if include_facts else ()
    check_facts_available(rules, predicates)
    facts = model.rules.training_facts.read_manifest()
    if predicates is not None:
        facts = replace(facts, facts=tuple(fact for fact in facts.facts if fact[1] in predicates))
    write_manifest(directory / FACTS_FILE, facts)

    names = tuple(f"members/{member.resolve().name}" for member in model.recipe_members)
    paths = {directory / FACTS_FILE}
    for member, name in zip(model.recipe_members, names, strict=True):
        manifest = read_manifest(member / MEMBER_FILE, MemberManifest)
        member_files = [member / MEMBER_FILE, member / WEIGHTS_FILE]
        paths |= _copy_files(
            [*member_files, *ensure_network_graphs(member, manifest)], directory / name
        )
        encoder, encoder_copy = (
            member / manifest.encoder,
            (directory / name / manifest.encoder).resolve(),
        )
        if encoder_copy / TOKENIZER_FILE not in paths:
            paths |= _copy_files([ensure_encoder_graph(encoder)], encoder_copy)
            tokenizer_json = hash_vocabulary((encoder / TOKENIZER_FILE).read_bytes())
            (encoder_copy / TOKENIZER_FILE).write_bytes(tokenizer_json)
            paths.add(encoder_copy / TOKENIZER_FILE)
            paths.add(copy_tokenization_version(encoder, encoder_copy))
    checksums = {}
    for path in sorted(paths):
        checksums[path.relative_to(directory).as_posix()] = compute_checksum(path)
    numbers = model.recipe_vote.get_member_numbers()
    is_selected = model.vote != model.recipe_vote
    export_manifest = ExportManifest(
        vote=model.vote.renumber_members(numbers),
        recipe_vote=model.recipe_vote.renumber_members(numbers) if is_selected else None,
        recipe_calibration=recipe_calibration,
        members=names,
        calibration=model.calibration,
        fact_predicates=predicates,
        checksums=checksums,
    )
    write_manifest(directory / EXPORT_FILE, export_manifest)


def _copy_files(paths: list[Path], directory: Path) -> set[Path]:
    directory.mkdir(parents=True, exist_ok=True)
    return {path.copy_into(directory) for path in paths}
