"""Which checks apply to a change: on its checkpoint, as merged, and at the gate."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gitloop.core import policy as settings
from gitloop.core.paths import matcher
from gitloop.core.policy import Policy
from gitloop.core.task import Task

# The repository's own pre-commit hook. It can fail a checkpoint, but cannot verify one by itself.
HOOK = "hook:pre-commit"


class Check(NamedTuple):
    command: str
    # For a git hook: the commit that the change is staged on top of.
    staged_on: str | None = None
    # Shell text that the command runs from outside the checkout, and that may name scripts inside it.
    runs: tuple[str, ...] = ()
    # The files and folders that the hook consists of, which it gets as the user has them.
    files: tuple[str, ...] = ()
    # The tests to run after all others, and the only ones to run, where the runner allows: FILE or FILE::FUNCTION.
    last: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    # The commit whose setup it uses, if not its own. Such a run is a short cut, and verifies nothing.
    setup_of: str | None = None


def bears_on(check: settings.Check, paths: Iterable[str]) -> bool:
    """Return True if a change to these paths could change what the check says."""
    return any(map(matcher(check.when), paths)) if check.when else any(True for _ in paths)


def applicable(policy: Policy, tasks: Sequence[Task], changed: Iterable[str] | None) -> dict[str, Check]:
    """Return the policy's checks for these paths, then the tasks' own. With None, any path may change."""
    paths = None if changed is None else list(changed)
    found = {
        name: Check(check.run)
        for name, check in policy.checks.items()
        if not check.when or paths is None or bears_on(check, paths)
    }
    own = dict.fromkeys(Check(line) for task in tasks for line in _own_lines(task))
    extra = [check for check in own if check not in found.values()]
    return found | {f"task:{number}": check for number, check in enumerate(extra, 1)}


def _own_lines(task: Task) -> list[str]:
    return [*task.started.checks, *(task.steps.closing_checks if task.steps else ())]


def waived(task: Task) -> set[str]:
    """Return the commands whose failure an owner waived. A name may since have come to mean another command."""
    failed = task.checked.failed if task.checked else []
    return {result.command for result in failed if result.name in task.waived}


def known_to_run_tests(tasks: Iterable[Task]) -> set[str]:
    """Return the commands that ran tests for these tasks, and so must run some wherever the work goes."""
    return {
        result.command for task in tasks for trial in task.check_runs for result in trial.results if result.tests_passed
    }
