"""Driving one task: rounds and checks, until it passes or a limit says stop.

The driver keeps nothing in its head. Each step is chosen from the records, so another can take over at any point.
"""

import time

from gitloop.agents.agent import Agent
from gitloop.base.errors import JobFailed, Refused, Stopped
from gitloop.base.text import one_line
from gitloop.checks.job_settings import JobSettings
from gitloop.core.limits import halt_before_round, over_budget
from gitloop.core.next_step import at_rest, wants_round
from gitloop.core.records.task import Halted, RoundEnded
from gitloop.core.task import Task
from gitloop.ledger.evidence import Bundle
from gitloop.ledger.local_state import LocalState
from gitloop.ledger.runs import Stop
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks import extensions, preflight, rebase, rounds, verify
from gitloop.worktrees import checkpoints
from gitloop.worktrees.checkpoints import Checkpoint
from gitloop.worktrees.worktree import Worktree

# How long a task waits at a stretch for a rate or usage limit, before it gives up.
LONGEST_WAIT = 24 * 3600


def drive(ledger: TaskLedger, agent: Agent, stopping: Stop) -> Task:
    """The caller holds the task's lock, and has seen that it is not at rest."""
    # Setup and reading stages come before any record of a round, so only this shows a driver that died in them.
    ledger.local.driving = True
    try:
        return _drive(ledger, agent, stopping)
    finally:
        ledger.local.driving = False


def _drive(ledger: TaskLedger, agent: Agent, stopping: Stop) -> Task:
    task = ledger.load()
    settings = JobSettings.of(ledger, task, stopping)
    _show_wait(settings, None)
    task = rounds.close_abandoned(ledger, task, _whose_round(ledger, task, agent), settings)
    if not stopping():
        task = rebase.follow_predecessors(ledger, task)
    try:
        for extension in extensions.of(ledger.project, task):
            extension.require_runnable(ledger.project, task)
        if task.last_round is None and not stopping():
            preflight.try_checks(settings, task, agent)
        return _loop(ledger, task, agent, settings)
    except Stopped as stop:
        return ledger.append(Halted(state="stopped", reason=stop.message))
    except JobFailed as error:
        output = Bundle(ledger.project, "halt").with_output(f"{error.output}\n{error.hint}")
        return ledger.append(Halted(state="failed", reason=error.summary), output)
    except Refused as error:
        return ledger.append(Halted(state="failed", reason=f"{error.message}\n{error.hint}"))


def _loop(ledger: TaskLedger, task: Task, agent: Agent, settings: JobSettings) -> Task:
    """Alternate rounds and checks, until the task is at rest or halts."""
    checkpoint: Checkpoint | None = None
    waited = 0.0
    while not at_rest(task):
        if settings.stopping():
            raise Stopped
        settings = settings._replace(policy=ledger.project.policy)
        if not wants_round(task):
            task = _judge(ledger, task, checkpoint, settings)
            continue
        step = _work_before_round(ledger, task, settings) or halt_before_round(task)
        if isinstance(step, Halted):
            return ledger.append(step)
        if step:
            task = step
            continue
        task, checkpoint = rounds.play(ledger, task, _whose_round(ledger, task, agent), settings)
        assert task.last_round
        if halt := _halt_after(task, task.last_round, waited):
            return ledger.append(halt)
        if task.last_round.outcome == "limit":
            waited += wait_for_limit(settings, task.last_round.until, waited)
            task = ledger.load()  # Hours may have passed, with feedback or new limits.
        else:
            waited = 0
    return task


def _judge(ledger: TaskLedger, task: Task, checkpoint: Checkpoint | None, settings: JobSettings) -> Task:
    """Verify the last round's checkpoint or, if this driver played no round, the worktree as it is."""
    checkpoint = checkpoint or checkpoints.take(Worktree(ledger.project, task.name), task, by_agent=True)
    task = verify.judge(ledger, task, checkpoint, stopping=settings.stopping)
    if task.state == "verify-failed":
        ledger.project.say(f"{task.name}: {one_line(task.reason, 200)}")
    return task


def _work_before_round(ledger: TaskLedger, task: Task, settings: JobSettings) -> Task | Halted | None:
    for extension in extensions.of(ledger.project, task):
        if done := extension.work_before_round(ledger, task, settings):
            return done
    return None


def _whose_round(ledger: TaskLedger, task: Task, agent: Agent) -> Agent:
    stage = task.steps and task.steps.writer
    return preflight.agent_for(ledger.project, task.worker, stage=stage) if stage else agent


def _halt_after(task: Task, ended: RoundEnded, waited: float) -> Halted | None:
    # Feedback that came in meanwhile may be the very answer that the worker needs.
    if ended.outcome == "blocked" and not task.feedback:
        return Halted(state="blocked", reason=f"the worker needs a person: {ended.message or 'it gave no reason'}")
    if ended.outcome == "login":
        fix = f"start {task.agent} yourself and log in, then run the task again"
        return Halted(state="failed", reason=f"{task.agent} is not logged in: {ended.message}\n{fix}")
    if ended.outcome == "limit" and max(waited, (ended.until or 0) - time.time()) > LONGEST_WAIT:
        return Halted(state="failed", reason=f"{task.agent} is at a limit that lasts over a day: {ended.message}")
    if ended.outcome == "stopped" and (spent := over_budget(task)):
        return Halted(state="budget-exceeded", reason=spent[0])
    return None


def wait_for_limit(settings: JobSettings, until: float | None, waited: float) -> float:
    """Sleep until the client's limit lifts or, if it did not say, for as long again as we have so far."""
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
