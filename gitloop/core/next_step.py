"""What happens next to a task: whether its worker has anything to do, and what a person should run."""

from typing import Literal, NamedTuple

from gitloop.core.limits import exhausted
from gitloop.core.task import FINISHED, State, Task

# States in which a worker has nothing to do.
SETTLED: tuple[State, ...] = ("verified", "needs-review", "accepted", "landed", "cancelled")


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
    """The command that leads on from a task. `str` puts it into words."""

    verb: Literal[
        "wait",
        "compare",
        "audit",
        "land",
        "log",
        "status",
        "plan",
        "approve",
        "cancel",
        "verify",
        "extend",
        "run",
        "sync",
        "mend",
    ]
    arguments: str = ""

    @property
    def calls_agent(self) -> bool:
        """It may need the user's permission, and must wait for the task's predecessors."""
        return self.verb in ("plan", "extend", "run")

    def __str__(self) -> str:
        # A broken task has no records to go by, so its arguments are the whole hint.
        return self.arguments if self.verb == "mend" else f"git loop {self.verb} {self.arguments}".rstrip()


def next_command(task: Task, state: State) -> str:
    return str(next_step(task, state))


def next_step(task: Task, state: State) -> Next:
    """Return what a person should run. `state` is the task's as this clone sees it."""
    match state:
        case "running":
            return Next("wait", task.name)
        case "verified" | "needs-review" if task.started.try_of and not task.acceptances:
            return Next("compare", task.name)
        case "verified" | "needs-review":
            return Next("audit", task.name)
        case "accepted":
            return Next("land", task.name)
        case "landed":
            return Next("log", task.name)
        case "cancelled":
            return Next("status")
    return _towards_a_verdict(task, state)


def _towards_a_verdict(task: Task, state: State) -> Next:
    name, steps = task.name, task.steps
    if task.acceptances:
        return Next("audit", name)  # An owner waived its failures, and policy wants another auditor.
    if steps and awaits_approval(task):
        to_draft = steps.kind == "plan" and not steps.approved and (task.feedback or not steps.proposal)
        return Next("plan" if to_draft else "approve", name)
    if steps and steps.kind == "stages" and state == "blocked" and not steps.writer:
        return Next("cancel", name)  # No stage may write, so there will never be a change to land.
    if task.by_hand and task.commit == task.base and not task.started.follows and task.state == "open":
        return Next("cancel", name)  # The command that began it was cut short before it recorded a commit.
    if task.by_hand:
        return Next("verify", name)
    spent = exhausted(task)
    if spent and wants_round(task):
        return Next("extend", f"{name} {spent[1]} --run")
    return Next("run", name)
