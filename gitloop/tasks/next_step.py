"""The command that leads on from a task, given what this clone knows beside its records."""

import shlex
from collections.abc import Mapping

from gitloop.core.next_step import SETTLED, Next
from gitloop.core.task import FINISHED, Task
from gitloop.ledger import remotes, tasks
from gitloop.ledger.local_state import LocalState
from gitloop.ledger.project import Project
from gitloop.ledger.summary import Facts, Summary, next_of, summarise
from gitloop.ledger.tasks import Broken, TaskLedger, live_state


def of_summary(
    project: Project, summary: Summary, state: str, by_id: Mapping[str, Summary] = {}, *, external: bool = False
) -> Next:
    """Return what a person should run.

    `state` is the task's as this clone sees it. `by_id` saves verifying the ledgers of its predecessors.

    `external`: the command at hand was given leave for an outside service, and the next is to have it too.
    """
    step, ledger = next_of(summary, state), TaskLedger(project, summary["name"])
    if summary["accepted_by"] and state not in ("accepted", "running", *FINISHED) and _has_accepted(project, summary):
        return Next("sync")  # Policy wants another auditor, who needs the records.
    if not step.calls_agent:
        return step
    try:
        earlier = _summarised(summary, by_id) or list(map(summarise, _loaded(ledger, summary)))
    except Broken as error:
        return Next("mend", error.hint)
    if first := next((each for each in earlier if each["state"] not in SETTLED), None):
        return of_summary(project, first, live_state(project, first["name"], first["state"], first["clone"]), by_id)
    auditor = ledger.local.auditor if step.verb != "plan" else None
    options = _missing_permission(ledger, summary["agent"]) | ({"--allow-external"} if external else set())
    words = [step.arguments, *(["--auditor", shlex.quote(auditor)] if auditor else ()), *sorted(options)]
    return step._replace(arguments=" ".join(words))


def of_task(ledger: TaskLedger, task: Task) -> Next:
    return of_summary(ledger.project, summarise(task), ledger.state(task))


def push(project: Project, task: Facts) -> str | None:
    """Return, for a landed task, the push that a remote's copy of its target still lacks."""
    landed_as, target = task["landed_as"], task["target"]
    if not (landed_as and target):
        return None
    for remote, theirs in remotes.tips_of(project, target):
        return None if project.store.contains(theirs, landed_as) else shlex.join(["git", "push", remote, target])
    return None


def _has_accepted(project: Project, summary: Summary) -> bool:
    return bool(LocalState(project, summary["name"]).accepted == summary["commit"])


def _loaded(ledger: TaskLedger, summary: Summary) -> list[Task]:
    return tasks.predecessors(ledger.project, ledger.load()) if summary["after"] else []


def _summarised(summary: Summary, by_id: Mapping[str, Summary]) -> list[Summary]:
    """Its predecessors, earliest first; or none, if one of them has no summary."""
    found, seen = [], set()
    stack = [(each, False) for each in reversed(summary["after_ids"])]
    while stack:
        task_id, expanded = stack.pop()
        if task_id not in by_id:
            return []
        if expanded:
            found.append(by_id[task_id])
        elif task_id not in seen:
            seen.add(task_id)
            stack += [(task_id, True), *((each, False) for each in reversed(by_id[task_id]["after_ids"]))]
    return found


def _missing_permission(ledger: TaskLedger, agent: str | None) -> set[str]:
    """What the last preflight lacked, and leave for an outside service unless that stands."""
    options = set((ledger.local.lacks or "").split())
    allowed = ledger.project.config.get("loop.allowexternal", ())
    given = agent == "command" or (agent in allowed if agent else bool(allowed))
    if not given and not ledger.local.external:
        options.add("--allow-external")
    return options
