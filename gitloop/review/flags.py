"""What an auditor should look at, beginning with what most needs reading."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gitloop.base.text import listing, printable
from gitloop.checks import guarded_files, manifests
from gitloop.checks.dependencies import new_dependencies
from gitloop.core.paths import matcher
from gitloop.core.records.task import RoundEnded
from gitloop.core.task import Task
from gitloop.git.diffs import diff
from gitloop.git.store import GITLINK, LINK, Change, Store
from gitloop.ledger.project import Project
from gitloop.review import weak_spots as weak
from gitloop.tasks import extensions
from gitloop.tested import pieces, syntax

GUARDED, NO_CODE = "guarded files", "source in which only comments, types or imports changed"
DEPENDENCIES, BINARY, MODES, LINKS = "new dependencies", "binary files", "mode changes", "symlinks and submodules"
UNCLAIMED = "changed but not in the worker's report"
_ORDER = (
    *(weak.UNDER_TEST, weak.LOOSENED, weak.SKIPS, weak.EMPTY_TESTS, weak.HELPERS, weak.EXPECTED, GUARDED),
    *(weak.SILENCED, NO_CODE, DEPENDENCIES, BINARY, MODES, LINKS, UNCLAIMED),
)


class Flag(NamedTuple):
    text: str
    # Where it stands, if at one place.
    path: str | None = None
    line: int | None = None
    # What to call that place in a list, if not by its path and line.
    detail: str = ""

    @property
    def place(self) -> str:
        return self.detail or (f"{self.path}:{self.line}" if self.line else self.path or "")


def of(project: Project, task: Task) -> list[Flag]:
    store = project.store
    changes = store.changes(store.tree(task.base), store.tree(task.commit))
    found = [*(Flag(*spot) for spot in weak.of(store, changes)), *_of_files(project, task, changes)]
    found.sort(key=lambda flag: _ORDER.index(flag.text))
    return [*found, *map(Flag, _of_the_task(project, task, changes))]


def as_lines(flags: list[Flag]) -> list[str]:
    """Return a line for each kind of flag, with its places."""
    places: dict[str, list[str]] = {}
    for flag in flags:
        places.setdefault(flag.text, []).extend(filter(None, [flag.place]))
    return [printable(f"{text}: {listing(where)}" if where else text) for text, where in places.items()]


def _of_files(project: Project, task: Task, changes: Mapping[str, Change]) -> Iterator[Flag]:
    store, guarded = project.store, project.policy.guarded
    claimed = _claimed(task)
    for path, (old, new) in changes.items():
        if _steers_the_checks(store, path, changes[path], guarded):
            yield Flag(GUARDED, path)
        for name in new_dependencies(path, store.content(old), store.content(new)):
            yield Flag(DEPENDENCIES, path, detail=name)
        if old and new and old.mode != new.mode:
            yield Flag(MODES, path, detail=f"{path} ({old.mode} to {new.mode})")
        if new and new.mode in (LINK, GITLINK):
            yield Flag(LINKS, path)
        if claimed and path not in claimed:
            yield Flag(UNCLAIMED, path)
    for path in re.findall(r"(?m)^-\t-\t(.*)$", diff(project, task.base, task.commit, "--numstat")):
        yield Flag(BINARY, path)
    source = {path: change for path, change in changes.items() if not guarded_files.is_guarded(path, guarded)}
    is_all_code = all(syntax.is_code(path) and all(change) for path, change in source.items())
    if source and is_all_code and not (task.checked and task.checked.pieces) and not _has_pieces(store, source):
        yield from (Flag(NO_CODE, path) for path in source)


def _has_pieces(store: Store, source: Mapping[str, Change]) -> bool:
    return any(
        pieces.differ_in_code(path, store.content(old) or b"", store.content(new) or b"")
        for path, (old, new) in source.items()
    )


def _steers_the_checks(store: Store, path: str, change: Change, guarded: tuple[str, ...]) -> bool:
    """Return True for a guarded file that no other flag speaks for. Tests that come or change have their own."""
    if matcher(guarded)(path):
        return True
    if guarded_files.is_test(path):
        return change.new is None or (change.old is None and path.endswith("conftest.py"))
    if not guarded_files.is_guarded(path):
        return False
    old, new = map(store.content, change)
    return manifests.as_base_has_it(path, old, new) != new


def _claimed(task: Task) -> set[str]:
    report = task.last_round.report if task.last_round else None
    return {change.path for change in report.changes} if report else set()


def _of_the_task(project: Project, task: Task, changes: Mapping[str, Change]) -> Iterator[str]:
    checked = task.checked
    trials = [trial for trial in (checked.trial, checked.as_base) if trial] if checked else []
    lists = {
        "the task's own checks that passed before the change too": checked.passed_before if checked else (),
        "flaky checks": sorted({result.name for trial in trials for result in trial.results if result.flaky}),
        "in the worker's report but not changed": sorted(_claimed(task) - changes.keys()),
    }
    yield from (f"{label}: {listing(items)}" for label, items in lists.items() if items)
    rounds = [step.entry.event for step in task.history if isinstance(step.entry.event, RoundEnded)]
    enforced = [ended.enforced for ended in rounds] + [trial.enforced for trial in trials]
    if any(line.lower().startswith("no sandbox") for line in enforced):
        yield "no sandbox: the worker or the checks ran unconfined"
    if task.worker.network:
        yield "network: the worker and the checks could reach it"
    for extension in extensions.of(project, task):
        yield from extension.audit_flags(project, task, changes)
