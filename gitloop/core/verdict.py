"""The verdict on a checkpoint.

  - `verify-failed`: it has a problem, such as a file out of scope, or one of its checks did not pass;
  - `needs-review`: no check applies, or there is a doubt that its checks still mean what they did on the base;
  - `verified`: otherwise.

A check passes when it exits 0 and its runner's report agrees. What its command line says is never consulted.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from gitloop.base.text import listing
from gitloop.core import test_results
from gitloop.core.checks import HOOK
from gitloop.core.records.task import CheckRun, Verdict
from gitloop.core.test_results import Results, count, failing

NO_TEST_RAN, NO_SETUP = "no test ran", "setup failed"
# The exit statuses of a process that was killed.
_KILLED = (137, 143)


class Run(NamedTuple):
    """One check, on one tree."""

    # Names the tree, command, setup, included files and confinement.
    key: str
    # "passed", "exit N", "timed out", NO_TEST_RAN or NO_SETUP.
    outcome: str
    seconds: float
    log: str
    tests: Results
    enforced: str
    flaky: bool = False
    reused: bool = False
    # Names the variables that it ran with.
    environment: str = ""
    # What the sandbox seems to have refused it, in words for the user, and the hosts among that.
    obstacle: str = ""
    wanted_hosts: Sequence[str] = ()
    # The failing tests in spite of which it passed.
    tolerated: tuple[str, ...] = ()
    # Names the tests that were moved to the end, if any were.
    order: str = ""
    # They left something changed, which could fail the tests that usually follow them. So its pass settles nothing.
    left_state: bool = False

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    @property
    def finished(self) -> bool:
        """Whether it ran to its own end, and was not timed out or killed."""
        status = self.outcome.removeprefix("exit ")
        return self.outcome in ("passed", NO_TEST_RAN) or (status.isdecimal() and int(status) not in _KILLED)

    @property
    def failed(self) -> bool:
        return self.finished and not self.passed


Runs = Mapping[str, Run]


def of(problems: Sequence[str], trial: CheckRun | None, doubts: Sequence[str]) -> Verdict:
    if problems or (trial and trial.failed):
        return "verify-failed"
    if doubts or trial is None or all(result.name == HOOK for result in trial.results):
        return "needs-review"
    return "verified"


def as_reported(run: Run, *, ran_tests_before: bool) -> Run:
    """Take back the pass of a check that skipped every test, or that ran tests before and now runs none.

    One that never reports a test, such as a linter, passes on its exit status.
    """
    tests = count(run.tests)
    if run.passed and not tests.ran and (tests.skipped or ran_tests_before):
        return run._replace(outcome=NO_TEST_RAN)
    return run


def tolerate(run: Run, on_base: Run, signed: Collection[str]) -> Run:
    """Pass a failed run if each test that failed is one that an owner signed, and fails on the base too.

    The caller vouches that the check is one test run. A tolerated failure must hide nothing behind it, so the run must
    have reached its end, ended as the base's did, and reported every test of the base.
    """
    failed = test_results.plainly_failed(run.tests)
    failed_before = test_results.plainly_failed(on_base.tests)
    is_whole = run.failed and run.outcome == on_base.outcome and not test_results.lost(on_base.tests, run.tests)
    if is_whole and failed and set(failed) <= set(failed_before) & set(signed):
        return run._replace(outcome="passed", tolerated=tuple(failed))
    return run


def is_flaky(earlier: Run, later: Run) -> bool:
    """Return True if two runs on one tree disagree, with nothing else to explain it."""
    if earlier.obstacle or earlier.order != later.order:
        return False
    if count(earlier.tests).skipped != count(later.tests).skipped:
        return False
    return earlier.flaky or earlier.passed != later.passed or set(failing(earlier.tests)) != set(failing(later.tests))


def is_obstructed(runs: Runs, on_base: Runs) -> bool:
    """Return True if the sandbox is in the way of a check that failed, with the change and without it."""
    for name, run in runs.items():
        base = on_base.get(name)
        if run.obstacle and not run.passed and base and base.obstacle and not base.passed:
            return True
    return False


def stands_in(earlier: Run, environment: str, *, failure_will_do: bool) -> bool:
    """Return True if a remembered run on the same tree makes a new one needless."""
    if earlier.left_state:
        return False
    # With other variables, what it skipped might run, and fail.
    if count(earlier.tests).skipped and earlier.environment != environment:
        return False
    # A file that failed to load may only have lacked something on this machine.
    outcomes = set(earlier.tests.values())
    failed_plainly = earlier.finished and "failed" in outcomes and "error" not in outcomes
    return earlier.passed or (failure_will_do and failed_plainly)


def doubts(runs: Runs, on_base: Runs, as_base: Runs, restored: Sequence[str]) -> Iterator[str]:
    """Yield each reason to think that the checks no longer judge what they did.

    `as_base` are the runs on the checkpoint with the guarded files in `restored` put back as the base has them.
    """
    for name, run in as_base.items():
        if not run.passed:
            which = listing(failing(run.tests), 5) or run.outcome
            yield f"check {name} fails ({which}) with these as the base has them: {listing(restored)}"
    for name, run in runs.items():
        if run.passed and run.flaky and not (name in on_base and on_base[name].flaky):
            yield f"check {name} is flaky with this change, and was not seen to be without it"
    yield from _hushed_failures(runs, on_base)
    yield from _hushed_failures(as_base, on_base)
    # A test that could not even be loaded on the base shows up only once the change has fixed that.
    earlier = [(name, run) for each in (on_base, as_base) for name, run in each.items() if name in on_base]
    lost = [test for name, run in earlier if run.finished for test in test_results.lost(run.tests, runs[name].tests)]
    if lost:
        yield f"tests that ran on the base no longer do: {listing(dict.fromkeys(lost), 10)}"
    for name, run in on_base.items():
        if not run.finished:
            yield f"check {name} did not finish on the base ({run.outcome}), so a test may be gone unseen"


def _hushed_failures(runs: Runs, on_base: Runs) -> Iterator[str]:
    """The code under test can force the exit status. Some suites print failures on purpose, but so did their base."""
    for name, run in runs.items():
        base = on_base.get(name)
        usual = failing(base.tests) if base and base.passed else []
        hushed = [test for test in failing(run.tests) if test not in (*usual, *run.tolerated)]
        if run.passed and hushed:
            yield f"check {name} exits 0, but reports failures: {listing(hushed, 5)}"


def passed_before(own_checks: Collection[str], trial: CheckRun | None, on_base: Runs) -> tuple[str, ...]:
    """Return the lines of the task's own checks that passed on the base too. A run of no test did not pass."""
    lines = []
    for result in trial.results if trial else ():
        before = on_base.get(result.name)
        is_own = result.command in own_checks
        if is_own and before and as_reported(before, ran_tests_before=bool(result.tests_passed)).passed:
            lines.append(result.command)
    return tuple(lines)


def new_tests_fail_on_base(with_tests: Runs, on_base: Runs) -> bool | None:
    """Return whether the new tests fail without the change, beyond what already failed. None: it cannot be told."""
    answers = [_fails_anew(run, on_base[name]) for name, run in with_tests.items()]
    if True in answers:
        return True
    return False if answers and None not in answers else None


def _fails_anew(with_tests: Run, base: Run) -> bool | None:
    if with_tests.passed:
        return False
    if with_tests.outcome == NO_SETUP:
        return None
    if base.passed:
        return True
    if not with_tests.tests:
        return None
    return bool(set(failing(with_tests.tests)) - set(failing(base.tests)))
