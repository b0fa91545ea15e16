"""A feature's run in the background: as for tasks, a small keeper starts it, and starts it again if it crashes."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from gitloop.model.errors import Refused
from gitloop.process import locks
from gitloop.process.programs import call, detach, ourselves, ready
from gitloop.repo.features import FeatureLedger
from gitloop.repo.project import Project
from gitloop.workflows.background import RESTARTS
from gitloop.workflows.stopping import PATIENCE


def begin(project: Project, name: str, given: Mapping[str, object]) -> Path:
    """`given` are the options of `feature run`, by their names. Returns its log."""
    options = (f"--{key.replace('_', '-')}" + ("" if value is True else f"={value}") for key, value in given.items())
    ledger = FeatureLedger(project, name)
    log = ledger.lock.with_suffix(".log")
    log.unlink(missing_ok=True)
    keeper = ourselves("feature", "keep", *(f"--pass={each}" for each in options), name)
    # The packet's folder is found from this checkout.
    detach(keeper, project.here.checkout or Path.cwd(), log)
    if "detached" not in (said := log.read_text(errors="replace")).splitlines():
        raise Refused(f"the detached run did not start:\n{said.strip()}", f"git loop feature review {name}")
    return log


def keep(project: Project, name: str, options: Sequence[str]) -> int:
    ledger = FeatureLedger.named(project, name)
    with locks.hold(ledger.keeper_lock, "run", wait=1):
        project.say("detached")
        ready()
        for _ in range(1 + RESTARTS):
            status = call(ourselves("feature", "run", "--kept", *options, name), attached=True).returncode
            if 0 <= status <= 3 or not ledger.kept:
                break
            project.say(f"the run died with status {status}; starting it again")
    return status


def stop(project: Project, name: str) -> None:
    """Returns once no run has the feature. The request is a lock, so it cannot outlive us and stop a later run."""
    ledger, deadline = FeatureLedger.named(project, name), time.monotonic() + PATIENCE
    with locks.hold(ledger.stop_lock):
        while ledger.running:
            if time.monotonic() > deadline:
                raise Refused(f"feature {name} was asked to stop, and has not yet", f"git loop feature stop {name}")
            time.sleep(0.02)
