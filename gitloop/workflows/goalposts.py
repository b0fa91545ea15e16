"""Whether a change passes the checks as the user wrote them, and not only as it rewrote them.

Besides the checkpoint, the checks run on up to three trees:

- the checkpoint with its guarded files as the base has them, which must pass too;
- the base, to learn which tests there were, and whether a check that fails was failing already;
- the base with the checkpoint's tests, to learn whether those notice the change.
"""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

from gitloop.base.text import listing, printable
from gitloop.model import guarded, inline, manifests, testnames
from gitloop.repo.passes import Run
from gitloop.repo.project import Project
from gitloop.repo.store import GITLINK, Change, Item, Store
from gitloop.workflows import checks
from gitloop.workflows.checks import Check
from gitloop.workflows.confinement import Terms

# A check that names no test now may have been silenced, if it looks like one that would name them.
_RUNS_TESTS = r"test(?! [-!\"$])|spec|check|make|tox|nox|just|mocha|jest|\bava\b|npm|yarn|cargo|\.sh\b"
_NO_SETUP = "setup failed"

Edits = dict[str, Item | None]
Runs = Mapping[str, Run]


class Findings(NamedTuple):
    test_changes: tuple[str, ...] = ()
    # The commit with the guarded paths put back, and the checks on it.
    restored: str | None = None
    runs: Mapping[str, Run] = {}
    new_tests_fail_on_base: bool | None = None
    # Of the checks that failed, those that fail on the base too.
    red_on_base: Mapping[str, Run] = {}


def inspect(terms: Terms, base: str, commit: str, wanted: Mapping[str, Check], runs: Runs) -> Findings:
    """`runs` are the checks on `commit`. Those that failed count too, since an override may waive them."""
    project, store = terms.project, terms.project.store
    base_tree, tree = store.tree(base), store.tree(commit)
    changes = store.changes(base_tree, tree)

    def read(tree: str, path: str) -> bytes | None:
        return store.content(store.item(tree, path))

    lines = [project.policy.setup, *(line for check in wanted.values() for line in (check.command, *check.runs))]
    scripts = guarded.changed_scripts(lines, changes, partial(read, base_tree), partial(read, tree))
    restore = _put_back(project, changes, scripts)
    restored = store.scratch_commit(store.edit(tree, restore), base) if restore else None
    tests_tree = store.edit(base_tree, _new_tests(store, changes))
    tests_only = store.scratch_commit(tests_tree, base) if tests_tree not in (base_tree, tree) else None

    passed = {name: check for name, check in wanted.items() if runs[name].outcome == "passed"}
    suites = {name: check for name, check in wanted.items() if not check.staged_on}
    naming = {name: check for name, check in suites.items() if _runs_tests(check, runs[name])}
    trying = suites if tests_only and passed == wanted else {}
    # A task's own check is meant to fail on the base, and a second timeout is not worth the wait.
    red = {name: check for name, check in suites.items() if name in project.policy.checks and runs[name].failed}
    plans = (restored, passed), (base, naming | trying | red), (tests_only, trying)
    as_base, on_base, with_tests = _run_on(terms, *plans)

    found = [f"{path} is a script that a check runs" for path in scripts]
    found += _submodules(changes)
    found += _failures(as_base, list(restore))
    found += _hushed_failures(runs, on_base)
    found += _hushed_failures(as_base, on_base)
    found += _lost_tests(runs, {name: on_base[name] for name in naming}, as_base)
    rewritten = [path for path in restore if path not in scripts and (changes[path].old or not _adds_a_test(path))]
    if rewritten and (failed := [name for name in wanted if name not in passed]):
        found.append(f"nothing shows whether these weaken {listing(failed)}, which failed: {listing(rewritten)}")
    test_changes = tuple(map(printable, dict.fromkeys(found)))
    red_on_base = {name: on_base[name] for name in red if on_base[name].failed}
    return Findings(test_changes, restored, as_base, _tests_notice(with_tests, on_base), red_on_base)


def _runs_tests(check: Check, ran: Run) -> bool:
    return bool(ran.tests or re.search(_RUNS_TESTS, check.command))


def _adds_a_test(path: str) -> bool:
    return guarded.is_test(path) and not path.endswith("conftest.py")


def _put_back(project: Project, changes: Mapping[str, Change], scripts: list[str]) -> Edits:
    """The edits that give the checkpoint the base's tests, test configuration and scripts."""
    store = project.store
    edits: Edits = {}
    for path, change in changes.items():
        if guarded.is_guarded(path, project.policy.guarded):
            content = manifests.as_base_has_it(path, store.content(change.old), store.content(change.new))
            edits[path] = _item(store, change, content)
        elif path in scripts:
            edits[path] = change.old
        elif (sides := _sources(store, path, change)) and (content := inline.as_base_has_them(path, *sides)) != sides[
            1
        ]:
            edits[path] = _item(store, change, content)
    return {path: item for path, item in edits.items() if item != changes[path].new}


def _new_tests(store: Store, changes: Mapping[str, Change]) -> Edits:
    """The edits that give the base the checkpoint's tests, and nothing else."""
    edits: Edits = {}
    for path, change in changes.items():
        if change.new and guarded.is_test(path):
            edits[path] = change.new
        elif sides := _sources(store, path, change):
            edits[path] = _item(store, change, inline.with_tests_of(path, *sides))
    return edits


def _sources(store: Store, path: str, change: Change) -> tuple[bytes, bytes] | None:
    """The old and new text of an edited file that may hold tests of its own."""
    old, new = (store.content(side) if inline.may_hold_tests(path) else None for side in change)
    return None if old is None or new is None else (old, new)


def _item(store: Store, change: Change, content: bytes | None) -> Item | None:
    if content is None or change.new is None or content == store.content(change.old):
        return change.old
    return Item(change.new.mode, store.write(content))


def _run_on(terms: Terms, *plans: tuple[str | None, Mapping[str, Check]]) -> list[Runs]:
    """Each plan's checks on its commit, all side by side. The first plan judges, so no old failure stands in there."""

    def attempt(index: int, commit: str, check: Check) -> Run:
        try:
            return checks.run(terms, commit, check, reuse_failure=index > 0)
        except checks.SetupFailed as error:
            return error.run._replace(outcome=_NO_SETUP, tests={})

    calls = {
        (index, name): partial(attempt, index, commit, check)
        for index, (commit, wanted) in enumerate(plans)
        for name, check in wanted.items()
        if commit
    }
    results: list[dict[str, Run]] = [{} for _ in plans]
    with terms.watch():
        for (index, name), ran in zip(calls, checks.side_by_side(list(calls.values())), strict=True):
            results[index][name] = ran
    return [*results]


def _submodules(changes: Mapping[str, Change]) -> Iterator[str]:
    for path, change in changes.items():
        if all(side and side.mode == GITLINK for side in change):
            yield f"the submodule {path} moved, and the diff does not show what changed in it"
        elif path == ".gitmodules" and change.old:
            yield ".gitmodules changed, and it decides which submodules the checks see"


def _failures(as_base: Runs, restored: list[str]) -> Iterator[str]:
    for name, ran in as_base.items():
        if ran.outcome != "passed":
            which = listing(testnames.failing(ran.tests), 5) or ran.outcome
            yield f"check {name} fails ({which}) with these as the base has them: {listing(restored)}"


def _hushed_failures(runs: Runs, on_base: Runs) -> Iterator[str]:
    """The code under test can force the exit status. Some suites print failures on purpose, but so did their base."""
    for name, ran in runs.items():
        base = on_base.get(name)
        usual = testnames.failing(base.tests) if base and base.outcome == "passed" else []
        if ran.outcome == "passed" and (hushed := [each for each in testnames.failing(ran.tests) if each not in usual]):
            yield f"check {name} exits 0, but reports failures: {listing(hushed, 5)}"


def _lost_tests(runs: Runs, on_base: Runs, as_base: Runs) -> Iterator[str]:
    # A test that could not even be loaded on the base shows up only once the change has fixed that.
    earlier = [*on_base.items(), *((name, ran) for name, ran in as_base.items() if name in on_base)]
    if lost := [each for name, ran in earlier if ran.finished for each in testnames.lost(ran.tests, runs[name].tests)]:
        yield f"tests that ran on the base no longer do: {listing(dict.fromkeys(lost), 10)}"
    for name, ran in on_base.items():
        if not ran.finished:
            yield f"check {name} did not finish on the base ({ran.outcome}), so a test may be gone unseen"


def _tests_notice(with_tests: Runs, on_base: Runs) -> bool | None:
    """Whether the new tests fail without the change, beyond whatever already failed on the base."""
    answers = [_fails_anew(ran, on_base[name]) for name, ran in with_tests.items()]
    return True if True in answers else False if answers and None not in answers else None


def _fails_anew(with_tests: Run, base: Run) -> bool | None:
    if with_tests.outcome == "passed":
        return False
    if with_tests.outcome == _NO_SETUP:
        return None
    if base.outcome == "passed":
        return True
    if not with_tests.tests:
        return None
    return bool(set(testnames.failing(with_tests.tests)) - set(testnames.failing(base.tests)))
