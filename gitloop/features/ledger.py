"""A feature's ledger, its lock, and the branch on which its tasks are collected."""

import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from gitloop.base import locks
from gitloop.base.errors import BadInput, Refused, Untrusted
from gitloop.base.text import is_name, listing, one_line
from gitloop.core.chain import Reading
from gitloop.core.records.task import Event
from gitloop.features.fold import Feature, fold
from gitloop.features.records import Opened
from gitloop.git import branches
from gitloop.ledger.ledger import Ledger
from gitloop.ledger.project import Project
from gitloop.ledger.runs import RunHandle

FEATURES = "refs/loop/features/"


def names(project: Project) -> list[str]:
    """Return the names of all features, including any that this clone once had and has lost."""
    seen = project.local / "seen" / "features"
    found = {*(os.listdir(seen) if seen.is_dir() else ()), *project.store.names(FEATURES)}
    return sorted(filter(is_name, {name.removeprefix(FEATURES) for name in found}))


def path_of(project: Project, folder: str) -> Path:
    """Return where a packet's folder is, in the checkout that the command runs in."""
    return (project.here.checkout or Path.cwd()).resolve() / folder


class FeatureLedger(Ledger):
    def __init__(self, project: Project, name: str) -> None:
        super().__init__(project, FEATURES + name)
        self.name = name
        lock = project.local / "features" / f"{name}.lock"
        self.run = RunHandle(
            who=f"feature {name}",
            stop_command=f"git loop feature stop {name}",
            lock=lock,
            detached_lock=lock.with_suffix(".keeper"),
            stop_lock=lock.with_suffix(".stop"),
        )

    @classmethod
    def named(cls, project: Project, name: str) -> "FeatureLedger":
        """Return the ledger of a feature that the user named. Raises if there is none."""
        ledger = cls(project, name)
        project.trust  # noqa: B018 - outside a set-up repository, say that instead
        if not ledger.exists:
            hint = "git loop feature list"
            if is_name(name):
                hint += f"; to begin it, with any packet in features/{name}: git loop feature new {name}"
            raise BadInput(f"there is no feature named {one_line(name)}", hint)
        return ledger

    @property
    def exists(self) -> bool:
        return is_name(self.name) and bool(self.project.store.ref(self.ref) or self.project.seen(self.ref))

    def load(self) -> Feature:
        return self._fold(self.read())

    def _fold(self, reading: Reading) -> Feature:
        if not reading.bad and self._is_ours(reading):
            return fold(reading.good)
        fault = reading.fault or "its records belong to another"
        hint = "upgrade git loop" if reading.newer else "git loop fsck --repair"
        raise Untrusted(f"feature {self.name} is broken: {fault}", hint)

    def _is_ours(self, reading: Reading) -> bool:
        first = reading.good[0].event if reading.good else None
        return isinstance(first, Opened) and first.name == self.name

    def create(self, opened: Opened) -> None:
        if not self.publish(None, self.sign(opened, os.urandom(16).hex(), ())):
            raise BadInput(f"there is already a feature named {self.name}", f"git loop feature review {self.name}")

    def append(self, event: Event, guard: Callable[[Feature], object] = lambda feature: None) -> Feature:
        """Add a record, and return the feature after it.

        `guard` sees the very state that the record follows, and may raise to refuse it.
        """
        while True:
            reading = self.read()
            before = self._fold(reading)
            require_open(before)
            guard(before)
            if self.publish(reading.tip, self.sign(event, before.id, [str(reading.tip)])):
                return self.load()

    @contextmanager
    def hold(self, purpose: str, *, monitored: bool = False) -> Iterator[Feature]:
        """Lock the feature for one run, or for one change to its graph or head, and yield it.

        While a detached run has the feature, only that run, which passes `monitored`, gets the lock.
        """
        if self.run.is_detached and not monitored:
            raise Refused(f"feature {self.name} is running (detached)", f"git loop feature review {self.name}")
        try:
            with locks.hold(self.run.lock, purpose, wait=1):
                yield self.load()
        except locks.Busy:
            message = f"feature {self.name} is busy ({self.run.purpose or 'just finishing'})"
            raise Refused(message, f"git loop feature review {self.name}") from None

    @property
    def auditor(self) -> str | None:
        """The auditor of this clone's last run."""
        return self.project.recall(f"features/{self.name}.auditor")

    @property
    def run_command(self) -> str:
        """The command that goes on as the last run did. Without its auditor, the rest would be collected unaudited."""
        words = ["git", "loop", "feature", "run", self.name]
        if auditor := self.auditor:
            words += ["--auditor", auditor]
        if self.project.recall(f"features/{self.name}.external"):
            words.append("--allow-external")
        return shlex.join(words)

    def remember_run(self, auditor: str | None, *, external: bool) -> None:
        self.project.remember(f"features/{self.name}.auditor", auditor)
        self.project.remember(f"features/{self.name}.external", "yes" if external else None)


def require_open(feature: Feature) -> None:
    if feature.closed:
        raise Refused(f"feature {feature.name} is closed", "begin another: git loop feature new NAME")


def require_node(feature: Feature, node: str) -> None:
    if node not in feature.parts:
        message = f"feature {feature.name} has no task {one_line(node)}; it has {listing(feature.parts) or 'none'}"
        raise BadInput(message, f"git loop feature review {feature.name}")


def require_unprotected(project: Project, branch: str) -> None:
    if project.policy.protects(branch):
        hint = "an owner can narrow `protect`: git loop policy edit"
        raise Refused(f"policy protects {branch}, and a feature's branch takes work that nobody accepted yet", hint)


def branch_tip(project: Project, feature: Feature, collected: Sequence[str]) -> str:
    """Return the tip of the feature's branch, first making or moving it so that it has every `collected` commit."""
    store = project.store
    ref = f"refs/heads/{feature.branch}"
    require_unprotected(project, feature.branch)
    if absent := next((commit for commit in collected if not store.has(commit)), None):
        raise Refused(f"the collected commit {absent[:7]} is not in this clone", "git loop sync")
    old = tip = store.ref(ref)
    held = set(store.between(tip, [project.branch_tip(feature.target)])) if tip and collected else set()
    for commit in collected:
        if commit in held:
            continue
        if tip is None or store.contains(commit, tip):
            tip = commit
        elif not store.contains(tip, commit):
            hint = f"merge it back in: git switch {feature.branch} && git merge {commit}"
            raise Refused(f"{feature.branch} has lost {commit[:7]}, which was collected on it", hint)
    tip = tip or project.branch_tip(feature.target)
    if tip == old:
        return tip
    moved = branches.move(project, feature.branch, old, tip) if old else store.swap(ref, None, tip)
    if not moved:
        raise Refused(f"{feature.branch} moved meanwhile", f"git loop feature review {feature.name}")
    return tip
