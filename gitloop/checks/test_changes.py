"""Find out whether a change passes the checks as the user wrote them, and not only as it rewrote them.

Besides the checkpoint, the checks run on two trees:

- the base, to learn which tests there were, and whether a check that fails was failing already;
- the checkpoint with its guarded files as the base has them, which must pass too. core/narrowing.py says when a few
  of its tests will do.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from posixpath import dirname
from typing import NamedTuple

from gitloop.base.text import listing, printable
from gitloop.checks import guarded_files, inline_tests, manifests, runner
from gitloop.checks.job_settings import JobSettings
from gitloop.checks.shortcuts import narrowing
from gitloop.checks.shortcuts.narrowing import Selection
from gitloop.core import narrowing as rules
from gitloop.core import verdict
from gitloop.core.checks import Check
from gitloop.core.policy import Policy
from gitloop.core.verdict import Run, Runs
from gitloop.git.store import GITLINK, Change, Item, Store

Edits = dict[str, Item | None]
_TRIES_FOR_FLAKINESS = 2


class Findings(NamedTuple):
    test_changes: tuple[str, ...] = ()
    # The commit with the guarded paths put back, and the checks on it.
    restored: str | None = None
    runs: Mapping[str, Run] = {}
    on_base: Mapping[str, Run] = {}
    obstructed: bool = False


def inspect(
    settings: JobSettings, base: str, commit: str, wanted: Mapping[str, Check], runs: Runs, selection: Selection
) -> Findings:
    """Run the checks on those other trees, and return what the change did to the tests.

    `runs` are the checks on `commit`. Those that failed count too, since an override may waive them.
    """
    policy, store = settings.policy, settings.project.store
    base_tree, tree = store.tree(base), store.tree(commit)
    changes = store.changes(base_tree, tree)

    def read(tree: str, path: str) -> bytes | None:
        return store.content(store.item(tree, path))

    lines = [
        policy.setup,
        *policy.services,
        *(line for check in wanted.values() for line in (check.command, *check.runs)),
    ]
    scripts = guarded_files.changed_scripts(lines, changes, partial(read, base_tree), partial(read, tree))
    restore = _put_back(store, policy, changes, scripts)
    restored = store.scratch_commit(store.edit(tree, restore), base) if restore else None

    passed = {name: check for name, check in wanted.items() if runs[name].passed}
    suites = {name: check for name, check in wanted.items() if not check.staged_on}
    compared = {name: check for name, check in suites.items() if _is_worth_comparing(runs[name], name in policy.checks)}
    on_base = _run_each(settings, compared, lambda name, check: _run_base(settings, base, check, runs[name]))

    def with_base_tests(name: str, check: Check) -> Run | None:
        edits = restore if name in policy.checks else _but_for_tests_named(store, check, restore, base_tree)
        return _run_restored(settings, commit, edits, check, runs[name], on_base.get(name), selection)

    as_base = _run_each(settings, passed if restore else {}, with_base_tests)

    flaky = {name: check for name, check in suites.items() if runs[name].flaky and name in on_base}
    on_base = {
        **on_base,
        **{name: _seen_to_flake(settings, base, check, on_base[name]) for name, check in flaky.items()},
    }

    found = [f"{path} is a script that a check runs" for path in scripts]
    found += _submodules(changes)
    found += verdict.doubts(runs, on_base, as_base, list(restore))
    rewritten = [path for path in restore if path not in scripts and (changes[path].old or not _adds_a_test(path))]
    failed = [name for name in wanted if name not in passed]
    if rewritten and failed:
        found.append(f"nothing shows whether these weaken {listing(failed)}, which failed: {listing(rewritten)}")
    return Findings(
        test_changes=tuple(map(printable, dict.fromkeys(found))),
        restored=restored,
        runs=as_base,
        on_base=on_base,
    )


def _seen_to_flake(settings: JobSettings, base: str, check: Check, first: Run) -> Run:
    """Return the base's run, marked as flaky if a few more tries disagree with it."""
    with settings.watch():
        tries = (runner.run(settings, base, check, fresh=True) for _ in range(_TRIES_FOR_FLAKINESS))
        is_flaky = first.flaky or (first.finished and any(ran.flaky for ran in tries))
    return first._replace(flaky=is_flaky)


def _is_worth_comparing(ran: Run, is_policys: bool) -> bool:
    """Return True if running this check on the base could tell us something.

    A task's own check is meant to fail on the base, and a second timeout is not worth the wait.
    """
    return ran.passed or bool(ran.tests or ran.obstacle) or (is_policys and ran.failed)


def _adds_a_test(path: str) -> bool:
    return guarded_files.is_test(path) and not path.endswith("conftest.py")


def _put_back(store: Store, policy: Policy, changes: Mapping[str, Change], scripts: list[str]) -> Edits:
    """Return the edits that give the checkpoint the base's tests, test configuration and scripts."""
    edits: Edits = {}
    for path, change in changes.items():
        if guarded_files.is_guarded(path, policy.guarded):
            content = manifests.as_base_has_it(path, store.content(change.old), store.content(change.new))
            edits[path] = _item(store, change, content)
        elif path in scripts:
            edits[path] = change.old
        elif sides := _sources(store, path, change):
            old, new = sides
            content = inline_tests.as_base_has_them(path, old, new)
            if content != new:
                edits[path] = _item(store, change, content)
    return {path: item for path, item in edits.items() if item != changes[path].new}


def only_its_tests(store: Store, changes: Mapping[str, Change]) -> Edits:
    """Return the edits that give the base the checkpoint's tests, and nothing else."""
    edits: Edits = {}
    for path, change in changes.items():
        if change.new and guarded_files.is_test(path):
            edits[path] = change.new
        elif sides := _sources(store, path, change):
            edits[path] = _item(store, change, inline_tests.with_tests_of(path, *sides))
    return edits


def _sources(store: Store, path: str, change: Change) -> tuple[bytes, bytes] | None:
    """Return the old and new text of an edited file that may hold tests of its own."""
    old, new = (store.content(side) if inline_tests.may_hold_tests(path) else None for side in change)
    return None if old is None or new is None else (old, new)


def _item(store: Store, change: Change, content: bytes | None) -> Item | None:
    if content is None or change.new is None or content == store.content(change.old):
        return change.old
    return Item(change.new.mode, store.write(content))


def _run_each(settings: JobSettings, checks: Mapping[str, Check], run: Callable[[str, Check], Run | None]) -> Runs:
    """Call `run` for each check, side by side. It returns None where no run is needed."""

    def attempt(name: str, check: Check) -> Run | None:
        try:
            return run(name, check)
        except runner.SetupFailed as error:
            return error.as_check()

    with settings.watch():
        runs = runner.side_by_side(settings, checks.values(), [partial(attempt, *each) for each in checks.items()])
    return {name: ran for name, ran in zip(checks, runs, strict=True) if ran}


def _run_base(settings: JobSettings, base: str, check: Check, with_change: Run) -> Run:
    """Run a check on the base. Before a change is blamed, the base must have passed in its own order."""
    ran = runner.run_base(settings, base, check)
    return runner.run(settings, base, check, fresh=True) if with_change.failed and ran.order else ran


def _but_for_tests_named(store: Store, check: Check, restore: Edits, base_tree: str) -> Edits:
    """Return `restore`, less the removal of the new tests that a task's own check is there to run."""
    added = [path for path, item in restore.items() if item is None and _adds_a_test(path)]
    old_folders = [folder for folder in map(dirname, added) if not folder or store.item(base_tree, folder)]
    named = narrowing.named_by(check.command, added, old_folders)
    return {path: item for path, item in restore.items() if path not in named}


def _run_restored(
    settings: JobSettings,
    commit: str,
    edits: Edits,
    check: Check,
    whole: Run,
    on_base: Run | None,
    selection: Selection,
) -> Run | None:
    """Run a check on `commit` with these edits, or as little of it as tells the same. None: the edits cannot matter."""
    store = settings.project.store
    tree = store.tree(commit)
    is_linter = not whole.tests and narrowing.is_linter(check.command)
    if not edits or (is_linter and all(path in selection.contained for path in edits)):
        return None
    restored = store.scratch_commit(store.edit(tree, edits), settings.base or commit)
    is_apart = rules.ran_apart(whole) and not narrowing.may_share_a_process(store, tree, check.command)
    cannot_mask = rules.cannot_mask(whole, edits, selection.last, is_apart=is_apart)
    if cannot_mask and rules.hid_nothing(on_base) and selection.contained.issuperset(edits) and not check.staged_on:
        if not (files := tuple(path for path in edits if path not in selection.added_to)):
            return None
        borrows = settings.dependencies(restored).setup != settings.dependencies(commit).setup
        narrow = runner.run(settings, restored, check._replace(only=files, setup_of=commit))
        if rules.stands_for_whole(narrow, whole, borrowed_setup=borrows):
            return narrow
        if rules.names_a_failure(narrow):
            control = runner.run_once(settings, commit, check._replace(only=files))
            if rules.stands_for_whole(control, whole, borrowed_setup=borrows):
                return narrow
    return runner.run(settings, restored, check)


def _submodules(changes: Mapping[str, Change]) -> Iterator[str]:
    for path, change in changes.items():
        if all(side and side.mode == GITLINK for side in change):
            yield f"the submodule {path} moved, and the diff does not show what changed in it"
        elif path == ".gitmodules" and change.old:
            yield ".gitmodules changed, and it decides which submodules the checks see"
