"""Running tasks from a terminal: signals, the live view, and the reply."""

import os
import signal
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from gitloop.base.errors import LoopError
from gitloop.base.terminal import HANGUP
from gitloop.cli import render
from gitloop.cli.base import Reply, confirm
from gitloop.cli.output import coloured
from gitloop.landing import overlaps
from gitloop.ledger import index
from gitloop.ledger.local_state import LocalState
from gitloop.ledger.project import Project
from gitloop.ledger.runs import Stop
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks import run
from gitloop.tasks.preflight import Permission
from gitloop.unattended import alerts, background


def drive(
    project: Project,
    names: Sequence[str],
    *,
    allow_external: bool,
    changes: Mapping[str, Any] = {},
    jobs: int = run.JOBS,
    auditor: str | None = None,
    detach: bool = False,
    spare_others: bool = False,
    monitored: bool = False,
) -> Reply:
    """Run these tasks, here or detached, and reply with where each then stands.

    With `spare_others`, a task that cannot run holds up no other. `kept` means that a detached run's monitor is
    calling.
    """
    permission = Permission(allow_external, confirm())
    names = list(dict.fromkeys(names))
    proposed = _with_requests(project, names)
    if proposed:
        from gitloop.landing import request_feedback

        request_feedback.bring(project, proposed, commits=True)
    plans: list[run.Prepared] = []
    errors: list[LoopError] = []
    for name in names:
        try:
            if monitored:
                plans.append(run.already_prepared(project, name, permission))
            else:
                plans += run.prepare(project, [name], permission, changes)
        except LoopError as error:
            if not spare_others:
                raise
            project.say(f"{name} is left out: {error.message}")
            errors.append(error)
    ready = [plan.task.name for plan in plans]
    audited = None
    if auditor:
        from gitloop.review.auditors import reviewer

        audited = reviewer(project, ready, auditor, permission)
    for name in ready:
        LocalState(project, name).auditor = auditor  # For its next command.
    if len(plans) > 1:
        for overlap in overlaps.find(project, [plan.task for plan in plans]):
            project.say(f"note: {overlap}")
    if not monitored:
        alerts.note_terminal(project, ready)
    if ready and detach:
        log = background.begin(project, ready, jobs, allow_external, auditor)
        project.say(f"running in the background; its log is {log}")
    elif ready:
        with interruptible() as stopping, _live(project, ready):
            errors += run.run(plans, jobs, stopping, alerts.around(project, audited), detached=monitored).values()
    if proposed and not detach:
        request_feedback.update_drafts(project, proposed)
    return render.about_all(project, names, errors, must_pass=not detach)


def _with_requests(project: Project, names: Sequence[str]) -> list[str]:
    ledgers = (TaskLedger(project, name) for name in names)
    return [ledger.name for ledger in ledgers if ledger.exists and index.summary(ledger)["pull_request"]]


@contextmanager
def interruptible() -> Iterator[Stop]:
    """Yield a Stop that turns true on Ctrl-C, a closed terminal or SIGTERM.

    A run that sees it ends the workers and saves their edits.
    """
    interrupt = threading.Event()
    terminals = [descriptor for descriptor in (1, 2) if os.isatty(descriptor)]

    def handle(number: int, frame: object) -> None:
        interrupt.set()
        if number == HANGUP:
            for descriptor in terminals:
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)  # Each write to it would fail from now on.

    before = {}
    for number in (signal.SIGINT, signal.SIGTERM, HANGUP):
        # One that is ignored stays so: that is how nohup works.
        if signal.getsignal(number) != signal.SIG_IGN:
            before[number] = signal.signal(number, handle)
    try:
        yield interrupt.is_set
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
