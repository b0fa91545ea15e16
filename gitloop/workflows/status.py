"""What is shown of a task, everywhere: its summary, and what is true of it on this machine."""

import json
from typing import Any

from gitloop.model.summary import Summary, summarise
from gitloop.model.task import FINISHED, Task
from gitloop.repo import index
from gitloop.repo.project import Project
from gitloop.repo.tasks import TaskLedger, live_state
from gitloop.repo.worktrees import Worktree

View = dict[str, Any]


def view(project: Project, name: str) -> View:
    return _here(project, index.summary(TaskLedger(project, name)))


def views(project: Project) -> list[View]:
    return [_here(project, summary) for summary in index.summaries(project).values()]


def of_task(ledger: TaskLedger, task: Task) -> View:
    return _here(ledger.project, summarise(task))


def _here(project: Project, summary: Summary) -> View:
    name, state = summary["name"], summary["state"]
    shown = {key: value for key, value in summary.items() if key not in ("next", "tip", "clone")}
    if state in (*FINISHED, "broken"):
        return shown | {"worktree": None, "next_command": summary["next"][state][0]}
    state = live_state(project, name, state, summary["clone"])
    path = Worktree(project, name).path
    shown |= {"state": state, "next_command": summary["next"][state][_needs_leave(project, summary)]}
    shown |= {"worktree": str(path), "branch": f"loop/{name}"} if path.is_dir() else {"worktree": None}
    if state == "stalled":
        shown["reason"] = "its driver is gone; its edits are kept"
    elif state == "running" and live_state(project, name, "open", "") == "open":
        shown["reason"] = f"another clone is running it; if that machine is dead: git loop claim {name} --take-over"
        shown["next_command"] = "git loop sync"
    elif state == "running":
        waiting = project.recall(f"run/{name}/waiting")
        shown["reason"] = f"at a rate or usage limit, waiting until {waiting}" if waiting else ""
    elif state == "accepted" and summary["pull_request"]:
        shown |= _request(project, name, summary["pull_request"])
    return shown


def _request(project: Project, name: str, url: str) -> View:
    """As the last `sync` found it."""
    from gitloop.repo.forge import Request

    last = project.recall(f"run/{name}/request")
    request = Request(**json.loads(last)) if last else Request(url, "open", "unknown", False)
    again = request.conflicts or request.state == "closed"
    command = f"git loop land {name}" if again else "git loop sync"
    return {
        "reason": f"{url}: {request.summary}",
        "ci": request.ci,
        "conflicts": request.conflicts,
        "next_command": command,
    }


def _needs_leave(project: Project, summary: Summary) -> bool:
    allowed, agent = project.config.get("loop.allowexternal", ()), summary["agent"]
    given = agent == "command" or (agent in allowed if agent else bool(allowed))
    return not given and not TaskLedger(project, summary["name"]).marked("external")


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
