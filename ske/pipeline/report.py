"""`ske report`: an HTML page about a run's dev results and training losses."""

from pathlib import Path
from typing import Any

import msgspec

from ske.evaluation.report import render_report
from ske.pipeline.predict import read_candidates
from ske.pipeline.selection import resolve_vote
from ske.rules.loader import choose_rules
from ske.storage.atomic import write_atomic_bytes
from ske.storage.manifests import LOSSES_FILE, MEMBER_FILE, MemberManifest, read_manifest
from ske.workspace.outputs import check_output
from ske.workspace.run_directory import OptionalPath, Run, open_run


def write_report(
    folder: OptionalPath = None, output: OptionalPath = None, *, rules: OptionalPath = None
) -> Path:
    """Write the report on the run in `folder`, or the latest, by default into its directory."""
    run = open_run(folder)
    dev_set, rule_set = run.get_dev_set(), choose_rules(rules, model=run.directory)
    path = Path(output or run.directory / "report.html")
    check_output(path, model=run.directory, rules=rule_set)
    page = render_report(
        title=run.directory.resolve().name,
        gold=run.read_texts(dev_set),
        members=read_candidates(run, dev_set, run.list_members()),
        vote=resolve_vote(run),
        rules=rule_set,
        losses=_read_losses(run),
    )
    write_atomic_bytes(path, page.encode())
    return path


def _read_losses(run: Run) -> dict[str, Any]:
    """Return the training losses of each member and tuned trunk, by its label in the chart."""
    members = [member.resolve() for member in run.list_members() if member.is_dir()]
    trunks = []
    for member in members:
        encoder = (member / read_manifest(member / MEMBER_FILE, MemberManifest).encoder).resolve()
        if encoder not in members and encoder not in trunks:
            trunks.append(encoder)
    losses = {}
    for role, directories in (("member", members), ("trunk", trunks)):
        for number, directory in enumerate(directories, 1):
            if (path := directory / LOSSES_FILE).exists():
                losses[f"{role} {number}"] = msgspec.json.decode(path.read_bytes())
    return losses
