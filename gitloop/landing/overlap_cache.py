"""The overlaps that `status` shows. Finding them takes merges, so the answer is kept until a checkpoint changes."""

import json
from collections.abc import Sequence

from pygit2 import GitError

from gitloop.base.errors import LoopError
from gitloop.landing import overlaps
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks.status import View


def among(project: Project, tasks: Sequence[View]) -> list[str]:
    """Return a line for each overlap among these tasks, conflicts first. Only those with a change count."""
    changed = (task for task in tasks if task["commit"] and task["group"] != "finished")
    work = sorted([task["name"], task["base"], task["commit"]] for task in changed)
    if len(work) < 2:
        return []
    try:
        made_for, lines = json.loads(project.recall("overlaps") or "")
        if made_for == work:
            return list(map(str, lines))
    except (ValueError, TypeError):
        pass  # None is kept, or it is damaged.
    try:
        found = overlaps.find(project, [TaskLedger(project, name).load() for name, _, _ in work])
        lines = [str(overlap) for overlap in sorted(found, key=lambda overlap: not overlap.conflicts)]
        project.remember("overlaps", json.dumps([work, lines]))
    except (LoopError, OSError, KeyError, GitError):
        return []  # A read-only repository, or a checkpoint that was not fetched: the status matters more.
    return list(lines)
