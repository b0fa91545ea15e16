"""What is shown of a task, everywhere."""

from typing import Any

from gitloop.model.progress import next_command
from gitloop.model.task import Task
from gitloop.repo import tasks
from gitloop.repo.project import Project
from gitloop.repo.tasks import Broken, TaskLedger
from gitloop.repo.worktrees import Worktree

View = dict[str, Any]


def view(project: Project, name: str) -> View:
    ledger = TaskLedger(project, name)
    try:
        return of_task(ledger, ledger.load())
    except Broken as error:
        blank = dict.fromkeys(("branch", "worktree", "base", "commit", "goal", "target", "agent", "override"))
        return {
            "name": name,
            "state": "broken",
            **blank,
            "rounds": 0,
            "tokens": 0,
            "cost": 0,
            "reason": error.fault,
            "next_command": error.hint,
        }


def views(project: Project) -> list[View]:
    project.trust  # noqa: B018 - with no task to load, a broken policy would go unseen
    return [view(project, name) for name in sorted(tasks.tips(project))]


def of_task(ledger: TaskLedger, task: Task) -> View:
    project, state, worktree = ledger.project, ledger.state(task), Worktree(ledger.project, task.name)
    has_worktree = worktree.path.is_dir()
    waiting = state == "running" and project.recall(f"run/{task.name}/waiting")
    reason = {"stalled": "its driver is gone; its edits are kept", "running": ""}.get(state, task.reason)
    checked = task.checked
    return {
        "name": task.name,
        "state": state,
        "reason": f"at a rate or usage limit, waiting until {waiting}" if waiting else reason,
        "goal": task.started.goal,
        "branch": task.branch if has_worktree else task.started.follows or task.branch,
        "worktree": str(worktree.path) if has_worktree else None,
        "target": task.started.target,
        "base": task.base,
        "commit": task.commit if task.commit != task.base else None,
        "landed_as": next(iter(task.landings[-1].commits), None) if state == "landed" and task.landings else None,
        "scope": task.started.scope,
        "after": [each.partition("@")[0] for each in task.started.after],
        "agent": task.agent or task.worker.agent,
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
        "next_command": next_command(task, state, external=_needs_leave(ledger, task)),
    }


def _needs_leave(ledger: TaskLedger, task: Task) -> bool:
    allowed = ledger.project.config.get("loop.allowexternal", ())
    agent = task.worker.agent or task.agent
    return (
        task.worker.command is None and not ledger.marked("external") and not (agent in allowed if agent else allowed)
    )


def transitions(task: Task) -> list[View]:
    return [
        {
            "record": entry.oid,
            "time": entry.record.time,
            "kind": entry.record.kind,
            "from": before,
            "to": after,
            "actor": entry.signer.name,
            "reason": entry.event.headline(),
            "tool": entry.record.tool,
        }
        for entry, before, after in task.steps
    ]


def recovery(project: Project, name: str | None) -> View:
    """The situation, rebuilt from the records alone, and the next safe step. It changes nothing."""
    if name is None:
        lists = {key: list[object]() for key in ("missing_evidence", "artifact_manifest", "transitions")}
        advice = {"next_safe_action": "no task is unfinished", "next_safe_command": "git loop status"}
        return {
            **dict.fromkeys(("current_phase", "state", "reason")),
            **lists,
            **advice,
            "recovery_decision": "RESUMABLE",
        }
    ledger, seen = TaskLedger.named(project, name), view(project, name)
    task = ledger.load() if seen["state"] != "broken" else None
    missing = [file.path for file in ledger.evidence.faults(task.manifest)] if task else []
    blocked = task is None or bool(missing) or seen["state"] == "blocked"
    action = (
        "repair its evidence"
        if missing
        else _ACTIONS.get(seen["state"], "run the worker again, on the edits that it has")
    )
    if task and task.by_hand and seen["next_command"].startswith("git loop verify"):
        action = "finish the change, then verify it"
    return {
        **seen,
        "current_phase": name,
        "missing_evidence": missing,
        "artifact_manifest": [file.model_dump() for file in task.manifest] if task else [],
        "transitions": transitions(task) if task else [],
        "next_safe_action": action,
        "next_safe_command": "git loop fsck --repair" if missing else seen["next_command"],
        "recovery_decision": "BLOCKED" if blocked else "RESUMABLE",
    }


_ACTIONS = {
    "open": "run the worker",
    "running": "wait for it",
    "verified": "audit it",
    "needs-review": "audit it",
    "accepted": "land it",
    "blocked": "remove what blocks it, then go on",
    "budget-exceeded": "extend its limits, or cancel it",
    "broken": "repair its records",
    "landed": "nothing: it is done",
    "cancelled": "nothing: it was cancelled",
}
