"""Whether a change passes the checks as the user wrote them, and not only as it rewrote them."""

import re
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from gitloop.model import guarded, testnames
from gitloop.model.paths import matcher
from gitloop.model.text import listing, printable
from gitloop.repo.passes import Run
from gitloop.repo.store import Change, Item
from gitloop.workflows import checks
from gitloop.workflows.checks import Check
from gitloop.workflows.confinement import Terms

# A check that names no test now may have been silenced, if it looks like one that would name them.
_RUNS_TESTS = r"test(?! [-!\"$])|spec|check|make|tox|nox|just|mocha|jest|\bava\b|npm|yarn|cargo|\.sh\b"


class Findings(NamedTuple):
    test_changes: tuple[str, ...] = ()
    # The commit with the guarded paths put back, and the checks on it.
    restored: str | None = None
    runs: Mapping[str, Run] = {}
    new_tests_fail_on_base: bool | None = None


def inspect(terms: Terms, base: str, commit: str, passed: Mapping[str, Check], runs: Mapping[str, Run]) -> Findings:
    """`passed` are the checks that pass on `commit`."""
    project, store = terms.project, terms.project.store
    base_tree, tree = store.tree(base), store.tree(commit)
    changes = store.changes(base_tree, tree)

    def read(tree: str, path: str) -> bytes | None:
        return store.content(store.item(tree, path))

    commands = [check.command for check in passed.values()] + [project.policy.setup]
    scripts = guarded.changed_scripts(commands, changes, partial(read, base_tree), partial(read, tree))
    is_guarded = matcher((*guarded.DEFAULT_GUARDED, *project.policy.guarded))
    restore = {path: changes[path].old for path in scripts}
    restore |= {path: _as_base(terms, path, change) for path, change in changes.items() if is_guarded(path)}
    restore = {path: item for path, item in restore.items() if item != changes[path].new}
    restored = store.scratch_commit(store.edit(tree, restore), base) if restore else None
    tests = {path: change.new for path, change in changes.items() if change.new and guarded.is_test(path)}
    tests_only = store.scratch_commit(store.edit(base_tree, tests), base) if 0 < len(tests) < len(changes) else None

    def attempt(commit: str, name: str) -> Run:
        try:
            return checks.run(terms, commit, passed[name], any_outcome=commit != restored)
        except checks.SetupFailed as error:
            return error.run

    wanted = [(each, name) for each in (restored, tests_only) if each for name in passed]
    wanted += [(base, name) for name in passed if runs[name].tests or re.search(_RUNS_TESTS, passed[name].command)]
    with terms.watch():
        done = dict(zip(wanted, checks.side_by_side([partial(attempt, *each) for each in wanted]), strict=True))

    found = [f"{path} is a script that a check runs" for path in scripts]
    as_base = {name: ran for (each, name), ran in done.items() if each == restored}
    for name, ran in as_base.items():
        if ran.outcome != "passed":
            failing = f" ({listing(names, 5)})" if (names := testnames.failing(ran.tests)) else ""
            found.append(f"check {name} fails{failing} with these as the base has them: {listing(restore)}")
    lost = [
        each for (on, name), ran in done.items() if on == base for each in testnames.lost(ran.tests, runs[name].tests)
    ]
    if lost:
        found.append(f"tests that ran on the base no longer do: {listing(dict.fromkeys(lost), 20)}")
    bites = any(_fails_anew(done[tests_only, name], done.get((base, name))) for name in passed) if tests_only else None
    return Findings(tuple(map(printable, found)), restored, as_base, bites)


def _as_base(terms: Terms, path: str, change: Change) -> Item | None:
    store = terms.project.store
    old, new = store.content(change.old), store.content(change.new)
    content = guarded.as_base_has_it(path, old, new)
    if content == old or content is None:
        return change.old
    return change.new and Item(change.new.mode, store.write(content))


def _fails_anew(with_tests: Run, base: Run | None) -> bool:
    """Whether the new tests fail without the change, beyond whatever already failed on the base."""
    if with_tests.outcome == "passed" or base is None or base.outcome == "passed":
        return with_tests.outcome != "passed"
    return not with_tests.tests or bool(set(testnames.failing(with_tests.tests)) - set(testnames.failing(base.tests)))
