"""Running tasks, several at once."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

from gitloop.agents.agent import Agent
from gitloop.base import locks, scheduler
from gitloop.base.errors import LoopError, Refused
from gitloop.checks.job_settings import JobSettings
from gitloop.core.limits import exhausted
from gitloop.core.next_step import at_rest
from gitloop.core.records.task import Configured
from gitloop.core.task import Task
from gitloop.ledger import index, tasks
from gitloop.ledger.project import Project
from gitloop.ledger.runs import Stop
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks import preflight, start
from gitloop.tasks.drive import drive
from gitloop.tasks.guards import require_unfinished
from gitloop.tasks.preflight import NeedsApproval, Permission

JOBS = 3

# Wraps one task's run. It is given the ledger, the call that drives the task, and the test for a stop.
Wrapper = Callable[[TaskLedger, Callable[[], Task], Stop], Task]


class Prepared(NamedTuple):
    ledger: TaskLedger
    task: Task
    # None when it is to be chosen only if a round turns out to be needed.
    agent: Agent | None
    permission: Permission


def runnable(project: Project) -> list[str]:
    """Return the names of this clone's tasks that need a worker, and no person first. The oldest comes first."""
    unsettled = index.in_state(project, "open", "running", "stopped", "rework", "conflict", "verify-failed")
    ours = (task for task in unsettled if project.clone in (task.clone, task.started.clone) and not task.by_hand)
    found = [task for task in ours if _wants_worker(task, TaskLedger(project, task.name).state(task))]
    return [task.name for task in sorted(found, key=lambda task: task.history[0].entry.record.time)]


def _wants_worker(task: Task, state: str) -> bool:
    # With a streak still open, the driver died between a failed check and the next round.
    interrupted = state == "verify-failed" and task.streaks.failures > 0 and not task.acceptances
    waits = interrupted or state in ("open", "stalled", "stopped", "rework", "conflict")
    return waits and not at_rest(task) and (task.reported_done or not exhausted(task))


def prepare(
    project: Project, names: Sequence[str], permission: Permission, changes: Mapping[str, Any] = {}
) -> list[Prepared]:
    """Refuse now, before anything runs, whatever can be known to fail. `changes` are to each task's worker."""
    return [_prepare(project, name, permission, changes) for name in dict.fromkeys(names)]


def _prepare(project: Project, name: str, permission: Permission, changes: Mapping[str, Any]) -> Prepared:
    ledger = TaskLedger.named(project, name)
    with ledger.hold("prepare"):
        if ledger.run.is_detached:
            raise Refused(f"task {name} is running (detached)", f"git loop wait {name}")
        task = ledger.load()
        agent = None
        require_unfinished(task, landed_is_fine=True)
        if not at_rest(task):
            preflight.require_rounds_left(project, task, permission)
            agent = _engage(ledger, task, permission, changes)
        return Prepared(ledger, ledger.load(), agent, permission._replace(ask=None))


def already_prepared(project: Project, name: str, permission: Permission) -> Prepared:
    """Load a task for a detached run, without the preflight: the user's own command has done that."""
    ledger = TaskLedger.named(project, name)
    return Prepared(ledger, ledger.load(), None, permission)


def _engage(ledger: TaskLedger, task: Task, permission: Permission, changes: Mapping[str, Any]) -> Agent:
    """Clear the task's worker for its next rounds, and record `changes` to it."""
    project = ledger.project
    worker = start.changed_worker(project, task.worker, changes)
    try:
        agent = preflight.clear_task(ledger, task, worker, permission)
    except NeedsApproval as error:
        if worker == task.worker:
            ledger.local.lacks = error.options
        else:
            error.hint = f"give the same command again, with {error.options}"
        raise
    ledger.local.lacks = None
    if worker != task.worker:
        task = ledger.append(Configured(worker=worker, limits=task.limits))
    settings = JobSettings.of(ledger, task)
    for note in preflight.notes(settings, task, agent):
        project.say(f"note: {task.name}: {note}")
    ledger.local.unsandboxed = not settings.sandboxed
    ledger.local.starting = False
    return agent


def run(
    prepared: Sequence[Prepared],
    jobs: int,
    stopping: Stop,
    then: Wrapper | None = None,
    *,
    detached: bool = False,
) -> dict[str, LoopError]:
    """Drive each task as far as it goes. Returns what kept a task from running, by name.

    A clone's `detached` runs share their places, since each is begun with no sight of the others.
    """
    by_name = {ready.task.name: ready for ready in prepared}
    earlier = {name: _predecessor_ledgers(ready) for name, ready in by_name.items()}
    errors: dict[str, LoopError] = {}

    def told_to_stop(name: str) -> bool:
        return by_name[name].ledger.run.or_asked(stopping)()

    def held_up(name: str) -> bool:
        return any(ledger.run.is_busy for ledger in earlier[name])

    with ExitStack() as everything:
        # Every lock is taken now, so that a queued task shows as running and no second run takes it.
        held = {name: everything.enter_context(ExitStack()) for name in by_name}
        for name, ready in by_name.items():
            held[name].enter_context(ready.ledger.hold("run"))

        def work(name: str) -> bool:
            ready = by_name[name]
            with held[name]:
                try:
                    if detached:
                        _take_place(ready.ledger, jobs, held[name], lambda: told_to_stop(name))
                    _drive(ready, lambda: told_to_stop(name), then)
                except LoopError as error:
                    errors[name] = error
                except OSError as error:
                    errors[name] = Refused(f"{name}: {error}", f"fix that, then: git loop run {name}")
                ready.ledger.run.end_detached()
            return name not in errors

        # A task waits on its predecessors' locks, whoever holds them. Its driver then sees whether they passed.
        scheduler.run(dict.fromkeys(by_name, ()), work, jobs, held_up, told_to_stop)
    return errors


def _take_place(ledger: TaskLedger, jobs: int, held: ExitStack, told_to_stop: Stop) -> None:
    """Wait for one of the places that this clone's detached runs share, and add its lock to `held`."""

    def took_one() -> bool:
        for number in range(jobs):
            with suppress(locks.Busy):
                held.enter_context(locks.hold(ledger.project.local / "run" / f".place-{number}.lock", wait=0))
                return True
        return False

    if told_to_stop() or took_one():
        return
    with locks.hold(ledger.queue_lock):
        while not (told_to_stop() or took_one()):
            time.sleep(0.1)


def _predecessor_ledgers(ready: Prepared) -> list[TaskLedger]:
    project = ready.ledger.project
    try:
        return [TaskLedger(project, task.name) for task in tasks.predecessors(project, ready.task)]
    except LoopError:
        return []  # Its driver meets the same error, where it stops only this task.


def _drive(ready: Prepared, told_to_stop: Stop, then: Wrapper | None) -> None:
    ledger = ready.ledger

    def go() -> Task:
        # A task that had passed can be sent back meanwhile, by feedback or by an auditing agent.
        task = ledger.load()
        if at_rest(task):
            return task
        # It may have been handed to another agent since it was prepared.
        cleared = ready.agent if task.worker == ready.task.worker else None
        agent = cleared or _engage(ledger, task, ready.permission, {})
        return drive(ledger, agent, told_to_stop, ready.permission)

    if then:
        then(ledger, go, told_to_stop)
    else:
        go()
