"""What the records say of a task, as plain values. Every view of a task starts from this."""

from typing import Any

from gitloop.model.progress import next_command
from gitloop.model.task import FINISHED, Task

Summary = dict[str, Any]


def summarise(task: Task) -> Summary:
    checked = task.checked
    landed = [*task.rewritten, *(task.landings[-1].commits if task.landings else ())]
    states = [task.state, *([] if task.state in FINISHED else ["running", "stalled"])]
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
        "rounds": task.rounds,
        "tokens": task.usage.tokens,
        "cost": round(task.usage.cost, 6),
        "checks": [each.model_dump(exclude={"log"}) for each in checked.trial.results]
        if checked and checked.trial
        else [],
        "feedback": list(task.feedback.values()),
        "accepted_by": [f"agent {d.agent}" if d.agent else key.name for _, key, d in task.acceptances],
        "override": task.override,
        "updated": task.steps[-1].entry.record.time,
        "clone": task.clone,
        # For each state that this clone may find it in: without, and with, leave to call an outside service.
        "next": {state: [next_command(task, state), next_command(task, state, external=True)] for state in states},  # type: ignore[arg-type]
    }


def broken(name: str, fault: str, hint: str) -> Summary:
    unknown = ("branch", "target", "base", "commit", "landed_as", "pull_request", "agent", "override", "clone")
    empty: Summary = {key: [] for key in ("scope", "after", "checks", "feedback", "accepted_by")}
    known = {
        "name": name,
        "state": "broken",
        "reason": fault,
        "goal": "",
        "updated": "",
        "next": {"broken": [hint, hint]},
    }
    return known | dict.fromkeys(unknown) | empty | dict.fromkeys(("rounds", "tokens", "cost"), 0)
