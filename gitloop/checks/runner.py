"""Running checks on a commit: each in a clean room of its own, side by side, and never twice for one pass."""

import os
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import partial
from typing import TypeVar

from gitloop.base.consent import TOKEN_VARIABLE
from gitloop.checks import in_room, passes
from gitloop.checks.in_room import SANDBOX_NOTE
from gitloop.checks.in_room import SetupFailed as SetupFailed
from gitloop.checks.job_settings import JobSettings, digest
from gitloop.checks.one_test_run import is_one_test_run
from gitloop.checks.shortcuts import learned, narrowing, warm
from gitloop.core import verdict
from gitloop.core.checks import Check
from gitloop.core.records.task import CheckRun, Result
from gitloop.core.test_results import count, failing
from gitloop.core.verdict import Run
from gitloop.ledger.evidence import Bundle
from gitloop.worktrees import submodules

T = TypeVar("T")

# In seconds.
_QUICK_SETUP = 0.5
# What a shell or git sets anew for each command.
_INCIDENTAL = ("_", "PWD", "OLDPWD", "SHLVL", "GIT_PREFIX", "GIT_EXEC_PATH", TOKEN_VARIABLE)


def side_by_side(settings: JobSettings, checks: Iterable[Check], calls: Sequence[Callable[[], T]]) -> list[T]:
    """Make the calls that run these checks. They share one room, if setting up more would take longer than they do."""
    project, setup = settings.project, settings.policy.setup
    longest = max((learned.of(project, check.command).seconds for check in checks), default=0)
    if len(calls) < 2 or (setup and learned.of(project, setup).seconds >= max(longest, _QUICK_SETUP)):
        return [call() for call in calls]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(lambda call: call(), calls))


def run_all(
    settings: JobSettings,
    commit: str,
    checks: Mapping[str, Check],
    *,
    fresh: bool = False,
    with_tests: Container[str] = (),
    again: bool = True,
) -> dict[str, Run]:
    """Run the checks on `commit`, side by side. `with_tests` are the commands that are known to run tests.

    With `again`, a check that fails for the first time is tried once more, in case it is flaky.
    """

    def attempt(check: Check) -> Run:
        earlier = passes.recall(settings.project, _key(settings, commit, check))
        has_failed = bool(earlier and earlier.failed)
        keeps_order = has_failed or learned.of(settings.project, check.command).needs_its_order
        ran = run(settings, commit, check._replace(last=()) if keeps_order else check, fresh=fresh)
        if ran.passed and ran.left_state:
            return _in_its_own_order(settings, commit, check, ran)
        if again and ran.failed and not (has_failed or ran.obstacle or check.staged_on):
            earlier, ran = ran, run(settings, commit, check._replace(last=()), fresh=True)
        if earlier and earlier.failed and earlier.order and ran.passed and not ran.order:
            return _flaky_or_in_need_of_order(
                settings, commit, check._replace(last=tuple(earlier.order.split("\n"))), ran
            )
        return ran

    calls = [partial(attempt, check) for check in checks.values()]
    with settings.watch():
        runs = dict(zip(checks, side_by_side(settings, checks.values(), calls), strict=True))
    return {name: as_reported(ran, ran_tests_before=checks[name].command in with_tests) for name, ran in runs.items()}


def _in_its_own_order(settings: JobSettings, commit: str, check: Check, moved: Run) -> Run:
    """Run a check again as the user does. If it passes so too, it has passed in both orders."""
    ran = run(settings, commit, check._replace(last=()), fresh=True)
    if ran.passed and not ran.tolerated:
        ran = ran._replace(order=moved.order)
        passes.remember(settings.project, ran)
    return ran


def _flaky_or_in_need_of_order(settings: JobSettings, commit: str, moved: Check, in_order: Run) -> Run:
    """Find out why a check failed with some tests moved to the end, and passed in its own order."""
    if run(settings, commit, moved, fresh=True).passed:
        in_order = in_order._replace(flaky=True)
    else:
        learned.note(settings.project, moved.command, needs_its_order=True)
    if not in_order.tolerated:
        passes.remember(settings.project, in_order)
    return in_order


def as_reported(ran: Run, *, ran_tests_before: bool) -> Run:
    """Apply `verdict.as_reported`, and say in the log why an exit status of 0 was not enough."""
    judged = verdict.as_reported(ran, ran_tests_before=ran_tests_before)
    if judged.outcome == ran.outcome:
        return ran
    why = "it ran tests without this change, and now reports none"
    if count(ran.tests).skipped:
        why = (
            "it skipped every test. If they need a variable that the sandbox hides: git config --add loop.passEnv NAME"
        )
    return judged._replace(log=f"{ran.log.rstrip()}{SANDBOX_NOTE}this check exits 0, but {why}\n")


def as_record(
    settings: JobSettings,
    commit: str,
    checks: Mapping[str, Check],
    runs: Mapping[str, Run],
    bundle: Bundle,
    folder: str = "checks",
) -> CheckRun:
    """Return the record of these runs, and add their logs to `bundle`."""
    results = []
    for name, ran in runs.items():
        command = checks[name].command
        tests = count(ran.tests)
        text = f"$ {command}\n{ran.log.rstrip()}\n[{ran.outcome}]\n"
        is_counted = ran.outcome in ("passed", verdict.NO_TEST_RAN) and (tests.ran or tests.skipped)
        result = Result(
            name=name,
            command=command,
            outcome=ran.outcome,
            seconds=ran.seconds,
            log=bundle.add(f"{folder}/{name.replace(':', '-')}.log", text),
            flaky=ran.flaky,
            reused=ran.reused,
            tests_passed=tests.ran - tests.failed if is_counted else None,
            tests_skipped=tests.skipped if is_counted else None,
            tolerated=ran.tolerated,
        )
        results.append(result)
    enforced = next((ran.enforced for ran in runs.values()), "")
    tree = settings.project.store.tree(commit)
    return CheckRun(tree=tree, setup=settings.policy.setup, results=tuple(results), enforced=enforced)


def run(settings: JobSettings, commit: str, check: Check, *, fresh: bool = False, reuse_failure: bool = False) -> Run:
    """Run one check on `commit`, and remember the result.

    A remembered pass stands in for a run, unless `fresh`. With `reuse_failure`, so do tests that plainly failed.
    """
    earlier = None if fresh else _recalled(settings, commit, check)
    if earlier and verdict.stands_in(earlier, _environment(), failure_will_do=reuse_failure):
        return earlier
    key = _key(settings, commit, check)
    with settings.turn():
        ran = in_room.run(settings, commit, check)._replace(key=key, environment=_environment())
    # Looked up only now, since another task may have run the same check meanwhile.
    if (earlier := passes.recall(settings.project, key)) and verdict.is_flaky(earlier, ran):
        ran = ran._replace(flaky=True)
    passes.remember(settings.project, ran)
    return _tolerated(settings, commit, check, ran)


def run_once(settings: JobSettings, commit: str, check: Check) -> Run:
    """Run a check for evidence, and not for a verdict. Any earlier run on this tree will do."""
    earlier = passes.recall(settings.project, _key(settings, commit, check))
    limit = settings.timeout_of(check.command)
    had_its_time = earlier and (earlier.finished or earlier.seconds >= limit)
    if earlier and had_its_time and not earlier.obstacle and earlier.environment == _environment():
        return _tolerated(settings, commit, check, earlier)
    try:
        return run(settings, commit, check, reuse_failure=True)
    except SetupFailed as error:
        return error.as_check()


def still_failing(settings: JobSettings, earlier: str, commit: str, check: Check) -> Run | None:
    """Run only the test files that failed on `earlier`. Return that run if one of those tests fails again."""
    store = settings.project.store
    before = _recalled(settings, earlier, check)
    if not (before and before.failed) or settings.policy.tolerated or store.tree(earlier) == store.tree(commit):
        return None
    if files := narrowing.files_of(store, store.tree(commit), failing(before.tests)):
        ran = run(settings, commit, check._replace(only=files))
        if ran.failed and set(failing(ran.tests)) & set(failing(before.tests)):
            return ran
    return None


def run_base(settings: JobSettings, base: str, check: Check) -> Run:
    """Run a check on a task's base, and warm the compilers' caches there. Tasks that share a base do this once."""
    lock = settings.project.local / "learned" / f"{digest(check.command)[:16]}.lock"
    with settings.holding(lock, "another task's run of a check on its base"):
        ran = run(settings, base, check, reuse_failure=True)
        if ran.finished and warm.is_wanted(settings, base, check.command):
            with settings.turn():
                warmed = in_room.run(settings, base, check, warming=True)
            is_alike = count(warmed.tests) == count(ran.tests) and (
                warmed.outcome == ran.outcome or bool(ran.tolerated)
            )
            warm.note(settings, base, check.command, works=is_alike)
    return ran


def _recalled(settings: JobSettings, commit: str, check: Check) -> Run | None:
    earlier = passes.recall(settings.project, _key(settings, commit, check))
    return earlier and _tolerated(settings, commit, check, earlier)


def _tolerated(settings: JobSettings, commit: str, check: Check, ran: Run) -> Run:
    """Apply `verdict.tolerate`, running the check on the base if that takes it."""
    policy, store = settings.policy, settings.project.store
    names = (name for name, own in policy.checks.items() if own.run == check.command)
    signed = {test for name in names for test in policy.tolerated.get(name, ())}
    if check.only or not (signed and ran.failed and signed.issuperset(failing(ran.tests))):
        return ran
    base, tree = settings.base or settings.landed_part(commit), store.tree(commit)
    if base is None or not is_one_test_run(check.command, lambda path: store.content(store.item(tree, path))):
        return ran
    on_base = ran
    if store.tree(base) != tree:
        strict = settings._replace(policy=policy.model_copy(update={"tolerated": {}}))
        on_base = run(strict, base, check._replace(last=(), setup_of=None), reuse_failure=True)
    return verdict.tolerate(ran, on_base, signed)


def known_to_pass(settings: JobSettings, commit: str, check: Check) -> bool:
    earlier = _recalled(settings, commit, check)
    if earlier is None:
        return False
    reported = verdict.as_reported(earlier, ran_tests_before=False)
    return verdict.stands_in(reported, _environment(), failure_will_do=False)


def _environment() -> str:
    return digest(sorted(item for item in os.environ.items() if item[0] not in _INCIDENTAL))


def _key(settings: JobSettings, commit: str, check: Check) -> str:
    store = settings.project.store
    staged_on = check.staged_on and store.tree(check.staged_on)
    facts = (store.tree(commit), check.command, staged_on, settings.policy.setup, in_room.surroundings(settings))
    short_cuts = (check.only, check.setup_of and settings.dependencies(check.setup_of).setup)
    # A pass with a submodule left empty says nothing once the user has initialised it.
    return digest(
        *facts, *short_cuts, *(module.path for module in submodules.of_user(settings.project, commit) if module.copy)
    )


def require_setup(settings: JobSettings, commit: str) -> None:
    """Raise SetupFailed if setup fails on `commit`, which holds no task's work: then no task is to blame."""
    with settings.watch():
        in_room.run(settings, commit, Check("true"), with_services=False)


def blame_change(settings: JobSettings, base: str, error: SetupFailed, bundle: Bundle) -> str:
    """Return the problem of a change that broke setup. Raises SetupFailed if setup fails on its base too."""
    require_setup(settings, base)
    bundle.with_output(error.output)
    return f"setup works on the base, but with this change {error.summary}"
