"""Where a task stands after an interruption, and the next safe step."""

from gitloop.core import sharing
from gitloop.core.next_step import next_step
from gitloop.core.task import Task
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks.status import View, transitions, view

_ACTIONS = {
    "open": "run the worker",
    "running": "wait for it",
    "awaiting-approval": "read the plan or its step, and approve or revise it",
    "verified": "audit it",
    "needs-review": "audit it",
    "accepted": "land it",
    "blocked": "remove what blocks it, then go on",
    "budget-exceeded": "extend its limits, or cancel it",
    "broken": "repair its records",
    "landed": "nothing: it is done",
    "cancelled": "nothing: it was cancelled",
}


def recovery(project: Project, name: str | None) -> View:
    """Return where a task stands, rebuilt from the records alone, and the next safe step. It changes nothing."""
    if name is None:
        return {
            "current_phase": None,
            "state": None,
            "reason": None,
            "missing_evidence": [],
            "artifact_manifest": [],
            "transitions": [],
            "next_safe_action": "no task is unfinished",
            "next_safe_command": "git loop status",
            "recovery_decision": "RESUMABLE",
        }
    ledger = TaskLedger.named(project, name)
    seen = view(project, name)
    task = ledger.load() if seen["state"] != "broken" else None
    missing = _missing_evidence(ledger, task) if task else []
    blocked = task is None or bool(missing) or seen["state"] == "blocked"
    if task and task.by_hand and next_step(task, seen["state"]).verb == "verify":
        action = "finish the change, then verify it"
    elif missing:
        action = "repair its evidence"
    else:
        action = _ACTIONS.get(seen["state"], "run the worker again, on the edits that it has")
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


def _missing_evidence(ledger: TaskLedger, task: Task) -> list[str]:
    """Return the evidence files that are damaged, or are absent though the current work needs them.

    Another clone keeps the evidence of its superseded rounds, and nothing here needs that.
    """
    current = sharing.files(task)
    damaged = ledger.evidence.damaged(task.manifest)
    return [file.path for file in ledger.evidence.faults(task.manifest) if file.path in current or file in damaged]
