"""Running tasks, several at once."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from gitloop.agents.agent import Agent
from gitloop.model.errors import LoopError, Refused
from gitloop.model.progress import exhausted, next_command
from gitloop.model.records import Configured
from gitloop.model.task import Task
from gitloop.repo import tasks
from gitloop.repo.project import Project
from gitloop.repo.tasks import TaskLedger
from gitloop.workflows import graph, preflight, start
from gitloop.workflows.confinement import Terms
from gitloop.workflows.drive import SETTLED, drive
from gitloop.workflows.guards import require_unfinished
from gitloop.workflows.preflight import Leave

JOBS = 3

# Wraps one task's run. It is given the ledger, the call that drives the task, and the test for a stop.
Wrapper = Callable[[TaskLedger, Callable[[], Task], Callable[[], bool]], Task]


class Plan(NamedTuple):
    ledger: TaskLedger
    task: Task
    # None when there is nothing left for a worker to do.
    agent: Agent | None
    leave: Leave


def runnable(project: Project) -> list[str]:
    """This clone's tasks that need a worker and no person first, oldest first."""
    found = [
        task
        for task in tasks.every_task(project)
        if task.clone == project.clone
        and not task.by_hand
        and _wants_worker(task, TaskLedger(project, task.name).state(task))
    ]
    return [task.name for task in sorted(found, key=lambda task: task.steps[0].entry.record.time)]


def _wants_worker(task: Task, state: str) -> bool:
    # With a streak still open, the driver died between a failed check and the next round.
    interrupted = state == "verify-failed" and task.streaks.failures > 0
    return (interrupted or state in ("open", "stalled", "stopped", "rework", "conflict")) and (
        task.claimed or not exhausted(task)
    )


def prepare(
    project: Project, names: Sequence[str], leave: Leave, changes: Mapping[str, Any] = {}, *, kept: bool = False
) -> list[Plan]:
    """Refuse now, before anything runs, whatever can be known to fail. `changes` are to each task's worker.

    `kept`: a detached run's keeper is calling, after the user's own command prepared these tasks.
    """
    plans = []
    for name in dict.fromkeys(names):
        ledger = TaskLedger.named(project, name)
        if kept:
            plans.append(Plan(ledger, ledger.load(), None, leave))
            continue
        with ledger.hold("prepare"):
            if ledger.kept:
                raise Refused(f"task {name} is running (detached)", f"git loop wait {name}")
            ledger.mark("stop", False)
            task = ledger.load()
            require_unfinished(task, landed_is_fine=True)
            if task.state not in SETTLED and (spent := exhausted(task)) and (task.feedback or not task.claimed):
                raise Refused(
                    f"{name} cannot go on: {spent[0]}", next_command(task, task.state, external=leave.external)
                )
            agent = None if task.state in SETTLED else _agent(ledger, task, leave, changes)
            plans.append(Plan(ledger, ledger.load(), agent, leave._replace(ask=None)))
    return plans


def _agent(ledger: TaskLedger, task: Task, leave: Leave, changes: Mapping[str, Any]) -> Agent:
    project = ledger.project
    replaced = {"agent": None, "command": None} if changes.keys() & {"agent", "command"} else {}
    worker = task.worker.model_copy(update={**replaced, **changes})
    start.check_worker(project, worker)
    agent = preflight.agent_for(project, worker, task.agent)
    terms = Terms.of(ledger, task)._replace(network=worker.network)
    leave = leave._replace(external=leave.external or ledger.marked("external"))
    preflight.clear(terms, agent, leave, f"git loop run {task.name}")
    if worker != task.worker:
        ledger.append(Configured(worker=worker, limits=task.limits))
    ledger.mark("unsandboxed", not terms.sandboxed)
    ledger.mark("starting", False)
    return agent


def run(
    plans: Sequence[Plan],
    jobs: int = JOBS,
    interrupt: threading.Event | None = None,
    then: Wrapper | None = None,
) -> dict[str, LoopError]:
    """Drive each task as far as it goes. Returns what kept a task from running, by name."""
    by_id = {plan.task.id: plan for plan in plans}
    errors: dict[str, LoopError] = {}
    with ExitStack() as everything:
        # Every lock is taken now, so that a queued task shows as running and no second run takes it.
        held = {each: everything.enter_context(ExitStack()) for each in by_id}
        for each, (ledger, *_) in by_id.items():
            held[each].enter_context(ledger.hold("run"))

        def work(task_id: str) -> bool:
            ledger, task, agent, leave = by_id[task_id]

            def stopping() -> bool:
                return bool(interrupt and interrupt.is_set()) or ledger.marked("stop")

            def go() -> Task:
                now = ledger.load()
                # A task that had passed can be sent back meanwhile, by feedback or by an auditing agent.
                return now if now.state in SETTLED else drive(ledger, agent or _agent(ledger, now, leave, {}), stopping)

            with held[task_id]:
                try:
                    settled = (then(ledger, go, stopping) if then else go()).state in SETTLED
                except LoopError as error:
                    errors[task.name], settled = error, False
                ledger.keeper_lock.unlink(missing_ok=True)
            return settled

        needs = {each: [after.partition("@")[2] for after in plan.task.started.after] for each, plan in by_id.items()}
        for each in (
            by_id.keys() - graph.run(needs, work, jobs, at_once=lambda each: by_id[each].ledger.marked("stop")).keys()
        ):
            name = by_id[each].task.name
            errors[name] = Refused(f"{name} did not run, because a task before it did not pass", "git loop status")
    return errors
