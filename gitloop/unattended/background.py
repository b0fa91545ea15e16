"""A detached run: a small monitor that starts the driver, and starts it again if it crashes."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from gitloop.base import locks
from gitloop.base.errors import Refused
from gitloop.base.programs import call, detach, own_command, ready
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger

RESTARTS = 3
_READY = "detached"


def begin(project: Project, names: Sequence[str], jobs: int, allow_external: bool, auditor: str | None) -> Path:
    """Start a detached run of these tasks, and return the path of its log."""
    options = [f"--jobs={jobs}"]
    if allow_external:
        options.append("--allow-external")
    if auditor:
        options.append(f"--auditor={auditor}")
    log = project.local / "run" / f".detached-{os.urandom(3).hex()}.log"
    launch(project.user_checkout.checkout or project.store.path, log, ["keep"], options, names)
    return log


def launch(folder: Path, log: Path, monitor: Sequence[str], options: Iterable[str], names: Sequence[str]) -> None:
    """Detach the monitor, which is our command `monitor`, and return once it holds its locks."""
    passed = [f"--pass={option}" for option in options]
    detach(own_command(*monitor, *passed, *names), folder, log)
    said = log.read_text(errors="replace")
    if _READY not in said.splitlines():
        raise Refused(f"the detached run did not start:\n{said.strip()}", "git loop status")


def keep(project: Project, names: Sequence[str], options: Sequence[str]) -> int:
    """Act as the monitor of a detached run of these tasks, and return its driver's exit status."""
    kept = {name: TaskLedger(project, name).run.detached_lock for name in names}
    return revive(project, ["run"], options, kept)


def revive(project: Project, driver: Sequence[str], options: Sequence[str], kept: Mapping[str, Path]) -> int:
    """Run our command `driver`, start it again if it crashes, and return its last exit status.

    `kept` gives each name its lock. We hold them all, and the driver deletes one when it is done with that name.
    """
    with ExitStack() as held:
        for lock in kept.values():
            held.enter_context(locks.hold(lock, "run", wait=1))
        project.say(_READY)
        ready()
        for _ in range(1 + RESTARTS):
            status = call(own_command(*driver, "--kept", *options, *kept), attached=True).returncode
            kept = {name: lock for name, lock in kept.items() if locks.holder(lock) is not None}
            if 0 <= status <= 3 or not kept:
                break
            project.say(f"the driver died with status {status}; starting it again")
    return status
