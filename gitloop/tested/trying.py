"""Running the new tests without the change, and without each piece of it. core/tested.py says what that shows."""

from collections.abc import Mapping
from typing import NamedTuple

from gitloop.base.text import one_line
from gitloop.checks import runner, test_changes
from gitloop.checks.job_settings import JobSettings
from gitloop.checks.shortcuts import narrowing
from gitloop.checks.shortcuts.narrowing import Selection
from gitloop.core import tested, verdict
from gitloop.core.checks import Check
from gitloop.core.paths import matcher
from gitloop.core.records.task import Piece
from gitloop.core.test_results import count, failing
from gitloop.core.verdict import Run, Runs
from gitloop.git.store import Item
from gitloop.tested import pieces
from gitloop.tested.pieces import Candidate

# No more pieces than this are recorded, and none of the rest is tried.
MOST_PIECES = 300
# What a run costs beside its command, in seconds.
_OVERHEAD = 0.2


class Evidence(NamedTuple):
    pieces: tuple[Piece, ...] = ()
    new_tests_fail_on_base: bool | None = None


class _NewTests:
    """The tests of one check that are new or changed, or that failed on the base."""

    def __init__(self, settings: JobSettings, commit: str, check: Check, whole: Run, only: tuple[str, ...]) -> None:
        self.settings, self.commit, self.whole = settings, commit, whole
        self.check = check._replace(only=only)
        self.seconds = 0.0
        # Those that were seen to pass without the rest of the suite.
        self._sound: set[str] = set()
        self._runs: dict[tuple[str, Check], Run] = {}

    def on(self, tree: str) -> Run:
        """Run them on a tree that differs from the checkpoint's, as cheaply as gives a true answer."""
        settings = self.settings
        other = settings.project.store.scratch_commit(tree, self.commit)
        # A borrowed setup may have built the checkpoint's code, so a failure under it is real and a pass may not be.
        ran = self._run(other, self.check._replace(setup_of=self.commit))
        if not ran.failed and settings.dependencies(other).setup != settings.dependencies(self.commit).setup:
            ran = self._run(other, self.check)
        if self.check.only and not self._can_run_alone(ran):
            self.check = self.check._replace(only=())
            return self.on(tree)
        return ran

    def _can_run_alone(self, ran: Run) -> bool:
        """Return False if these tests fail, or are not found, for want of the rest of the suite."""
        suspects = set(failing(ran.tests))
        if ran.passed and count(ran.tests).ran:
            return True
        if suspects & self._sound:
            return True
        control = self._run(self.commit, self.check)
        return count(control.tests).ran > 0 and set(failing(control.tests)) <= set(failing(self.whole.tests))

    def _run(self, commit: str, check: Check) -> Run:
        key = (self.settings.project.store.tree(commit), check)
        if key not in self._runs:
            # Undoing a piece may make a test loop for ever.
            limit = min(self.settings.check_timeout, 10 + int(2 * self.whole.seconds))
            settings = self.settings._replace(timeouts=((check.command, limit),))
            ran = self._runs[key] = runner.run_once(settings, commit, check)
            self.seconds += ran.seconds + _OVERHEAD
            self._sound |= {name.partition(":")[2] for name, outcome in ran.tests.items() if outcome == "passed"}
        return self._runs[key]


def gather(
    settings: JobSettings,
    base: str,
    commit: str,
    wanted: Mapping[str, Check],
    runs: Runs,
    on_base: Runs,
    selection: Selection,
) -> Evidence:
    """Return what the new tests notice of a change whose checks have all passed."""
    store, policy = settings.project.store, settings.policy
    base_tree, tree = store.tree(base), store.tree(commit)
    changes = store.changes(base_tree, tree)
    suites = {}
    for name, before in on_base.items():
        only = _tests_to_run(settings, tree, wanted[name], runs[name], before, selection)
        if only is not None:
            suites[name] = _NewTests(settings, commit, wanted[name], runs[name], only)
    budget = tested.budget(policy, sum(ran.seconds for ran in runs.values()))
    candidates = pieces.of(store, changes, policy.guarded) if budget or policy.require_tests else []
    is_required = matcher(policy.require_tests)
    candidates.sort(key=lambda candidate: not is_required(candidate.path))
    found = []
    with settings.watch():
        for number, candidate in enumerate(candidates[:MOST_PIECES]):
            has_time = sum(suite.seconds for suite in suites.values()) < budget and number < MOST_PIECES - 1
            piece = _try(settings, tree, candidate, list(suites.values()), has_time=has_time)
            if not (candidate.only_declares and piece.outcome == "needed"):
                found.append(piece)
        tests_tree = store.edit(base_tree, test_changes.only_its_tests(store, changes))
        if tests_tree in (base_tree, tree):
            return Evidence(tuple(found))
        with_tests = {name: suite.on(tests_tree) for name, suite in suites.items()}
    return Evidence(tuple(found), verdict.new_tests_fail_on_base(with_tests, on_base))


def _tests_to_run(
    settings: JobSettings, tree: str, check: Check, whole: Run, on_base: Run, selection: Selection
) -> tuple[str, ...] | None:
    """Return the tests of a check that could notice the change: none named for all of them, None if there are none."""
    has_new = bool(selection.only or selection.has_shared_files)
    if not whole.tests:
        return () if (has_new or on_base.failed) and not narrowing.is_linter(check.command) else None
    still_failing = set(failing(whole.tests))
    mended = [name for name in failing(on_base.tests) if name not in still_failing]
    files = narrowing.files_of(settings.project.store, tree, mended)
    if mended and not files:
        return ()
    if only := (*selection.only, *files):
        return only
    return () if has_new or on_base.failed else None


def _try(settings: JobSettings, tree: str, candidate: Candidate, suites: list[_NewTests], *, has_time: bool) -> Piece:
    store = settings.project.store
    outcome: tested.Outcome = "untried" if suites else "unnoticed"
    tests: list[str] = []
    if suites and has_time:
        item = store.item(tree, candidate.path)
        assert item
        without = store.edit(tree, {candidate.path: Item(item.mode, store.write(candidate.undo()))})
        outcome, tests = tested.strongest(tested.outcome(suite.on(without), suite.whole) for suite in suites)
    return Piece(
        path=candidate.path,
        line=candidate.line,
        last_line=candidate.last_line,
        emptied=candidate.emptied,
        outcome=outcome,
        tests=tuple(one_line(name, 200) for name in tests[:3]),
    )
