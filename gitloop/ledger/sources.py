"""Finding the tasks whose work some commits hold."""

from collections.abc import Iterable

from gitloop.git.store import Store
from gitloop.ledger.note_text import CHECKPOINT, named
from gitloop.ledger.policies import Trust
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import Broken, TaskLedger


def marked(store: Store, commits: Iterable[str]) -> list[str]:
    """Return the tasks that these commits are marked as checkpoints of."""
    return list(dict.fromkeys(name for oid in commits for name in named(store.commit(oid).message, CHECKPOINT)))


def held(project: Project, holder: str, commit: str, known: list[str]) -> list[str]:
    """Return the tasks but `holder` whose work `commit` adds to the `known` commits, oldest first."""
    store = project.store
    commits = store.between(commit, known)
    names = marked(store, reversed(commits))
    # A person's work in a task has no mark, but is on the task's branch.
    for ref, tip in store.refs("refs/heads/loop/").items():
        ledger = TaskLedger(project, ref.removeprefix("refs/heads/loop/"))
        if ledger.name in (holder, *names):
            continue
        shared = store.merge_base(commit, tip)
        if shared and shared in commits and ledger.exists and not store.contains(ledger.load().base, shared):
            names.append(ledger.name)
    return [name for name in names if name != holder]


def agent_of(project: Project, name: str, trust: Trust | None = None) -> str | None:
    """Return the agent that worked on a task, or None if none did or this clone cannot tell."""
    ledger = TaskLedger(project, name, trust)
    try:
        return ledger.load().agent if ledger.exists else None
    except Broken:
        return None
