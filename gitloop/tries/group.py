"""The tries at one goal: beginning them, and finding them again."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import cycle, islice
from string import ascii_lowercase

from gitloop.base.errors import BadInput
from gitloop.core.records.task import Worker
from gitloop.core.task import Task
from gitloop.ledger import tasks
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import Broken, TaskLedger
from gitloop.tasks import start
from gitloop.tasks.start import TaskSpec
from gitloop.worktrees.worktree import Worktree

MOST = 12
# A try's name must keep its letter even when a clash with another clone's task renames it.
_LONGEST_NAME = 53


def begin(
    project: Project, spec: TaskSpec, workers: Sequence[Worker], count: int, *, will_run: bool
) -> list[TaskLedger]:
    """Begin `count` tasks, NAME-a, NAME-b and so on, which the workers take in turn."""
    if not len(workers) <= count <= MOST:
        raise BadInput(
            f"each worker needs a try, and there can be {MOST} at most", f"--tries {min(len(workers), MOST)}"
        )
    if len(spec.name) > _LONGEST_NAME:
        raise BadInput(f"a name for several tries is up to {_LONGEST_NAME} characters", "choose a shorter one")
    if spec.worker and spec.worker.model and len({worker.agent for worker in workers}) > 1:
        raise BadInput("a model is one agent's", "give each its own: git config loop.agent.NAME.model MODEL")
    start.require_name(spec.name)
    start.require_free(project, spec.name)
    specs = [
        spec._replace(name=f"{spec.name}-{letter}", worker=worker, try_of=spec.name)
        for letter, worker in zip(ascii_lowercase, islice(cycle(workers), count), strict=False)
    ]
    # What can be refused is refused before the first is recorded.
    for one in specs:
        start.check_worker(project, one.worker or Worker())
        if will_run:
            start.require_worker(project, one)
        if not TaskLedger(project, one.name).local.starting:
            start.require_free(project, one.name)
    recorded = [start.record(project, one) for one in specs]
    for ledger, task in recorded:
        with ledger.hold("start"):
            Worktree(project, task.name).ensure(task.commit)
    for ledger, _ in recorded:
        ledger.local.starting = will_run
    return [ledger for ledger, _ in recorded]


def _named_after(project: Project, name: str) -> list[Task]:
    found = []
    for other in sorted(tasks.tips(project)):
        if other.startswith(f"{name}-"):
            with suppress(Broken):
                found.append(TaskLedger(project, other).load())
    return [task for task in found if task.started.try_of == name]


def rivals(project: Project, task: Task) -> list[Task]:
    """Return the other tries at this task's goal. Those that another clone began under the same name are not."""
    tries = _named_after(project, task.started.try_of) if task.started.try_of else []
    return [other for other in tries if other.id != task.id and other.started.clone == task.started.clone]


def named(project: Project, name: str) -> list[Task]:
    """Return all the tries, given the name that they share or the name of one."""
    tries = _named_after(project, name)
    tries.sort(key=lambda task: task.started.clone != project.clone)
    one = tries[0] if tries else TaskLedger.named(project, name).load()
    if not one.started.try_of:
        raise BadInput(f"{name} is not one of several tries", f"git loop audit {name}")
    return sorted([one, *rivals(project, one)], key=lambda task: task.name)
