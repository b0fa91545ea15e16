"""A feature's run in the background: as for tasks, a small keeper starts it, and starts it again if it crashes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from gitloop.repo.features import FeatureLedger
from gitloop.repo.project import Project
from gitloop.workflows import alerts, background, stopping


def begin(project: Project, name: str, given: Mapping[str, object]) -> Path:
    """`given` are the options of `feature run`, by their names. Returns its log."""
    options = (f"--{key.replace('_', '-')}" + ("" if value is True else f"={value}") for key, value in given.items())
    ledger = FeatureLedger(project, name)
    log = ledger.lock.with_suffix(".log")
    log.unlink(missing_ok=True)
    alerts.note_feature_terminal(project, name)
    # The packet's folder is found from this checkout.
    background.launch(project.here.checkout or Path.cwd(), log, ["feature", "keep"], options, [name])
    return log


def keep(project: Project, name: str, options: Sequence[str]) -> int:
    lock = FeatureLedger.named(project, name).keeper_lock
    return background.revive(project, ["feature", "run"], options, {name: lock})


def stop(project: Project, name: str) -> None:
    ledger = FeatureLedger.named(project, name)
    stopping.request(ledger.stop_lock, lambda: ledger.running, f"feature {name}", f"git loop feature stop {name}")
