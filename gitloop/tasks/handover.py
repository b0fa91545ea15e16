"""Handing a task to another agent that `loop.agent` lists, when its own is at a limit or out of credit."""

import math
import time
from typing import NamedTuple

from gitloop.agents import catalog
from gitloop.agents.agent import Agent
from gitloop.base.clock import moment
from gitloop.base.errors import LoopError
from gitloop.checks.job_settings import JobSettings
from gitloop.core.records.task import Configured, Halted, RoundBegan, RoundEnded
from gitloop.core.task import Task
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks import preflight
from gitloop.tasks.preflight import NeedsApproval, Permission

# In seconds. A limit that lifts this soon is waited out, since another agent lacks the conversation.
SHORT_WAIT = 120
# How long a limit is taken to last, if the client did not say.
_USUAL_LIMIT = 900


class Successor(NamedTuple):
    agent: Agent
    # When it can work, in seconds since the epoch. It is in the past, unless every agent is at a limit.
    free_at: float


def successor(settings: JobSettings, task: Task, permission: Permission, waited: float) -> Successor | None:
    """Return who takes over after the last round: the first on the list that can work, or else the soonest.

    A try stands for its agent, and a stage names its own, so neither is handed over.
    """
    ended, listed = task.last_round, catalog.listed(settings.project.config)
    if not ended or task.agent not in listed or task.started.try_of or (task.steps and task.steps.kind == "stages"):
        return None
    now = time.time()
    if ended.outcome == "limit" and ended.until and max(ended.until - now, waited) < SHORT_WAIT:
        return None
    free_at = _free_at(task)
    # An agent that took over, and turns out to have no login, gives the task back.
    took_over = ended.outcome == "login" and len(free_at) > 1
    if ended.outcome not in ("limit", "credit") and not took_over:
        return None
    for name in sorted(listed, key=lambda name: max(free_at.get(name, 0), now)):
        if name == task.agent or free_at.get(name) == math.inf:
            return None
        if agent := _if_allowed(settings, task, name, permission):
            return Successor(agent, free_at.get(name, 0))
    return None


def _free_at(task: Task) -> dict[str, float]:
    """Return when each agent that was refused since the last halt can work again. Infinity: when a person has acted."""
    found: dict[str, float] = {}
    agent = ""
    for entry, _, _ in task.history:
        match entry.event:
            case Halted():
                found.clear()
            case RoundBegan():
                agent = entry.event.agent
                found.pop(agent, None)
            case RoundEnded(outcome="credit" | "login"):
                found[agent] = math.inf
            case RoundEnded(outcome="limit", until=until):
                ended = moment(entry.record.time)
                since = ended.timestamp() if ended else time.time()
                found[agent] = max(until or since + _USUAL_LIMIT, since + SHORT_WAIT)
    return found


def _if_allowed(settings: JobSettings, task: Task, name: str, permission: Permission) -> Agent | None:
    """Return the agent if it may see this code and can run here. Otherwise say why not."""
    try:
        agent = catalog.find(name, settings.project.config)
        preflight.clear(settings, agent, permission._replace(ask=None), f"git loop run {task.name}", task)
    except LoopError as error:
        is_unasked = isinstance(error, NeedsApproval) and error.options == "--allow-external"
        hint = f"to allow that: git config --add loop.allowExternal {name}" if is_unasked else error.hint
        settings.project.say(f"{task.name}: {name} cannot take over: {error.message}; {hint}")
        return None
    return agent


def hand_over(ledger: TaskLedger, task: Task, agent: Agent) -> Task:
    """Make `agent` the task's worker. A model that the task named was the other agent's, and is dropped."""
    assert task.last_round
    ledger.project.say(f"{task.name}: {agent.name} takes over from {task.agent}: {task.last_round.message}")
    latest = ledger.load()
    worker = latest.worker.model_copy(update={"agent": agent.name, "model": None})
    return ledger.append(Configured(worker=worker, limits=latest.limits))
