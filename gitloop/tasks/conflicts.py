"""A task's conflicts with its target: those that a landing would meet, and how to settle those that it met."""

from contextlib import suppress

from pygit2 import GitError

from gitloop.base.errors import LoopError
from gitloop.base.text import printable
from gitloop.core.task import FINISHED
from gitloop.git.merges import join_entries, merge
from gitloop.ledger import tasks
from gitloop.ledger.project import Project
from gitloop.ledger.summary import Facts
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks.next_step import lacks_external
from gitloop.worktrees.checkout import Checkout


def foreseen(project: Project, task: Facts) -> list[str]:
    """Return the files in which the task conflicts with its target as it now is, but for those that a landing joins."""
    # In a read-only repository, or with a checkpoint that was not fetched, the rest of a view matters more.
    with suppress(LoopError, OSError, KeyError, GitError):
        return _with_target(project, task)
    return []


def _with_target(project: Project, task: Facts) -> list[str]:
    store, base, commit = project.store, task["base"], task["commit"]
    tip = store.ref(f"refs/heads/{task['target']}")
    if not (base and commit and tip) or store.contains(base, tip):
        return []
    if store.contains(tip, base):
        base = store.merge_base(tip, commit) or base  # The target may have some of a person's own commits.
    own, theirs = (store.changes(store.tree(base), store.tree(side)) for side in (commit, tip))
    if own.keys().isdisjoint(theirs):
        return []  # This spares most tasks the cost of a merge.
    earlier = tasks.predecessors(project, TaskLedger(project, task["name"]).load()) if task["after"] else []
    if any(other.state not in FINISHED for other in earlier):
        return []  # The target has yet to get what it builds on.
    merged = join_entries(project, base, tip, commit, merge(project, base, tip, commit))
    return list(map(printable, merged.conflicts))


def update_command(project: Project, task: Facts) -> str:
    """Return the command that moves the task onto its target, and has its worker, if any, resolve the conflicts."""
    name, agent = task["name"], task["agent"]
    if not agent:
        return f"git loop verify {name} --update"
    allow = " --allow-external" if lacks_external(TaskLedger(project, name), agent) else ""
    return f"git loop run {name} --update{allow}"


def by_hand(project: Project, name: str) -> str:
    """Return how a person resolves the conflicts that a move has left."""
    path = Checkout(project, name).path
    where = path if path.is_dir() else f"its worktree (git loop open {name} --path)"
    return f"mend the conflict markers in {where}, then: git loop verify {name}"
