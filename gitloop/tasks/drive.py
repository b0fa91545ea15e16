"""Driving one task: rounds and checks, until it passes or a limit says stop.

Each step is chosen from the records, so another driver can take over at any point.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from gitloop.agents.agent import Agent
from gitloop.base.errors import JobFailed, Refused, Stopped
from gitloop.base.text import one_line
from gitloop.checks.job_settings import JobSettings
from gitloop.core.limits import halt_before_round, over_budget
from gitloop.core.next_step import at_rest, wants_round
from gitloop.core.records.task import Halted
from gitloop.core.task import Task
from gitloop.ledger.evidence import Bundle
from gitloop.ledger.local_state import LocalState
from gitloop.ledger.runs import Stop
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks import extensions, handover, preflight, rebase, rounds, verify
from gitloop.tasks.preflight import Permission
from gitloop.worktrees import checkpoints
from gitloop.worktrees.checkpoints import Checkpoint
from gitloop.worktrees.worktree import Worktree

# How long a task waits at a stretch for a rate or usage limit, before it gives up.
LONGEST_WAIT = 24 * 3600


def _loop(ledger: TaskLedger, task: Task, agent: Agent, settings: JobSettings, permission: Permission) -> Task:
    """Alternate rounds and checks, until the task is at rest or halts."""
    checkpoint: Checkpoint | None = None
    waited = 0.0
    while not at_rest(task):
        if settings.stopping():
            raise Stopped
        settings = settings._replace(policy=ledger.project.policy)

        if not wants_round(task):
            task = _judge(ledger, task, checkpoint, settings)
        elif advanced := _let_extensions_work(ledger, task, settings):
            if isinstance(advanced, Halted):
                return ledger.append(advanced)
            task = advanced
        elif halt := halt_before_round(task):
            return ledger.append(halt)
        else:
            task, checkpoint = rounds.play(ledger, task, _agent_for_round(ledger, task, agent), settings)
            successor = handover.successor(settings, task, permission, waited)
            if successor and not is_too_long_to_wait(successor.free_at, waited):
                agent = successor.agent
                task = handover.hand_over(ledger, task, agent)
                if successor.free_at > time.time():
                    waited += wait_for_limit(settings, successor.free_at, waited)
                    task = ledger.load()
            elif halt := _halt_after_round(task, waited):
                return ledger.append(halt)
            else:
                task, waited = _wait_if_limited(ledger, task, settings, waited)
    return task


def drive(ledger: TaskLedger, agent: Agent, stopping: Stop, permission: Permission) -> Task:
    """Run the task until it is at rest or halts. The caller holds its lock, and has seen that it is not at rest."""
    # Setup and reading stages come before any record of a round, so only this shows a driver that died in them.
    ledger.local.driving = True
    try:
        return _resume(ledger, agent, stopping, permission)
    finally:
        ledger.local.driving = False


def _resume(ledger: TaskLedger, agent: Agent, stopping: Stop, permission: Permission) -> Task:
    """Pick up where the records end, and enter the loop."""
    task = ledger.load()
    settings = JobSettings.of(ledger, task, stopping)
    _show_wait(settings, None)
    task = rounds.close_abandoned(ledger, task, _agent_for_round(ledger, task, agent), settings)
    if not stopping():
        task = rebase.follow_predecessors(ledger, task)
    with halting_on_failure(ledger):
        for extension in extensions.of(ledger.project, task):
            extension.require_runnable(ledger.project, task)
        if task.last_round is None and not stopping():
            preflight.try_checks(settings, task, agent)
        return _loop(ledger, task, agent, settings, permission)
    return ledger.load()


@contextmanager
def halting_on_failure(ledger: TaskLedger) -> Iterator[None]:
    """Record a stop, a failed job or a refusal as a halt, and go on after the block."""
    try:
        yield
    except Stopped as stop:
        ledger.append(Halted(state="stopped", reason=stop.message))
    except JobFailed as error:
        output = Bundle(ledger.project, "halt").with_output(f"{error.output}\n{error.hint}")
        ledger.append(Halted(state="failed", reason=error.summary), output)
    except Refused as error:
        ledger.append(Halted(state="failed", reason=f"{error.message}\n{error.hint}"))


def _judge(ledger: TaskLedger, task: Task, checkpoint: Checkpoint | None, settings: JobSettings) -> Task:
    """Verify the last round's checkpoint or, if this driver played no round, the worktree as it is."""
    checkpoint = checkpoint or checkpoints.take(Worktree(ledger.project, task.name), task, by_agent=True)
    task = verify.judge(ledger, task, checkpoint, stopping=settings.stopping)
    if task.state == "verify-failed" and task.checked and task.checked.obstructed:
        summary = f"{task.reason}, and the sandbox seems to be why, so the worker was not sent back"
        raise JobFailed(summary, ledger.evidence.output(task.output), f"to check again: git loop run {task.name}")
    if task.state == "verify-failed":
        ledger.project.say(f"{task.name}: {one_line(task.reason, 200)}")
    return task


def _let_extensions_work(ledger: TaskLedger, task: Task, settings: JobSettings) -> Task | Halted | None:
    """Do the work that must precede a round, such as a stage that only reads. Return None if there was none."""
    for extension in extensions.of(ledger.project, task):
        if done := extension.work_before_round(ledger, task, settings):
            return done
    return None


def _agent_for_round(ledger: TaskLedger, task: Task, agent: Agent) -> Agent:
    """Return the agent of the stage that writes next, if there is one, or else the task's own."""
    stage = task.steps.writer if task.steps and task.steps.kind == "stages" else None
    return preflight.agent_for(ledger.project, task.worker, stage=stage) if stage else agent


def _halt_after_round(task: Task, waited: float) -> Halted | None:
    """Return the halt that the last round's outcome calls for, if any."""
    ended = task.last_round
    assert ended
    # Feedback that came in meanwhile may be the very answer that the worker needs.
    if ended.outcome == "blocked" and not task.feedback:
        return Halted(state="blocked", reason=f"the worker needs a person: {ended.message or 'it gave no reason'}")
    if ended.outcome == "login":
        fix = f"start {task.agent} yourself and log in, then run the task again"
        return Halted(state="failed", reason=f"{task.agent} is not logged in: {ended.message}\n{fix}")
    if ended.outcome == "credit":
        fix = "add credit and run the task again, or list another agent in git config loop.agent"
        return Halted(state="failed", reason=f"{task.agent} is out of credit: {ended.message}\n{fix}")
    if ended.outcome == "limit" and is_too_long_to_wait(ended.until, waited):
        return Halted(state="failed", reason=f"{task.agent} is at a limit that lasts over a day: {ended.message}")
    if ended.outcome == "stopped" and (spent := over_budget(task)):
        return Halted(state="budget-exceeded", reason=spent[0])
    return None


def _wait_if_limited(ledger: TaskLedger, task: Task, settings: JobSettings, waited: float) -> tuple[Task, float]:
    """Wait if the last round hit a rate or usage limit. Return the task, and the seconds waited at a stretch."""
    assert task.last_round
    if task.last_round.outcome != "limit":
        return task, 0
    waited += wait_for_limit(settings, task.last_round.until, waited)
    return ledger.load(), waited  # Hours may have passed, with feedback or new limits.


def is_too_long_to_wait(until: float | None, waited: float) -> bool:
    """Return True if the wait so far, or the wait until the limit lifts, is over `LONGEST_WAIT`."""
    return max(waited, (until or 0) - time.time()) > LONGEST_WAIT


def wait_for_limit(settings: JobSettings, until: float | None, waited: float) -> float:
    """Sleep until the client's limit lifts, and return the seconds slept.

    If the client did not say when, sleep about as long again as `waited`.
    """
    began = time.time()
    if not until or until <= began:
        until = began + min(max(waited, 15), 1800)
    when = time.strftime("%a %H:%M:%S", time.localtime(until))
    settings.project.say(f"{settings.name}: at a rate or usage limit, waiting until {when}")
    _show_wait(settings, when)
    try:
        while time.time() < until:
            if settings.stopping():
                raise Stopped
            time.sleep(0.1)
    finally:
        _show_wait(settings, None)
    return time.time() - began


def _show_wait(settings: JobSettings, until: str | None) -> None:
    LocalState(settings.project, settings.name).waiting = until
