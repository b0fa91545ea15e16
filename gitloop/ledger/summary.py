"""What the records say of a task, as plain values. Every view of a task starts from this."""

from typing import Any

from gitloop.core.next_step import next_step
from gitloop.core.task import FINISHED, State, Task
from gitloop.ledger.lessons import marks

Summary = dict[str, Any]

# Raise it with any change to what a summary holds, so that every index is made again.
SHAPE = 5
# Keys that serve the making of a view, and are no part of one.
PRIVATE = ("next", "tip", "clone", "after_ids", "months", "marks", "output")


def summarise(task: Task) -> Summary:
    checked = task.checked
    landed = [*task.rewritten, *(task.landings[-1].commits if task.landings else ())]
    states: list[State] = [task.state] if task.state in FINISHED else [task.state, "running", "stalled"]
    return {
        "name": task.name,
        "state": task.state,
        "reason": task.reason,
        "goal": task.started.goal,
        "branch": task.started.follows or task.branch,
        "target": task.started.target,
        "base": task.base,
        "commit": task.commit if task.commit != task.base else None,
        "landed_as": next(iter(landed), None) if task.state == "landed" else None,
        "pull_request": task.pull_request if task.landings else None,
        "scope": list(task.started.scope),
        "after": [each.partition("@")[0] for each in task.started.after],
        "agent": "command" if task.worker.command else task.worker.agent or task.agent,
        # For a task with a plan or stages: its kind, whether it is approved, and how many steps are done of the total.
        "plan": task.steps.summary() if task.steps else None,
        "rounds": task.rounds,
        "tokens": task.usage.tokens,
        "cost": round(task.usage.cost, 6),
        "checks": [each.model_dump(exclude={"log"}) for each in checked.trial.results]
        if checked and checked.trial
        else [],
        "feedback": list(task.feedback.values()),
        "accepted_by": list(task.accepted_by),
        "override": task.override,
        "created": task.history[0].entry.record.time,
        "updated": task.history[-1].entry.record.time,
        "months": sorted({step.entry.record.time[:7] for step in task.history}),
        "id": task.id,
        "after_ids": [each.partition("@")[2] for each in task.started.after],
        "clone": task.clone,
        "marks": marks(task),
        "output": task.output and task.output.model_dump(),
        # For each state that this clone may find it in: a `Next`, before any option that only this clone needs.
        "next": {state: list(next_step(task, state)) for state in states},
    }


def broken(name: str, fault: str, hint: str) -> Summary:
    unknown = ("branch", "target", "base", "commit", "landed_as", "pull_request", "agent", "override", "clone", "id")
    empty: Summary = {key: [] for key in ("scope", "after", "after_ids", "months", "checks", "feedback", "accepted_by")}
    known = {
        "name": name,
        "state": "broken",
        "reason": fault,
        "goal": "",
        "plan": None,
        "marks": {},
        "created": "",
        "updated": "",
        "next": {"broken": [hint, None]},
    }
    return known | dict.fromkeys(unknown) | empty | dict.fromkeys(("rounds", "tokens", "cost"), 0)
