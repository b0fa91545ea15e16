"""The command that leads on from a task, given what this clone knows beside its records."""

from gitloop.model.progress import SETTLED
from gitloop.model.summary import Summary, summarise
from gitloop.repo import tasks
from gitloop.repo.project import Project
from gitloop.repo.tasks import Broken, TaskLedger


def command(project: Project, summary: Summary, state: str) -> str:
    """`state` is the task's as this clone sees it."""
    plain: str = summary["next"][state][0]
    if not plain.startswith(("git loop run", "git loop extend", "git loop plan")):
        return plain
    ledger = TaskLedger(project, summary["name"])
    try:
        earlier = tasks.predecessors(project, ledger.load()) if summary["after"] else []
    except Broken as error:
        return error.hint
    for task in earlier:
        if task.state not in SETTLED:
            return command(project, summarise(task), TaskLedger(project, task.name).state(task))
    return " ".join([plain, *sorted(_options(ledger, summary["agent"]))])


def _options(ledger: TaskLedger, agent: str | None) -> set[str]:
    """What the last preflight lacked, and leave for an outside service unless that stands."""
    options = set((ledger.project.recall(f"run/{ledger.name}/lacks") or "").split())
    allowed = ledger.project.config.get("loop.allowexternal", ())
    given = agent == "command" or (agent in allowed if agent else bool(allowed))
    if not given and not ledger.marked("external"):
        options.add("--allow-external")
    return options
