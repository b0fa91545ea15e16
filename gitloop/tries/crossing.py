"""Running each try's new tests on the other tries."""

import json
from collections.abc import Sequence
from itertools import product
from typing import Literal

from gitloop.checks import guarded_files, runner
from gitloop.checks.job_settings import JobSettings, digest
from gitloop.checks.shortcuts import narrowing
from gitloop.core.checks import HOOK, Check
from gitloop.core.records.task import Result
from gitloop.core.task import Task
from gitloop.core.test_results import count, failing, unloaded
from gitloop.core.verdict import Run
from gitloop.git.store import Item
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger

# "did-not-load" is no failure: such tests may only call things by the names that their own try chose.
Outcome = Literal["passed", "failed", "did-not-load", "not-run"]
# For each try, by name: how it does on the tests of each other try that has any.
Crossed = dict[str, dict[str, Outcome]]
Files = dict[str, Item | None]

# Starting a runner takes time of its own, so a suite counts as taking at least this many seconds.
_LEAST_SECONDS = 20


def is_fit(task: Task) -> bool:
    """Return True if the try passed its own checks."""
    return bool(task.checked and task.checked.trial and task.checked.verdict != "verify-failed")


def _key(tries: Sequence[Task]) -> str:
    return digest([(task.name, task.commit) for task in tries if is_fit(task)])


def recalled(project: Project, tries: Sequence[Task]) -> Crossed | None:
    """Return what was last measured of these very checkpoints in this clone."""
    key, _, text = (TaskLedger(project, tries[0].name).local.crossed or "").partition(" ")
    return json.loads(text) if key == _key(tries) else None


def measure(project: Project, tries: Sequence[Task]) -> Crossed:
    """Run the tests, for at most as long as one run of the suite takes, and remember the result.

    One try's tests count only if there was time to run them on every other.
    """
    fit = [task for task in tries if is_fit(task)]
    suite_seconds = max((sum(result.seconds for result in _suites(task)) for task in fit), default=0)
    left = max(suite_seconds, _LEAST_SECONDS)
    crossed: Crossed = {task.name: {} for task in fit}
    for author in fit:
        files, checks = _new_tests(project, author)
        others = [task for task in fit if task is not author]
        if not (checks and others):
            continue
        project.say(f"running the new tests of {author.name} on the other tries")
        runs: dict[str, list[Run]] = {task.name: [] for task in others}
        for task, check in product(others, checks):
            if left > 0:
                runs[task.name].append(_run(project, task, files, check, limit=left))
                left -= runs[task.name][-1].seconds
        had_time = left > 0
        for name, its_runs in runs.items():
            crossed[name][author.name] = _outcome(its_runs) if had_time else "not-run"
    TaskLedger(project, tries[0].name).local.crossed = f"{_key(tries)} {json.dumps(crossed)}"
    return crossed


def _suites(task: Task) -> list[Result]:
    """Return the checks that ran its tests. If no runner was recognised, any check but a linter may have."""
    results = task.checked.trial.results if task.checked and task.checked.trial else ()
    counted = [result for result in results if result.tests_passed]
    return counted or [result for result in results if result.name != HOOK and not narrowing.is_linter(result.command)]


def _new_tests(project: Project, task: Task) -> tuple[Files, list[Check]]:
    """Return the test files and fixtures that a try added or changed, and the checks that run just its new tests.

    Tests that lie inside a source file cannot be taken to another try.
    """
    store, tree = project.store, project.store.tree(task.commit)
    changes = store.changes(store.tree(task.base), tree)
    of_tests = {path: change for path, change in changes.items() if change.new and guarded_files.is_test(path)}
    only = narrowing.select(store, tree, of_tests).only
    suites = [result for result in _suites(task) if only or (of_tests and not result.tests_passed)]
    files = {path: change.new for path, change in of_tests.items()}
    return files, [Check(result.command, only=only) for result in suites]


def _run(project: Project, task: Task, files: Files, check: Check, *, limit: float) -> Run:
    store = project.store
    commit = store.scratch_commit(store.edit(store.tree(task.commit), files), task.commit)
    settings = JobSettings.of(TaskLedger(project, task.name), task)._replace(timeouts=((check.command, limit),))
    with settings.watch():
        return runner.run_once(settings, commit, check)


def _outcome(runs: Sequence[Run]) -> Outcome:
    """Return what one try's tests say of another. A runner that found none of them says nothing."""
    if any(ran.obstacle or not ran.finished for ran in runs):
        return "not-run"
    failed = [name for ran in runs for name in failing(ran.tests)]
    if set(failed).difference(*(unloaded(ran.tests) for ran in runs)):
        return "failed"
    if failed:
        return "did-not-load"
    if any(count(ran.tests).ran for ran in runs):
        return "passed"
    if any(ran.tests for ran in runs):
        return "not-run"
    return "passed" if all(ran.passed for ran in runs) else "failed"
