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

    `external`: the command at hand was allowed to use an outside service, and the next is to be allowed too.
    """
    step = next_of(summary, state)
    ledger = TaskLedger(project, summary["name"])
    if summary["accepted_by"] and state not in ("accepted", "running", *FINISHED) and _has_accepted(project, summary):
        return Next("sync")  # Policy wants another auditor, who needs the records.
    if not step.calls_agent:
        return step
    try:
        earlier = _predecessor_summaries(summary, by_id) or list(map(summarise, _load_predecessors(ledger, summary)))
    except Broken as error:
        return Next("mend", error.hint)
    for predecessor in earlier:
        if predecessor["state"] not in SETTLED:
            its_state = live_state(project, predecessor["name"], predecessor["state"], predecessor["clone"])
            return of_summary(project, predecessor, its_state, by_id)
    auditor = ledger.local.auditor if step.verb != "plan" else None
    options = _missing_permission(ledger, summary["agent"])
    if external or (auditor and lacks_external(ledger, auditor)):
        options.add("--allow-external")
    words = [step.arguments]
    if auditor:
        words += ["--auditor", shlex.quote(auditor)]
    words += sorted(options)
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


def _load_predecessors(ledger: TaskLedger, summary: Summary) -> list[Task]:
    return tasks.predecessors(ledger.project, ledger.load()) if summary["after"] else []


def _predecessor_summaries(summary: Summary, by_id: Mapping[str, Summary]) -> list[Summary]:
    """Return its predecessors' summaries, earliest first; or none at all, if `by_id` lacks one."""
    found = []
    seen = set()
    stack = [(task_id, False) for task_id in reversed(summary["after_ids"])]
    while stack:
        task_id, expanded = stack.pop()
        if task_id not in by_id:
            return []
        if expanded:
            found.append(by_id[task_id])
        elif task_id not in seen:
            seen.add(task_id)
            stack.append((task_id, True))
            stack += [(earlier_id, False) for earlier_id in reversed(by_id[task_id]["after_ids"])]
    return found


def _missing_permission(ledger: TaskLedger, agent: str | None) -> set[str]:
    """Return the options that the last preflight lacked, and `--allow-external` unless that is already allowed."""
    options = set((ledger.local.lacks or "").split())
    if lacks_external(ledger, agent):
        options.add("--allow-external")
    return options


def lacks_external(ledger: TaskLedger, agent: str | None) -> bool:
    """Return True if the user has yet to let this task's agent call its service."""
    allowed = ledger.project.config.get("loop.allowexternal", ())
    given = agent == "command" or (agent in allowed if agent else bool(allowed))
    if given or ledger.local.external:
        return False
    from gitloop.agents import catalog

    return not catalog.is_local(agent, ledger.project.config)
