"""Finding the tasks that were collected into a feature's head. The head had no round, so they are who wrote it."""

from gitloop.core.task import Task
from gitloop.ledger.note_text import CHECKPOINT, named
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import Broken, TaskLedger


def collected(project: Project, head: str, base: str, commit: str) -> dict[str, Task] | None:
    """Return the collected tasks, oldest first, by the commit that each became. None if this clone cannot tell."""
    store = project.store
    found = {}
    if not (store.has(base) and store.has(commit)):
        return None
    for oid in reversed(store.between(commit, [base])):
        # The trailer only finds the task. Its own records must name the commit.
        for name in set(named(store.commit(oid).message, CHECKPOINT)) - {head}:
            ledger = TaskLedger(project, name)
            try:
                member = ledger.load() if ledger.exists else None
            except Broken:
                member = None
            if member is None:
                return None
            if oid in member.rewritten:
                found[oid] = member
    return found


def agents(project: Project, task: Task) -> list[str]:
    """Return every agent whose work a task holds. For an ordinary task, that is just its own."""
    members = collected(project, task.name, task.base, task.commit) or {}
    names = (member.agent for member in (*members.values(), task))
    return list(dict.fromkeys(filter(None, names)))
