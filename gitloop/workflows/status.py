"""What is shown of a task, everywhere: its summary, and what is true of it on this machine."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gitloop.model.progress import SETTLED
from gitloop.model.summary import PRIVATE, Summary, summarise
from gitloop.model.task import FINISHED, Task
from gitloop.repo import index
from gitloop.repo.project import Project
from gitloop.repo.tasks import TaskLedger, live_state
from gitloop.repo.worktrees import Worktree
from gitloop.workflows import onward

View = dict[str, Any]

# Each view's `group`, with its states, in the order that a person needs them: what holds up other work, what can be
# decided at once, what went wrong, and then what asks nothing of them.
GROUPS = {
    "needs-you": (
        *("broken", "blocked", "awaiting-approval", "needs-review", "verified", "accepted"),
        *("conflict", "verify-failed", "failed", "budget-exceeded", "stalled"),
    ),
    "running": ("running",),
    "waiting": ("rework", "stopped", "open"),
    "finished": FINISHED,
}
TITLES = {"needs-you": "Needs you", "running": "Running", "waiting": "Waiting", "finished": "Finished"}
TO_DECIDE = ("needs-review", "verified")
_GROUP_OF = {state: group for group, states in GROUPS.items() for state in states}


def view(project: Project, name: str) -> View:
    return _here(project, index.summary(TaskLedger(project, name)))


def views(project: Project, *, finished: bool = True) -> list[View]:
    """By group and state, and within those whichever has waited longest. Finished tasks come last, newest first."""
    summaries = index.summaries(project).values()
    by_id = {summary["id"]: summary for summary in summaries}
    unfinished = [_here(project, each, by_id) for each in summaries if each["state"] not in FINISHED]
    groups, states = list(GROUPS), list(_GROUP_OF)
    unfinished.sort(key=lambda task: (groups.index(task["group"]), states.index(task["state"]), task["updated"]))
    done = [_here(project, each) for each in summaries if each["state"] in FINISHED] if finished else []
    return unfinished + sorted(done, key=lambda task: task["updated"], reverse=True)


def feature_views(project: Project, wanted: Callable[[str], bool] = lambda closed_at: False) -> list[View]:
    """Most repositories have no feature, and need not import what reads one."""
    if not (project.store.names("refs/loop/features/") or (project.local / "seen" / "features").is_dir()):
        return []
    from gitloop.workflows import feature_views

    return feature_views.views(project, wanted)


def together(features: Sequence[View], tasks: Sequence[View]) -> list[View]:
    """In each group, features stand before tasks."""
    return sorted([*features, *tasks], key=lambda each: list(GROUPS).index(each["group"]))


def to_decide(project: Project, names: Sequence[str] = ()) -> list[View]:
    """The tasks that wait for an auditor, among those named if any are."""
    named = [view(project, TaskLedger.named(project, name).name) for name in dict.fromkeys(names)]
    return [task for task in named or views(project, finished=False) if task["state"] in TO_DECIDE]


def of_task(ledger: TaskLedger, task: Task) -> View:
    return _here(ledger.project, summarise(task))


def _here(project: Project, summary: Summary, by_id: Mapping[str, Summary] = {}) -> View:
    name, state = summary["name"], summary["state"]
    shown = summary.copy()
    for key in PRIVATE:
        shown.pop(key, None)
    if state in (*FINISHED, "broken"):
        shown.update(group=_GROUP_OF[state], worktree=None, next_command=summary["next"][state][0])
        return shown
    state = live_state(project, name, state, summary["clone"])
    path = Worktree(project, name).path
    shown |= {"state": state, "group": _GROUP_OF[state], "next_command": _next(project, summary, state, by_id)}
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


def _next(project: Project, summary: Summary, state: str, by_id: Mapping[str, Summary]) -> str:
    """Following a task's predecessors verifies their ledgers, so a listing follows their summaries if it has them."""
    if summary["after"] and summary["next"][state][0].split()[2] in ("run", "extend", "plan"):
        earlier = _predecessors(summary, by_id)
        if earlier is not None:
            first = next((each for each in earlier if each["state"] not in SETTLED), summary)
            state = live_state(project, first["name"], first["state"], first["clone"])
            summary = first | {"after": []}
    return onward.command(project, summary, state)


def _predecessors(summary: Summary, by_id: Mapping[str, Summary]) -> list[Summary] | None:
    """Earliest first. None if one of them has no summary."""
    found, seen = [], set()
    stack = [(each, False) for each in reversed(summary["after_ids"])]
    while stack:
        task_id, expanded = stack.pop()
        if task_id not in by_id:
            return None
        if expanded:
            found.append(by_id[task_id])
        elif task_id not in seen:
            seen.add(task_id)
            stack += [(task_id, True), *((each, False) for each in reversed(by_id[task_id]["after_ids"]))]
    return found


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
        "group": "needs-you" if again or request.ci == "failing" else "waiting",
    }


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
