"""Who wrote a feature's head, which had no round of its own: the tasks that were collected into it."""

from gitloop.core.task import Task
from gitloop.ledger.note_text import CHECKPOINT, named
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import Broken, TaskLedger


def collected(project: Project, head: str, base: str, commit: str) -> dict[str, Task] | None:
    """By the commit that each was collected as, oldest first. None if this clone lacks the means to tell."""
    store, found = project.store, {}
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
    """Every agent whose work a task holds. For an ordinary task, just its own."""
    workers = [*(collected(project, task.name, task.base, task.commit) or {}).values(), task]
    return list(dict.fromkeys(each.agent for each in workers if each.agent))
