"""Which unlanded tasks touch the same files, and which will conflict."""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice
from typing import NamedTuple

from gitloop.base.text import listing
from gitloop.core.paths import matcher
from gitloop.core.task import FINISHED, Task
from gitloop.git.merges import merge
from gitloop.ledger.project import Project

# Each pair that shares a file costs a merge.
MOST_PAIRS = 50


class Overlap(NamedTuple):
    tasks: tuple[str, str]
    files: list[str]
    conflicts: list[str]

    def __str__(self) -> str:
        what = f"will conflict in {listing(self.conflicts)}" if self.conflicts else f"overlap in {listing(self.files)}"
        return f"{self.tasks[0]} and {self.tasks[1]} {what}"


def find(project: Project, tasks: Sequence[Task]) -> list[Overlap]:
    """Return the overlaps among unfinished tasks: by their changes, or by their scopes where they have none yet."""
    return list(islice(_overlaps(project, [task for task in tasks if task.state not in FINISHED]), MOST_PAIRS))


def _overlaps(project: Project, tasks: list[Task]) -> Iterator[Overlap]:
    store = project.store
    changed = {task.id: set(store.changes(store.tree(task.base), store.tree(task.commit))) for task in tasks}
    for one, other in combinations([task for task in tasks if changed[task.id] or task.started.scope], 2):
        are_tries = one.started.try_of and one.started.try_of == other.started.try_of  # Only one of those lands.
        if are_tries or _ordered(one, other) or one.started.target != other.started.target:
            continue
        ours, theirs = changed[one.id], changed[other.id]
        if ours and theirs:
            if shared := ours & theirs:
                conflicts = merge(project, other.base, one.commit, other.commit).conflicts
                yield Overlap((one.name, other.name), sorted(shared), sorted(shared.intersection(conflicts)))
        elif shared := _expected(one, ours, other, theirs) | _expected(other, theirs, one, ours):
            yield Overlap((one.name, other.name), sorted(shared), [])


def _ordered(one: Task, other: Task) -> bool:
    """Return True if one of the tasks comes directly after the other."""
    return any(earlier.endswith((one.id, other.id)) for earlier in (*one.started.after, *other.started.after))


def _expected(task: Task, changed: set[str], other: Task, its_changes: set[str]) -> set[str]:
    """Return the other task's changes, or else its scope, that lie in the scope of a task with no change yet."""
    if changed:
        return set()
    return set(filter(matcher(task.started.scope), its_changes or other.started.scope))
