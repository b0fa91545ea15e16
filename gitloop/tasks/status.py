"""What is shown of a task, everywhere: its summary, and what is true of it on this machine."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from gitloop.base.text import printable, tail
from gitloop.core.records.task import File
from gitloop.core.task import FINISHED, Task
from gitloop.ledger import index
from gitloop.ledger.evidence import Evidence
from gitloop.ledger.project import Project
from gitloop.ledger.summary import PRIVATE, Summary, summarise
from gitloop.ledger.tasks import TaskLedger, live_state
from gitloop.tasks import next_step
from gitloop.worktrees.worktree import Worktree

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
    return views_of(project, index.summaries(project).values(), finished=finished)


def views_of(project: Project, summaries: Collection[Summary], *, finished: bool = True) -> list[View]:
    """By group and state, and within those whichever has waited longest. Finished tasks come last, newest first."""
    by_id = {summary["id"]: summary for summary in summaries}
    unfinished = [_here(project, each, by_id) for each in summaries if each["state"] not in FINISHED]
    groups, states = list(GROUPS), list(_GROUP_OF)
    unfinished.sort(key=lambda task: (groups.index(task["group"]), states.index(task["state"]), task["updated"]))
    done = [_here(project, each) for each in summaries if each["state"] in FINISHED] if finished else []
    return unfinished + sorted(done, key=lambda task: task["updated"], reverse=True)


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
    path, command = Worktree(project, name).path, next_step.command(project, summary, state, by_id)
    shown |= {"state": state, "group": _GROUP_OF[state], "next_command": command}
    shown |= {"worktree": str(path), "branch": f"loop/{name}"} if path.is_dir() else {"worktree": None}
    if state == "stalled":
        shown["reason"] = "its driver is gone; its edits are kept"
    elif state == "running" and live_state(project, name, "open", "") == "open":
        shown["reason"] = f"another clone is running it; if that machine is dead: git loop claim {name} --take-over"
        shown["next_command"] = "git loop sync"
    elif state == "running":
        waiting = project.recall(f"run/{name}/waiting")
        shown["reason"] = f"at a rate or usage limit, waiting until {waiting}" if waiting else ""
        if project.recall(f"run/{name}/queued"):
            shown["reason"] = "waiting for another detached task to finish"
    elif state == "accepted" and summary["pull_request"]:
        shown |= _request(project, name, summary["pull_request"])
    elif summary["output"] and summary["reason"]:
        output = Evidence(project, name).output(File(**summary["output"]))
        shown["reason"] = printable(f"{summary['reason']}\n{tail(output, 20)}").rstrip()
    return shown


def _request(project: Project, name: str, url: str) -> View:
    """As the last `sync` found it."""
    from gitloop.git.forge import PullRequestState

    last = project.recall(f"run/{name}/request")
    request = PullRequestState(**json.loads(last)) if last else PullRequestState(url, "open", "unknown", False)
    command = request.next_command(name)
    return {
        "reason": f"{url}: {request.summary}",
        "ci": request.ci,
        "conflicts": request.conflicts,
        "next_command": command,
        "group": "needs-you" if command != "git loop sync" or request.ci == "failing" else "waiting",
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
        for entry, before, after in task.history
    ]
