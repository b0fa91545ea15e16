"""What happens next to a task: when its driver must halt, and what a person should run."""

from typing import Literal, NamedTuple

from gitloop.base.text import counted
from gitloop.core.records.envelope import Entry
from gitloop.core.records.report import Usage
from gitloop.core.records.task import Halted, OnCommit, RoundBegan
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


def open_round(task: Task) -> Entry | None:
    """The record of a round that began and has not ended: it is under way, or its driver died."""
    events = (step.entry for step in reversed(task.history))
    last = next((entry for entry in events if isinstance(entry.event, RoundBegan | OnCommit)), None)
    return last if last and isinstance(last.event, RoundBegan) else None


def over_budget(task: Task, usage: Usage | None = None, seconds: float = 0) -> tuple[str, str] | None:
    """The budget that is used up, counting a round in progress, and the option that extends it."""
    limits, used = task.limits, task.usage + (usage or Usage())
    if limits.tokens and used.tokens >= limits.tokens:
        return f"it used its budget of {limits.tokens:,} tokens", f"--tokens {limits.tokens}"
    if limits.cost and used.cost >= limits.cost:
        return f"it used its budget of ${limits.cost:g}", f"--cost {limits.cost:g}"
    if limits.seconds and task.seconds + seconds >= limits.seconds:
        return f"it used its budget of {limits.seconds:g} seconds", f"--seconds {limits.seconds:g}"
    return None


def exhausted(task: Task) -> tuple[str, str] | None:
    if task.spent - bool(open_round(task)) >= task.limits.rounds:
        return f"it used its {counted(task.limits.rounds, 'round')}", "--rounds 5"
    return over_budget(task)


def halt_before_round(task: Task) -> Halted | None:
    """Why the driver must not begin another round, if it must not."""
    streaks, limits = task.streaks, task.limits
    last = f": {task.reason}" if task.reason else ""
    failed_check = task.state == "verify-failed"
    if streaks.errors >= limits.errors:
        return Halted(state="failed", reason=f"the worker failed {counted(streaks.errors, 'time')} in a row{last}")
    if streaks.failures >= ((task.steps and task.steps.tries) or limits.failures):
        return Halted(
            state="verify-failed", reason=f"{counted(streaks.failures, 'verification')} failed in a row{last}"
        )
    if streaks.idle >= limits.idle_rounds:
        reason = f"the worker changed nothing in {counted(streaks.idle, 'round')} in a row{last}"
        reason += f"\ntell it more: git loop feedback {task.name} TEXT; or edit its worktree: git loop show {task.name}"
        if task.rejected:
            reason += f"\nif it is right as it is: git loop verify {task.name} --drop-feedback"
        return Halted(state="verify-failed" if failed_check else "failed", reason=reason)
    if spent := exhausted(task):
        state = "verify-failed" if failed_check else "failed" if streaks.errors else "budget-exceeded"
        return Halted.model_validate({"state": state, "reason": spent[0] + last})
    return None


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
