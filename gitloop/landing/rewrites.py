"""Following landed work when the user rewords or rebases its commits, so that the new ones have its note."""

from collections.abc import Sequence

from gitloop.core.proof import covers
from gitloop.core.records.task import Landed
from gitloop.gate.history import History
from gitloop.git import checkouts
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger


def after_rewrite(project: Project, rows: Sequence[str]) -> None:
    """Act on git's post-rewrite hook. Each row has a commit's old id and its new one, oldest first."""
    branch = checkouts.checked_out(project.here.gitdir)
    if branch and project.policy.protects(branch):
        new = dict.fromkeys(row.split()[1] for row in reversed(rows) if len(row.split()) > 1)
        follow(project, list(new))


def follow(project: Project, commits: list[str]) -> None:
    """Record which landed tasks these new commits, children first, prove by their content."""
    store = project.store
    history = History(project, strict=True)
    by_task: dict[str, list[str]] = {}
    for oid, cover in covers(history, commits, frozenset()).items():
        if cover and cover.proof and cover.how == "content":
            by_task.setdefault(cover.proof.task, []).append(oid)
    for name, own in by_task.items():
        ledger = TaskLedger(project, name)
        with ledger.hold("land"):
            task = ledger.load()
            if task.state == "landed":
                still = [oid for oid in task.rewritten if oid not in own and store.contains(own[0], oid)]
                ledger.append(Landed(tip=own[0], rewritten=(*own, *still), tree=store.tree(own[0])))
