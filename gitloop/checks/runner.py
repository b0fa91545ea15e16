"""Running checks on a commit: each in a clean room of its own, side by side, and never twice for one pass."""

import os
import threading
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from gitloop.base.consent import AGENT_VARIABLES, TOKEN_VARIABLE
from gitloop.base.errors import JobFailed, Stopped
from gitloop.base.text import listing, tail
from gitloop.checks import editable, left_behind, passes, room_view, rooms
from gitloop.checks.job_settings import JobSettings, digest
from gitloop.checks.one_test_run import is_one_test_run
from gitloop.checks.test_output import OutputReader, reporting_environment
from gitloop.core import verdict
from gitloop.core.checks import Check
from gitloop.core.records.task import CheckRun, Result
from gitloop.core.stored import FORMAT
from gitloop.core.test_results import count, failing
from gitloop.core.verdict import Run
from gitloop.git.program import Git
from gitloop.ledger.evidence import Bundle
from gitloop.ledger.project import Project
from gitloop.sandbox import backends, causes, logs, services, supervise
from gitloop.sandbox.jobs import Confinement, Job, shell
from gitloop.worktrees import scratch_git, submodules
from gitloop.worktrees.included import stamp

T = TypeVar("T")

# In seconds.
_QUICK_SETUP = 0.5
SANDBOX_NOTE = "\ngit loop: "
# These choose which code, tests or hooks run, so a pass under one value says nothing about another.
_STEERING = (
    *("PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTHONPATH", "PYTHONOPTIMIZE", "VIRTUAL_ENV", "CONDA_PREFIX"),
    *("NODE_OPTIONS", "NODE_PATH", "NODE_ENV", "GOFLAGS", "RUSTFLAGS", "RUSTUP_TOOLCHAIN", "MAKEFLAGS", "MAVEN_ARGS"),
    *("SKIP", "HUSKY", "LEFTHOOK", "LEFTHOOK_EXCLUDE"),
)
# What a shell or git sets anew for each command.
_INCIDENTAL = ("_", "PWD", "OLDPWD", "SHLVL", "GIT_PREFIX", "GIT_EXEC_PATH", TOKEN_VARIABLE)
# Setup runs in the worktree and in every room, side by side. The user is told once for each task.
_announced: set[str] = set()
_announcing = threading.Lock()


class SetupFailed(JobFailed):
    def __init__(self, run: Run) -> None:
        hint = "to change it: git loop policy set setup 'COMMAND'; if the branch is mended since: git loop restart NAME"
        super().__init__(f"setup failed ({run.outcome})", tail(run.log, 15), hint)
        self.run = run


def side_by_side(settings: JobSettings, checks: Iterable[Check], calls: Sequence[Callable[[], T]]) -> list[T]:
    """Make the calls that run these checks. They share one room, if setting up more would take longer than they do."""
    project, setup = settings.project, settings.policy.setup
    longest = max((_seconds(project, check.command) for check in checks), default=0)
    if len(calls) < 2 or (setup and _seconds(project, setup) >= max(longest, _QUICK_SETUP)):
        return [call() for call in calls]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(lambda call: call(), calls))


def _seconds(project: Project, command: str) -> float:
    """Return how long this shell line took when it last ran here, or 0."""
    with suppress(ValueError):
        return float(project.recall(f"seconds/{digest(command)[:16]}") or 0)
    return 0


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
        has_failed = (earlier := passes.recall(settings.project, _key(settings, commit, check))) and earlier.failed
        ran = run(settings, commit, check, fresh=fresh)
        if again and ran.failed and not (has_failed or ran.obstacle or check.staged_on):
            return run(settings, commit, check, fresh=True)
        return ran

    calls = [partial(attempt, check) for check in checks.values()]
    with settings.watch():
        runs = dict(zip(checks, side_by_side(settings, checks.values(), calls), strict=True))
    return {name: as_reported(ran, ran_tests_before=checks[name].command in with_tests) for name, ran in runs.items()}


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
        ran = _run_in_room(settings, commit, check)._replace(key=key, environment=_environment())
    # Looked up only now, since another task may have run the same check meanwhile.
    if (earlier := passes.recall(settings.project, key)) and verdict.is_flaky(earlier, ran):
        ran = ran._replace(flaky=True)
    passes.remember(settings.project, ran)
    return _tolerated(settings, commit, check, ran)


def _recalled(settings: JobSettings, commit: str, check: Check) -> Run | None:
    earlier = passes.recall(settings.project, _key(settings, commit, check))
    return earlier and _tolerated(settings, commit, check, earlier)


def _tolerated(settings: JobSettings, commit: str, check: Check, ran: Run) -> Run:
    """Apply `verdict.tolerate`, running the check on the base if that takes it."""
    policy, store = settings.policy, settings.project.store
    names = (name for name, own in policy.checks.items() if own.run == check.command)
    signed = {test for name in names for test in policy.tolerated.get(name, ())}
    if not (signed and ran.failed and signed.issuperset(failing(ran.tests))):
        return ran
    base, tree = settings.base or settings.landed_part(commit), store.tree(commit)
    if base is None or not is_one_test_run(check.command, lambda path: store.content(store.item(tree, path))):
        return ran
    on_base = ran
    if store.tree(base) != tree:
        strict = settings._replace(policy=policy.model_copy(update={"tolerated": {}}))
        on_base = run(strict, base, check, reuse_failure=True)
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
    facts = (store.tree(commit), check.command, staged_on, settings.policy.setup, _surroundings(settings))
    # A pass with a submodule left empty says nothing once the user has initialised it.
    return digest(*facts, *(module.path for module in submodules.of_user(settings.project, commit) if module.copy))


def _run_in_room(settings: JobSettings, commit: str, check: Check, *, with_services: bool = True) -> Run:
    project = settings.project
    needs = settings.dependencies(commit)
    setup_key = digest(needs.setup, _surroundings(settings))
    with rooms.take(project, setup_key) as room:
        if not room.prepare(commit, setup_key):
            if settings.policy.setup:
                confinement = _confinement(settings, room, commit, Check(settings.policy.setup), setup=True)
                set_up(settings, room.git, commit, confinement, room.log, room.job_lock)
                room.check_out(commit)
            room.note_setup(setup_key, needs.cache)
        env = editable.redirect(project, project.store.tree(commit), room.path, check.command)
        env |= reporting_environment(os.environ)
        # The pre-commit framework notes its hooks' environments by their real paths, and can use them read-only.
        installed = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pre-commit")
        if installed.is_dir() and "PRE_COMMIT_HOME" not in os.environ:
            env["PRE_COMMIT_HOME"] = str(installed)
        confinement = _confinement(settings, room, commit, check)
        # A git hook is to find the room's tree staged on its base.
        with scratch_git.lent(project, room.git, settings.branch, check.staged_on or commit, confinement) as lent:
            job = Job(
                shell(check.command),
                cwd=room.path,
                log=room.log,
                timeout=dict(settings.timeouts).get(check.command, settings.check_timeout),
                confinement=lent,
                env=env,
                lock=room.job_lock,
                services=settings.policy.services if with_services and not check.staged_on else (),
            )
            return _execute(settings, job)


def _confinement(
    settings: JobSettings, room: rooms.Room, commit: str, check: Check, *, setup: bool = False
) -> Confinement | None:
    confinement = settings.confinement(room.path, commit, setup=setup)
    return confinement and room_view.in_place_of_checkouts(settings.project, room, check, confinement)


def require_setup(settings: JobSettings, commit: str) -> None:
    """Raise SetupFailed if setup fails on `commit`, which holds no task's work: then no task is to blame."""
    with settings.watch():
        _run_in_room(settings, commit, Check("true"), with_services=False)


def blame_change(settings: JobSettings, base: str, error: SetupFailed, bundle: Bundle) -> str:
    """Return the problem of a change that broke setup. Raises SetupFailed if setup fails on its base too."""
    require_setup(settings, base)
    bundle.with_output(error.output)
    return f"setup works on the base, but with this change {error.summary}"


def set_up(settings: JobSettings, git: Git, head: str, confinement: Confinement | None, log: Path, lock: Path) -> None:
    """Run the setup command in the checkout of `git`. Raises SetupFailed."""
    assert git.checkout
    line = settings.policy.setup
    with _announcing:
        if (news := f"{settings.name}: setup: {line}") not in _announced:
            _announced.add(news)
            settings.project.say(news)
    with scratch_git.lent(settings.project, git, settings.branch, head, confinement) as lent:
        job = Job(shell(line), cwd=git.checkout, log=log, timeout=settings.check_timeout, confinement=lent, lock=lock)
        ran = _execute(settings, job)
    if not ran.passed:
        raise SetupFailed(ran)


def _execute(settings: JobSettings, job: Job) -> Run:
    # Some runners say less when they think that an agent reads along.
    job = job._replace(env={**job.env, **settings.environment}, without=tuple(AGENT_VARIABLES))
    ended = supervise.run(job, should_stop=settings.stopping)
    if ended.ending == "stopped":
        raise Stopped
    counter = OutputReader()
    with job.log.open("rb") as file:
        for line in iter(partial(file.readline, 4096), b""):
            counter.feed(line)
    redactor = settings.project.redactor
    tests = {redactor.text(name): outcome for name, outcome in counter.result().items()}
    text = logs.clipped(job.log, redactor)
    seconds = round(ended.seconds, 3)
    if settings.policy.setup:
        settings.project.remember(f"seconds/{digest(job.argv[-1])[:16]}", str(seconds))
    ran = Run(key="", outcome="passed", seconds=seconds, log=text, tests=tests, enforced=ended.enforced)
    if ended.ok:
        return ran
    end = tail(text, 200, 20_000)
    obstacle = causes.likely(end, job.confinement, ended.refused) or left_behind.cause(settings.project, end)
    if job.services and ended.status == services.FAILED and not tests:
        obstacle = "The policy's services did not start: git loop policy show"
    if names := failing(tests):
        text += f"\nFailing tests: {listing(names, 20)}\n"
    if obstacle:
        text += f"{SANDBOX_NOTE}{obstacle}\n"
    elif ended.refused:
        text += f"{SANDBOX_NOTE}it asked in vain for {listing(ended.refused)}, which the policy's network lacks\n"
    return ran._replace(
        outcome="timed out" if ended.ending == "timeout" else f"exit {ended.status}",
        log=redactor.text(text),
        obstacle=redactor.text(obstacle),
        wanted_hosts=causes.wanted_hosts(end, job.confinement, ended.refused),
    )


def _surroundings(settings: JobSettings) -> object:
    project = settings.project
    included = {path: stamp(file) for path, file in project.included.items()}
    allowed = [project.config.get(name) for name in ("loop.writable", "loop.passenv")]
    steering = [os.environ.get(name) for name in _STEERING]
    allowed += [list(settings.policy.network), list(settings.policy.services)]
    return FORMAT, included, settings.sandboxed and backends.backend(), settings.network, allowed, steering
