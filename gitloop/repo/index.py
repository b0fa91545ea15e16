"""A summary of every task, kept so that a listing need not verify 10,000 ledgers again.

It is derived, and only ever chooses which tasks to show or load: no decision rests on it. An entry is used only
while its ledger's tip, the policy and our version are what they were when it was made.
"""

import json
from typing import Any

from gitloop import __version__
from gitloop.model.summary import SHAPE, Summary, broken, summarise
from gitloop.model.task import FINISHED, Task
from gitloop.repo import many, tasks
from gitloop.repo.project import Project, replace
from gitloop.repo.tasks import TASKS, Broken, TaskLedger


def summaries(project: Project) -> dict[str, Summary]:
    edition = f"{__version__} {SHAPE} {project.trust.tip}"
    stored = _read(project, edition)
    tips = tasks.tips(project)

    def current(name: str) -> bool:
        entry, tip = stored.get(name), tips[name]
        return bool(
            entry and entry["tip"] == tip and (entry["state"] in FINISHED or project.seen(TASKS + name) in (tip, None))
        )

    stale = [name for name in tips if not current(name)]
    fresh = dict(zip(stale, many.each(lambda name: summary(TaskLedger(project, name)), stale), strict=True))
    found = {name: fresh.get(name) or stored[name] for name in sorted(tips)}
    if found != stored:
        try:
            replace(project.local / "index", json.dumps([edition, found]).encode())
        except OSError:
            pass  # A read-only repository is only slower.
    return found


def summary(ledger: TaskLedger) -> Summary:
    reading = ledger.read()
    try:
        return summarise(ledger.fold(reading)) | {"tip": reading.tip}
    except Broken as error:
        # Never reused, since a fetch can mend it without moving its ref.
        return broken(ledger.name, error.fault, error.hint) | {"tip": ""}


def in_state(project: Project, *states: str) -> list[Task]:
    """Loaded and verified afresh."""
    names = (name for name, each in summaries(project).items() if each["state"] in states)
    return [task for name in names if (task := TaskLedger(project, name).load()).state in states]


def _read(project: Project, edition: str) -> dict[str, Any]:
    try:
        made_for, entries = json.loads((project.local / "index").read_bytes())
        return dict(entries) if made_for == edition else {}
    except (OSError, ValueError, TypeError):
        return {}
