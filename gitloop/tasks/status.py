"""What is shown of a task, everywhere: its summary, and what is true of it on this machine."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, NotRequired, cast

from gitloop.base import locks
from gitloop.base.text import listing, printable, tail
from gitloop.core.records.task import File
from gitloop.core.task import FINISHED, State, Task
from gitloop.ledger import index
from gitloop.ledger.evidence import Evidence
from gitloop.ledger.local_state import LocalState
from gitloop.ledger.project import Project
from gitloop.ledger.summary import PRIVATE, Facts, Summary, next_of, summarise
from gitloop.ledger.tasks import TaskLedger, live_state
from gitloop.tasks import conflicts, next_step
from gitloop.worktrees.checkout import Checkout

Group = Literal["needs-you", "running", "waiting", "finished"]


class TaskView(Facts):
    """What the terminal, Markdown, the page and `--json` all show of a task."""

    group: Group
    next_command: str
    worktree: str | None
    # The files in which work that has passed conflicts with its target as it now is.
    target_conflicts: NotRequired[list[str]]
    # Of its pull request, while one is open.
    ci: NotRequired[str]
    conflicts: NotRequired[bool]


# A task's view or a feature's, for what shows both alike.
View = Mapping[str, Any]


# Each view's `group`, with its states, in the order that a person needs them: what holds up other work, what can be
# decided at once, what went wrong, and then what asks nothing of them.
GROUPS: dict[Group, tuple[State, ...]] = {
    "needs-you": (
        "broken",
        "blocked",
        "awaiting-approval",
        "needs-review",
        "verified",
        "accepted",
        "conflict",
        "verify-failed",
        "failed",
        "budget-exceeded",
        "stalled",
    ),
    "running": ("running",),
    "waiting": ("rework", "stopped", "open"),
    "finished": FINISHED,
}
TITLES = {"needs-you": "Needs you", "running": "Running", "waiting": "Waiting", "finished": "Finished"}
TO_DECIDE = ("needs-review", "verified")
_GROUP_OF = {state: group for group, states in GROUPS.items() for state in states}


def view(project: Project, name: str) -> TaskView:
    return _local_view(project, index.summary(TaskLedger(project, name)))


def views(project: Project, *, finished: bool = True) -> list[TaskView]:
    return views_of(project, index.summaries(project).values(), finished=finished)


def views_of(project: Project, summaries: Collection[Summary], *, finished: bool = True) -> list[TaskView]:
    """Return the views by group and state, and then longest wait first. Finished tasks come last, newest first."""
    by_id = {summary["id"]: summary for summary in summaries if summary["id"]}
    unfinished = [_local_view(project, summary, by_id) for summary in summaries if summary["state"] not in FINISHED]
    groups, states = list(GROUPS), list(_GROUP_OF)
    unfinished.sort(key=lambda task: (groups.index(task["group"]), states.index(task["state"]), task["updated"]))
    done = [_local_view(project, summary) for summary in summaries if summary["state"] in FINISHED] if finished else []
    return unfinished + sorted(done, key=lambda task: task["updated"], reverse=True)


def together(features: Sequence[View], tasks: Sequence[View]) -> list[View]:
    """Return features and tasks as one list, by group. In each group, features come first."""
    return sorted([*features, *tasks], key=lambda shown: list(GROUPS).index(shown["group"]))


def to_decide(project: Project, names: Sequence[str] = ()) -> list[TaskView]:
    """Return the tasks that wait for an auditor, among those named if any are."""
    named = [view(project, TaskLedger.named(project, name).name) for name in dict.fromkeys(names)]
    return [task for task in named or views(project, finished=False) if task["state"] in TO_DECIDE]


def of_task(ledger: TaskLedger, task: Task) -> TaskView:
    return _local_view(ledger.project, summarise(task))


def _local_view(project: Project, summary: Summary, by_id: Mapping[str, Summary] = {}) -> TaskView:
    """Return a summary as this clone sees it."""
    name, state = summary["name"], summary["state"]
    shown = cast(TaskView, {key: value for key, value in summary.items() if key not in PRIVATE})
    if state in (*FINISHED, "broken"):
        shown.update({"group": _GROUP_OF[state], "worktree": None, "next_command": str(next_of(summary, state))})
        return shown
    state = live_state(project, name, state, summary["clone"])
    command = str(next_step.of_summary(project, summary, state, by_id))
    shown.update({"state": state, "group": _GROUP_OF[state], "next_command": command, "worktree": None})
    path = Checkout(project, name).path
    if path.is_dir():
        shown.update({"worktree": str(path), "branch": f"loop/{name}"})
    if state == "stalled":
        shown["reason"] = "its driver is gone; its edits are kept"
    elif state == "running":
        _add_progress(shown, TaskLedger(project, name))
    elif state == "accepted" and summary["pull_request"]:
        _add_request(shown, LocalState(project, name), summary["pull_request"])
    elif summary["output"] and summary["reason"]:
        output = Evidence(project, name).output(File(**summary["output"]))
        shown["reason"] = printable(f"{summary['reason']}\n{tail(output, 20)}").rstrip()
    if state in (*TO_DECIDE, "accepted") and not summary["pull_request"]:
        _add_conflicts(shown, project)
    if shown["group"] == "needs-you" and not _can_act(project, summary, state):
        shown["group"] = "waiting"
    number = (summary["pull_request"] or "").rpartition("/")[2]
    if number.isdecimal() and state in TO_DECIDE and shown["group"] == "needs-you" and not summary["agent"]:
        shown["next_command"] = f"git loop accept --pr {number}"
    return shown


def needs_someone(shown: View) -> bool:
    """Return True if a task waits for a person, even one who is not this clone's user."""
    is_anothers = _GROUP_OF[shown["state"]] == "needs-you" and not shown["pull_request"]
    return shown["group"] == "needs-you" or is_anothers


def _can_act(project: Project, summary: Summary, state: State) -> bool:
    """Return False if the task waits for other people than the user."""
    concerned = summary["concerned"]
    if concerned is None or (summary["clone"] == project.clone and state not in TO_DECIDE):
        return True
    return not project.people.isdisjoint(concerned)


def _add_conflicts(shown: TaskView, project: Project) -> None:
    """Say so if the task cannot land as it is. Tries are still compared first."""
    if paths := conflicts.foreseen(project, shown):
        shown["target_conflicts"] = paths
        shown["reason"] = f"it now conflicts with {shown['target']} in {listing(paths)}\n{shown['reason']}".rstrip()
        if not shown["try_of"] or shown["accepted_by"]:
            shown["next_command"] = conflicts.update_command(project, shown)


def _add_progress(shown: TaskView, ledger: TaskLedger) -> None:
    """Say where a running task runs, or what it waits for."""
    if not ledger.run.is_running:
        take_over = f"git loop claim {ledger.name} --take-over"
        shown["reason"] = f"another clone is running it; if that machine is dead: {take_over}"
        shown["next_command"] = "git loop sync"
    elif locks.holder(ledger.queue_lock) is not None:
        shown["reason"] = "waiting for another detached task to finish"
    elif until := ledger.local.waiting:
        shown["reason"] = f"at a rate or usage limit, waiting until {until}"
    else:
        shown["reason"] = ""


def _add_request(shown: TaskView, local: LocalState, url: str) -> None:
    """Add its pull request, as the last `sync` found it."""
    from gitloop.forge.state import PullRequestState

    last = local.request
    request = PullRequestState(**json.loads(last)) if last else PullRequestState(url, "open", "unknown", False)
    shown["reason"] = f"{url}: {request.summary}"
    shown["ci"], shown["conflicts"] = request.ci, request.conflicts
    shown["next_command"] = request.next_command(shown["name"])
    shown["group"] = "needs-you" if request.needs_a_person else "waiting"


def transitions(task: Task) -> list[View]:
    """Return a row for each of the task's records, with the states before and after it."""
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
