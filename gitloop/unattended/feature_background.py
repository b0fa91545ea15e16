"""A feature's run in the background: as for tasks, a small keeper starts it, and starts it again if it crashes."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from gitloop.features.ledger import FeatureLedger
from gitloop.ledger import runs
from gitloop.ledger.project import Project
from gitloop.unattended import alerts, background


def as_options(given: Mapping[str, object]) -> list[str]:
    """`given` are the options of `feature run`, by their names."""
    words = []
    for key, value in given.items():
        words += [f"--{key.replace('_', '-')}", *([] if value is True else [str(value)])]
    return words


def begin(project: Project, name: str, given: Mapping[str, object]) -> Path:
    """Returns its log."""
    ledger = FeatureLedger(project, name)
    log = ledger.lock.with_suffix(".log")
    log.unlink(missing_ok=True)
    alerts.note_feature_terminal(project, name)
    # The packet's folder is found from this checkout.
    background.launch(project.here.checkout or Path.cwd(), log, ["feature", "keep"], as_options(given), [name])
    return log


def keep(project: Project, name: str, options: Sequence[str]) -> int:
    lock = FeatureLedger.named(project, name).keeper_lock
    return background.revive(project, ["feature", "run"], options, {name: lock})


def wait(project: Project, names: Sequence[str], until: float | None) -> bool:
    """Until none of these features is running. False if the monotonic clock reached `until` first."""
    ledgers = [FeatureLedger(project, name) for name in names]
    while any(ledger.running for ledger in ledgers):
        if until is not None and time.monotonic() > until:
            return False
        time.sleep(0.05)
    return True


def stop(project: Project, name: str) -> None:
    ledger = FeatureLedger.named(project, name)
    runs.request(ledger.stop_lock, lambda: ledger.running, f"feature {name}", f"git loop feature stop {name}")
