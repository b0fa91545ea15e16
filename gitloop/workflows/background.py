"""A detached run: a small keeper that starts the driver, and starts it again if it crashes."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from gitloop.model.errors import Refused
from gitloop.process import locks
from gitloop.process.programs import call, detach, ourselves, ready
from gitloop.repo.project import Project
from gitloop.repo.tasks import TaskLedger

RESTARTS = 3
_READY = "detached"


def begin(project: Project, names: Sequence[str], jobs: int, allow_external: bool, auditor: str | None) -> Path:
    """Returns the driver's log."""
    options = [f"--jobs={jobs}"]
    if allow_external:
        options.append("--allow-external")
    if auditor:
        options.append(f"--auditor={auditor}")
    log = project.local / "run" / f".detached-{os.urandom(3).hex()}.log"
    keeper = ourselves("keep", *(f"--pass={each}" for each in options), *names)
    detach(keeper, project.user_checkout.checkout or project.store.path, log)
    if _READY not in (said := log.read_text(errors="replace")).splitlines():
        raise Refused(f"the detached run did not start:\n{said.strip()}", "git loop status")
    return log


def keep(project: Project, names: Sequence[str], options: Sequence[str]) -> int:
    with ExitStack() as held:
        for name in names:
            held.enter_context(locks.hold(TaskLedger(project, name).keeper_lock, "run", wait=1))
        project.say(_READY)
        ready()
        for _ in range(1 + RESTARTS):
            status = call(ourselves("run", "--kept", *options, *names), attached=True).returncode
            names = [name for name in names if TaskLedger(project, name).kept]
            if 0 <= status <= 3 or not names:
                break
            project.say(f"the driver died with status {status}; starting it again")
    return status
