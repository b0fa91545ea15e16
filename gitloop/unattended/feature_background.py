"""A feature's run in the background: as for tasks, a small monitor starts it, and starts it again if it crashes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from gitloop.features.ledger import FeatureLedger
from gitloop.ledger.project import Project
from gitloop.unattended import alerts, background


def as_options(given: Mapping[str, object]) -> list[str]:
    """Return the words of a command line for the options of `feature run`, which are `given` by name."""
    words = []
    for key, value in given.items():
        words.append(f"--{key.replace('_', '-')}")
        if value is not True:
            words.append(str(value))
    return words


def begin(project: Project, name: str, given: Mapping[str, object]) -> Path:
    """Start a detached run of a feature, and return the path of its log."""
    ledger = FeatureLedger(project, name)
    log = ledger.run.lock.with_suffix(".log")
    log.unlink(missing_ok=True)
    alerts.note_feature_terminal(project, name)
    # The packet's folder is found from this checkout.
    background.launch(project.here.checkout or Path.cwd(), log, ["feature", "keep"], as_options(given), [name])
    return log


def keep(project: Project, name: str, options: Sequence[str]) -> int:
    """Act as the monitor of a feature's detached run, and return its driver's exit status."""
    lock = FeatureLedger.named(project, name).run.detached_lock
    return background.revive(project, ["feature", "run"], options, {name: lock})
