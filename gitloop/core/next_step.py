"""What happens next to a task: whether its worker has anything to do, and what a person should run."""

from typing import Literal, NamedTuple

from gitloop.core.limits import exhausted
from gitloop.core.task import FINISHED, State, Task

# States in which a worker has nothing to do.
SETTLED: tuple[State, ...] = ("verified", "needs-review", "accepted", "landed", "cancelled")
# States whose next command depends on nothing else.
_PLAIN = {
    "running": "git loop wait {}",
    "verified": "git loop audit {}",
    "needs-review": "git loop audit {}",
    "accepted": "git loop land {}",
    "landed": "git loop log {}",
    "cancelled": "git loop status",
}


def awaits_approval(task: Task) -> bool:
    unapproved = task.steps is not None and not task.steps.approved and task.state not in FINISHED
    return unapproved or task.state == "awaiting-approval"


def at_rest(task: Task) -> bool:
    """Whether a worker has nothing to do, or may do nothing yet."""
    return task.state in SETTLED or awaits_approval(task)


def wants_round(task: Task) -> bool:
    """Whether the worker must go again before its work is judged."""
    return not task.reported_done or bool(task.feedback and (task.steps is None or task.steps.listens))


class Next(NamedTuple):
    command: str
    # The agent that it would call, which may need the user's leave and must wait for the task's predecessors.
    calls: Literal["planner", "worker"] | None = None


def next_command(task: Task, state: State) -> str:
    return next_step(task, state).command


def next_step(task: Task, state: State) -> Next:
    """`state` is the task's as this clone sees it."""
    name, steps = task.name, task.steps
    if state in _PLAIN:
        return Next(_PLAIN[state].format(name))
    if task.acceptances:
        return Next(_PLAIN["verified"].format(name))  # An owner waived its failures, and policy wants another auditor.
    if steps and awaits_approval(task):
        to_draft = steps.kind == "plan" and not steps.approved and (task.feedback or not steps.proposal)
        return Next(f"git loop plan {name}", "planner") if to_draft else Next(f"git loop approve {name}")
    if steps and steps.kind == "stages" and state == "blocked" and not steps.writer:
        return Next(f"git loop cancel {name}")  # No stage may write, so there will never be a change to land.
    if task.by_hand and task.commit == task.base and not task.started.follows and task.state == "open":
        return Next(f"git loop cancel {name}")  # The command that began it was cut short before it recorded a commit.
    if task.by_hand:
        return Next(f"git loop verify {name}")
    if (spent := exhausted(task)) and wants_round(task):
        return Next(f"git loop extend {name} {spent[1]} --run", "worker")
    return Next(f"git loop run {name}", "worker")
