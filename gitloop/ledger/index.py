"""What is shown of every task, kept so that a view need not verify 10,000 ledgers again.

It has two tables: each task's summary, and the activity of those that a report or the metrics have asked for. Both
are derived, and no decision rests on either. A row is used only while its ledger's tip, the policy and our version
are what they were when it was made, and its file's checksum holds.
"""

import json
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from gitloop import __version__
from gitloop.base import parallel
from gitloop.base.files import replace
from gitloop.core.task import FINISHED, Task
from gitloop.ledger import tasks
from gitloop.ledger.project import Project
from gitloop.ledger.summary import SHAPE, Summary, broken, summarise
from gitloop.ledger.tasks import TASKS, Broken, TaskLedger

Row = TypeVar("Row")

_SUMMARIES = "index"
ACTIVITIES = "index-activity"
_FILES = (_SUMMARIES, ACTIVITIES)


class Table(Generic[Row]):
    def __init__(self, project: Project, file: str, row: Callable[[TaskLedger], Row]) -> None:
        self._project = project
        self._row = row
        self._path = project.local / file
        self._edition = f"{__version__} {SHAPE} {project.trust.tip}"
        made_for, rows = json.loads(_read(self._path) or "[0, 0]")
        self.rows: dict[str, Row] = rows if made_for == self._edition else {}

    def make(self, names: list[str]) -> dict[str, Row]:
        rows = parallel.each(lambda name: self._row(TaskLedger(self._project, name)), names)
        return dict(zip(names, rows, strict=True))

    def keep(self, rows: dict[str, Row]) -> None:
        if rows != self.rows:
            data = json.dumps([self._edition, rows]).encode()
            with suppress(OSError):  # A read-only repository is only slower.
                replace(self._path, _checksum(data) + data)


def _checksum(data: bytes) -> bytes:
    return b"%08x\n" % zlib.crc32(data)


def _read(path: Path) -> bytes | None:
    """Return a table's data, or None unless the file is as it was written."""
    with suppress(OSError), path.open("rb") as file:
        checksum = file.readline(9)
        data = file.read()
        if checksum == _checksum(data):
            return data
    return None


def summaries(project: Project, *, keep: bool = True) -> dict[str, Summary]:
    """Return every task's summary, by name. With `keep`, save those that had to be made anew."""
    table = Table(project, _SUMMARIES, summary)
    tips = tasks.tips(project)

    def is_current(name: str) -> bool:
        row = table.rows.get(name)
        if not row or row["tip"] != tips[name]:
            return False
        return row["state"] in FINISHED or project.seen(TASKS + name) in (tips[name], None)

    fresh = table.make([name for name in tips if not is_current(name)])
    found = {name: fresh.get(name) or table.rows[name] for name in sorted(tips)}
    if keep:
        table.keep(found)
    return found


def summary(ledger: TaskLedger) -> Summary:
    reading = ledger.read()
    try:
        return summarise(ledger.fold(reading)) | {"tip": reading.tip}
    except Broken as error:
        # Never reused, since a fetch can mend it without moving its ref.
        return broken(ledger.name, error.fault, error.hint) | {"tip": ""}


def in_state(project: Project, *states: str) -> list[Task]:
    """Return the tasks that are in one of these states, loaded and verified afresh."""
    names = (name for name, row in summaries(project).items() if row["state"] in states)
    loaded = (TaskLedger(project, name).load() for name in names)
    return [task for task in loaded if task.state in states]


def is_damaged(project: Project) -> bool:
    paths = (project.local / file for file in _FILES)
    return any(path.exists() and _read(path) is None for path in paths)


def forget(project: Project) -> None:
    for file in _FILES:
        (project.local / file).unlink(missing_ok=True)
