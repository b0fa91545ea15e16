"""Running tasks from a terminal: signals, the live view, and the reply."""

import signal
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from gitloop.cli import render
from gitloop.cli.base import Reply, confirm
from gitloop.cli.output import coloured
from gitloop.repo.project import Project
from gitloop.workflows import run
from gitloop.workflows.preflight import Leave


def drive(
    project: Project,
    names: Sequence[str],
    *,
    allow_external: bool,
    changes: Mapping[str, Any] = {},
    jobs: int = run.JOBS,
    auditor: str | None = None,
    detach: bool = False,
    kept: bool = False,
) -> Reply:
    leave = Leave(allow_external, confirm())
    plans = run.prepare(project, names, leave, changes, kept=kept)
    then = None
    if auditor:
        from gitloop.workflows.auditors import reviewer

        then = reviewer(project, list(names), auditor, leave)
    if len(plans) > 1:
        from gitloop.workflows import overlaps

        for overlap in overlaps.find(project, [plan.task for plan in plans]):
            project.say(f"note: {overlap}")
    if detach:
        from gitloop.workflows import background

        options = [f"--jobs={jobs}", *["--allow-external"] * allow_external, *[f"--auditor={auditor}"] * bool(auditor)]
        project.say(f"running in the background; its log is {background.begin(project, names, options)}")
        return render.about_all(project, names, must_pass=False)
    with interruptible() as interrupt, _live(project, names):
        errors = run.run(plans, jobs, interrupt, then)
    return render.about_all(project, list(dict.fromkeys(names)), list(errors.values()))


@contextmanager
def interruptible() -> Iterator[threading.Event]:
    """Ctrl-C, a closed terminal or SIGTERM asks for a stop, which ends the workers and saves their edits."""
    interrupt = threading.Event()
    numbers = [
        number
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if signal.getsignal(number) != signal.SIG_IGN
    ]
    before = {number: signal.signal(number, lambda *_: interrupt.set()) for number in numbers}
    try:
        yield interrupt
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _live(project: Project, names: Sequence[str]) -> Iterator[None]:
    if not coloured(sys.stderr):
        yield
        return
    from gitloop.cli.live import board

    with board(project, names):
        yield
