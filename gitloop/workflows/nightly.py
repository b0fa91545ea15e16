"""A night's work with nobody there: every task that waits for its worker, until a deadline."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import NamedTuple

from gitloop.model.errors import BadInput, LoopError
from gitloop.repo.project import Project
from gitloop.workflows import alerts, run
from gitloop.workflows.preflight import Leave


class Night(NamedTuple):
    # The tasks that it took on.
    tasks: list[str]
    errors: list[LoopError]
    out_of_time: bool


def work(
    project: Project, leave: Leave, jobs: int, auditor: str | None, deadline: datetime | None, stop: threading.Event
) -> Night:
    with _alarm(deadline, stop) as rang:
        names = run.runnable(project)
        errors = _run_tasks(project, names, leave, jobs, auditor, stop)
    alerts.wait_until_sent(project)
    return Night(names, errors, rang.is_set())


@contextmanager
def _alarm(deadline: datetime | None, stop: threading.Event) -> Iterator[threading.Event]:
    """At the deadline, ask for the same stop as Ctrl-C does. It reads the wall clock, which a suspend cannot halt."""
    if deadline and deadline <= datetime.now(UTC):
        raise BadInput("that deadline has passed", "git loop nightly --deadline 6h")
    rang, over = threading.Event(), threading.Event()

    def watch() -> None:
        while deadline and not over.wait(0.2):
            if datetime.now(UTC) >= deadline:
                rang.set()
                stop.set()
                return

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield rang
    finally:
        over.set()


def _run_tasks(
    project: Project, names: list[str], leave: Leave, jobs: int, auditor: str | None, stop: threading.Event
) -> list[LoopError]:
    plans, errors = [], []
    for name in names:
        try:
            plans += run.prepare(project, [name], leave)
        except LoopError as error:
            error.message = f"{name} was left out: {error.message}"
            errors.append(error)
    ready, then = [plan.task.name for plan in plans], None
    if auditor:
        from gitloop.workflows.auditors import reviewer

        then = reviewer(project, ready, auditor, leave)
    alerts.note_terminal(project, ready)
    return [*errors, *run.run(plans, jobs, stop, alerts.around(project, then)).values()]
