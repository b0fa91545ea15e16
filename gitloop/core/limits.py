"""A task's limits: when its driver must halt."""

from gitloop.base.text import counted
from gitloop.core.records.envelope import Entry
from gitloop.core.records.report import Usage
from gitloop.core.records.task import Halted, OnCommit, RoundBegan
from gitloop.core.task import Task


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
    needs_none = task.steps and task.steps.readers  # Steps that do not write spend no round.
    if task.spent - bool(open_round(task)) >= task.limits.rounds and not needs_none:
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
