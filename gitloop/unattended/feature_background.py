"""A feature's run in the background: as for tasks, a small keeper starts it, and starts it again if it crashes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from gitloop.features.ledger import FeatureLedger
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
    log = ledger.run.lock.with_suffix(".log")
    log.unlink(missing_ok=True)
    alerts.note_feature_terminal(project, name)
    # The packet's folder is found from this checkout.
    background.launch(project.here.checkout or Path.cwd(), log, ["feature", "keep"], as_options(given), [name])
    return log


def keep(project: Project, name: str, options: Sequence[str]) -> int:
    lock = FeatureLedger.named(project, name).run.detached_lock
    return background.revive(project, ["feature", "run"], options, {name: lock})
