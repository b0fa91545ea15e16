"""Removing an evidence file that leaked something. The manifest keeps its hash, so every proof stays good."""

from gitloop.base.errors import BadInput
from gitloop.base.text import one_line, required
from gitloop.core.records import Purged
from gitloop.repo import joining, remotes
from gitloop.repo.project import Project
from gitloop.repo.tasks import TaskLedger
from gitloop.workflows.sync import exchange, forget_logs, refs_of


def purge(project: Project, name: str, path: str, reason: str) -> tuple[list[str], list[str]]:
    """Returns the files that went, which include any copies, and the remotes that they went from."""
    ledger = TaskLedger.named(project, name)
    task, path = ledger.load(), path.removeprefix(f"{ledger.evidence.ref}:")
    hashes = {file.sha256 for file in task.manifest if file.path == path}
    if not hashes and path not in task.purged:
        raise BadInput(
            f"{name} has no evidence file {one_line(path)}", f"git ls-tree -r --name-only {ledger.evidence.ref}"
        )
    if copies := [file.path for file in task.manifest if file.sha256 in hashes]:
        ledger.append(
            Purged(paths=tuple(copies), reason=required(reason, "reason", f"git loop purge {name} FILE REASON"))
        )
    ledger.evidence.update(lambda tip: joining.evidence(ledger, tip, None))
    forget_logs(project)
    holders = remotes.holders(project)
    for remote in holders:
        exchange(remote, refs_of([name]))
    return copies or [path], [remote.name for remote in holders]
