"""One run of setup or of a check: preparing its room, running it, and reading what came of it."""

import os
import re
import threading
import time
from functools import partial
from pathlib import Path

from gitloop.base.consent import AGENT_VARIABLES
from gitloop.base.errors import JobFailed, Stopped
from gitloop.base.text import listing, tail
from gitloop.checks import editable, left_behind, progress, room_view, rooms, test_reports
from gitloop.checks.job_settings import JobSettings, digest
from gitloop.checks.shortcuts import learned, narrowing, warm
from gitloop.checks.test_output import OutputReader, reporting_environment
from gitloop.core.checks import Check
from gitloop.core.narrowing import order_of
from gitloop.core.stored import FORMAT
from gitloop.core.test_results import Results, failing
from gitloop.core.verdict import NO_SETUP, Run
from gitloop.git.program import Git
from gitloop.sandbox import backends, causes, logs, services, supervise
from gitloop.sandbox.jobs import Confinement, Job, shell
from gitloop.worktrees import scratch_git
from gitloop.worktrees.included import stamp

SANDBOX_NOTE = "\ngit loop: "
# These choose which code, tests or hooks run, so a pass under one value says nothing about another.
_STEERING = (
    *("PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTHONPATH", "PYTHONOPTIMIZE", "VIRTUAL_ENV", "CONDA_PREFIX"),
    *("NODE_OPTIONS", "NODE_PATH", "NODE_ENV", "GOFLAGS", "RUSTFLAGS", "RUSTUP_TOOLCHAIN", "MAKEFLAGS", "MAVEN_ARGS"),
    *("SKIP", "HUSKY", "LEFTHOOK", "LEFTHOOK_EXCLUDE"),
)
# Setup runs in the worktree and in every room, side by side. The user is told once for each task.
_announced: set[str] = set()
_announcing = threading.Lock()


class SetupFailed(JobFailed):
    def __init__(self, run: Run) -> None:
        hint = "to change it: git loop policy set setup 'COMMAND'; if the branch is mended since: git loop restart NAME"
        super().__init__(f"setup failed ({run.outcome})", tail(run.log, 15), hint)
        self.run = run

    def as_check(self) -> Run:
        """Return it as the run of the check that it kept from starting."""
        return self.run._replace(outcome=NO_SETUP, tests={})


def run(settings: JobSettings, commit: str, check: Check, *, with_services: bool = True, warming: bool = False) -> Run:
    """Run a check on `commit`. With `warming`, which is only for a landed commit, it fills the compilers' caches."""
    project, owner = settings.project, check.setup_of or commit
    commit, unwanted = _narrowed(settings, commit, check)
    setup_key = digest(settings.dependencies(owner).setup, surroundings(settings))
    with rooms.take(project, setup_key, check.command) as room:
        _prepare(settings, room, commit, owner, setup_key)
        caches = warm.variables(settings, owner, check.command, room, warming=warming)
        env = _environment(settings, room, commit, check, caches)
        env |= test_reports.ask_pytest(room.report, room.path, check, unwanted, os.environ | env)
        if confinement := _confinement(settings, room, owner, check):
            lasting = [settings.warm_cache(owner)] if warming else []
            for folder in lasting:
                folder.mkdir(parents=True, exist_ok=True)
            confinement = confinement._replace(
                writable=(*confinement.writable, room.report, *lasting),
                readable=(*confinement.readable, test_reports.PLUGIN),
            )
        # A git hook is to find the room's tree staged on its base.
        with scratch_git.lent(project, room.git, settings.branch, check.staged_on or commit, confinement) as lent:
            job = Job(
                warm.around(shell(check.command), caches),
                cwd=room.path,
                log=room.log,
                timeout=settings.timeout_of(check.command),
                confinement=lent,
                env=env,
                lock=room.job_lock,
                services=settings.policy.services if with_services and not check.staged_on else (),
            )
            ran = _execute(settings, job, room, check)
        if warming:
            # Python tells a changed file by its second, so the next checkout must fall in another.
            time.sleep(max(0, 1 - ran.seconds))
            room.note_warm(check.command)
        return ran


def _narrowed(settings: JobSettings, commit: str, check: Check) -> tuple[str, list[str]]:
    """Return `commit` without the test files that the check does not want, and the names of those.

    Where pytest can be told to leave them alone they stay, since a file that comes back has lost its bytecode.
    """
    if not check.only:
        return commit, []
    store = settings.project.store
    unwanted = narrowing.unwanted(store, store.tree(commit), check.only)
    obeys = learned.of(settings.project, check.command).obeys
    gone = [path for path in unwanted if not (obeys and path.endswith(".py"))]
    if gone:
        commit = store.scratch_commit(store.edit(store.tree(commit), dict.fromkeys(gone)), commit)
    return commit, unwanted


def _prepare(settings: JobSettings, room: rooms.Room, commit: str, owner: str, setup_key: str) -> None:
    """Make the room hold `commit`, and what setup makes of `owner`."""
    if room.prepare(commit, setup_key):
        return
    if settings.policy.setup:
        if owner != commit:
            room.check_out(owner)
        confinement = _confinement(settings, room, owner, Check(settings.policy.setup), setup=True)
        set_up(settings, room.git, owner, confinement, room.log, room.job_lock)
        room.check_out(commit)
    room.note_setup(setup_key, settings.dependencies(owner).cache)


def _environment(
    settings: JobSettings, room: rooms.Room, commit: str, check: Check, caches: dict[str, str]
) -> dict[str, str]:
    project = settings.project
    env = editable.redirect(project, project.store.tree(commit), room.path, check.command)
    env |= reporting_environment(os.environ) | caches
    if caches:
        env["GOFLAGS"] += " -count=1"  # Go keeps test results among its builds.
    of_go = [entry.partition("::")[2] for entry in check.only if re.search(r"\.go(::|$)", entry)]
    if of_go and all(of_go):
        env["GOFLAGS"] += f" -run=^({'|'.join(of_go)})$"
    # The pre-commit framework notes its hooks' environments by their real paths, and can use them read-only.
    installed = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pre-commit")
    if installed.is_dir() and "PRE_COMMIT_HOME" not in os.environ:
        env["PRE_COMMIT_HOME"] = str(installed)
    return env


def _confinement(
    settings: JobSettings, room: rooms.Room, commit: str, check: Check, *, setup: bool = False
) -> Confinement | None:
    confinement = settings.confinement(room.path, commit, setup=setup)
    return confinement and room_view.in_place_of_checkouts(settings.project, room, check, confinement)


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


def _execute(settings: JobSettings, job: Job, room: rooms.Room | None = None, check: Check | None = None) -> Run:
    """Run setup or, in its room, a check."""
    # Some runners say less when they think that an agent reads along.
    job = job._replace(env={**job.env, **settings.environment}, without=tuple(AGENT_VARIABLES))
    began = time.time()
    ended = supervise.run(job, should_stop=progress.reporting(job, settings.project.say, settings.stopping))
    if ended.ending == "stopped":
        raise Stopped
    counter = OutputReader()
    with job.log.open("rb") as file:
        for line in iter(partial(file.readline, 4096), b""):
            counter.feed(line)
    redactor = settings.project.redactor
    reported = test_reports.read(room.report, room.path, counter.result(), began) if room else test_reports.Reported({})
    tests = _redacted(settings, reported.tests)
    text = logs.clipped(job.log, redactor)
    seconds = round(ended.seconds, 3)
    if not (check and check.only):
        learned.note(settings.project, job.argv[-1], seconds=seconds, obeys=reported.ordered)
    order = order_of(check.last) if check and reported.ordered else ""
    ran = Run(key="", outcome="passed", seconds=seconds, log=text, tests=tests, enforced=ended.enforced, order=order)
    ran = ran._replace(left_state=reported.left_state)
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


def _redacted(settings: JobSettings, tests: Results) -> Results:
    redact, names = settings.project.redactor.text, "\n".join(tests)
    return tests if redact(names) == names else {redact(name): outcome for name, outcome in tests.items()}


def surroundings(settings: JobSettings) -> object:
    """Return all that bears on a run, beside its tree, its command and its setup."""
    project = settings.project
    included = {path: stamp(file) for path, file in project.included.items()}
    allowed = [project.config.get(name) for name in ("loop.writable", "loop.passenv")]
    steering = [os.environ.get(name) for name in _STEERING]
    allowed += [list(settings.policy.network), list(settings.policy.services)]
    return FORMAT, included, settings.sandboxed and backends.backend(), settings.network, allowed, steering
