"""Running checks on a commit: each in a clean room of its own, side by side, and never twice for one pass."""

import hashlib
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from gitloop.base.errors import Refused
from gitloop.base.text import listing, tail
from gitloop.core.paths import matcher
from gitloop.core.policy import Policy
from gitloop.core.records import Result, Trial
from gitloop.model.tally import Tally
from gitloop.model.testnames import failing, reporting_environment
from gitloop.process import logs, sandbox, supervise
from gitloop.process.jobs import Confinement, Job, shell
from gitloop.repo import editable, passes, rooms, submodules
from gitloop.repo.evidence import Bundle
from gitloop.repo.passes import Run
from gitloop.repo.project import Project
from gitloop.workflows.confinement import Terms, dependencies, digest
from gitloop.workflows.stopping import Stopped

T = TypeVar("T")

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


class SetupFailed(Refused):
    def __init__(self, run: Run) -> None:
        hint = "to change it: git loop policy set setup 'COMMAND'; if the branch is mended since: git loop restart NAME"
        super().__init__(f"setup failed ({run.outcome}):\n{tail(run.log, 15)}", hint)
        self.run = run


class Check(NamedTuple):
    command: str
    # For a git hook: the commit that the change is staged on top of.
    staged_on: str | None = None
    # Shell text that the command runs from outside the checkout, and that may name scripts inside it.
    runs: tuple[str, ...] = ()


def applicable(policy: Policy, own: Sequence[str], changed: Iterable[str]) -> dict[str, Check]:
    """The policy's checks that bear on these paths, and a task's own."""
    paths = list(changed)
    checks = {name: Check(c.run) for name, c in policy.checks.items() if not c.when or any(map(matcher(c.when), paths))}
    extra = [Check(line) for line in dict.fromkeys(own) if Check(line) not in checks.values()]
    return checks | {f"task:{number}": check for number, check in enumerate(extra, 1)}


def side_by_side(calls: Sequence[Callable[[], T]]) -> list[T]:
    if len(calls) < 2:
        return [call() for call in calls]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(lambda call: call(), calls))


def run_all(terms: Terms, commit: str, checks: Mapping[str, Check], *, fresh: bool = False) -> dict[str, Run]:
    calls = [partial(run, terms, commit, check, fresh=fresh) for check in checks.values()]
    with terms.watch():
        return dict(zip(checks, side_by_side(calls), strict=True))


def trial(
    project: Project,
    commit: str,
    checks: Mapping[str, Check],
    runs: Mapping[str, Run],
    bundle: Bundle,
    folder: str = "checks",
) -> Trial:
    results = []
    for name, ran in runs.items():
        command = checks[name].command
        log = bundle.add(
            f"{folder}/{name.replace(':', '-')}.log", f"$ {command}\n{ran.log.rstrip()}\n[{ran.outcome}]\n"
        )
        facts = {"outcome": ran.outcome, "seconds": ran.seconds, "flaky": ran.flaky, "reused": ran.reused}
        results.append(Result.model_validate({"name": name, "command": command, "log": log, **facts}))
    enforced = next((ran.enforced for ran in runs.values()), "")
    return Trial(tree=project.store.tree(commit), suite=project.policy.suite, results=tuple(results), enforced=enforced)


def run(terms: Terms, commit: str, check: Check, *, fresh: bool = False, reuse_failure: bool = False) -> Run:
    """A remembered pass stands in for a run, unless `fresh`. With `reuse_failure`, so do tests that plainly failed."""
    project, key = terms.project, _key(terms, commit, check)
    earlier = passes.recall(project, key)
    if earlier and not fresh and (earlier.outcome == "passed" or (reuse_failure and earlier.failed_plainly)):
        return earlier
    ran = _run_in_room(terms, commit, check)._replace(key=key)
    # Looked up again, since another task may have run the same check meanwhile.
    earlier = passes.recall(project, key)
    if earlier and (earlier.flaky or (earlier.outcome == "passed") != (ran.outcome == "passed")):
        ran = ran._replace(flaky=True)
    passes.remember(project, ran)
    return ran


def known_to_pass(terms: Terms, commit: str, check: Check) -> bool:
    earlier = passes.recall(terms.project, _key(terms, commit, check))
    return earlier is not None and earlier.outcome == "passed"


def _key(terms: Terms, commit: str, check: Check) -> str:
    store = terms.project.store
    staged_on = check.staged_on and store.tree(check.staged_on)
    facts = (store.tree(commit), check.command, staged_on, terms.project.policy.setup, _surroundings(terms))
    # A pass with a submodule left empty says nothing once the user has initialised it.
    return digest(*facts, *(module.path for module in submodules.of_user(terms.project, commit) if module.copy))


def _run_in_room(terms: Terms, commit: str, check: Check) -> Run:
    project, tree = terms.project, terms.project.store.tree(commit)
    setup_key = digest(dependencies(project, tree, project.policy.setup).setup, _surroundings(terms))
    with rooms.take(project, setup_key) as room:
        log = project.local / "run" / f".room-{room.number}.log"
        if not room.prepare(commit, setup_key):
            if project.policy.setup:
                set_up(terms, room.path, commit, log, room.job_lock)
                room.check_out(commit)
            room.note_setup(setup_key)
        env, hidden = editable.redirect(project, tree, room.path, check.command)
        env |= reporting_environment(os.environ)
        env["SPAWN_WRAP_SHIM_ROOT"] = str(room.path)  # Older nyc and tap would write to the home folder.
        confinement = terms.confinement(room.path, commit)
        confinement = confinement and confinement._replace(hidden=(*confinement.hidden, *hidden))
        if check.staged_on:
            confinement, staged = room.stage_on(check.staged_on, confinement)
            env |= staged
        timeout = dict(terms.timeouts).get(check.command, terms.check_timeout)
        job = Job(shell(check.command), room.path, log, timeout, confinement, env=env, lock=room.job_lock)
        return _execute(terms, job)


def require_setup(terms: Terms, commit: str) -> None:
    """Raise SetupFailed if setup fails on `commit`, which holds no task's work: then no task is to blame."""
    with terms.watch():
        _run_in_room(terms, commit, Check("true"))


def set_up(terms: Terms, checkout: Path, commit: str, log: Path, lock: Path) -> None:
    line = terms.project.policy.setup
    with _announcing:
        if (news := f"{terms.name}: setup: {line}") not in _announced:
            _announced.add(news)
            terms.project.say(news)
    job = Job(
        shell(line), checkout, log, terms.check_timeout, terms.confinement(checkout, commit, setup=True), lock=lock
    )
    if (ran := _execute(terms, job)).outcome != "passed":
        raise SetupFailed(ran)


def _execute(terms: Terms, job: Job) -> Run:
    ended = supervise.run(job._replace(env={**job.env, **terms.environment}), should_stop=terms.stopping)
    if ended.ending == "stopped":
        raise Stopped
    tally = Tally()
    with job.log.open("rb") as file:
        for line in iter(partial(file.readline, 4096), b""):
            tally.feed(line)
    redactor = terms.project.redactor
    tests = {redactor.text(name): outcome for name, outcome in tally.result().items()}
    text = logs.clipped(job.log, redactor)
    if not ended.ok:
        text += f"\nFailing tests: {listing(names, 20)}\n" if (names := failing(tests)) else ""
        text += _blame_sandbox(text, job.confinement)
    outcome = "passed" if ended.ok else "timed out" if ended.ending == "timeout" else f"exit {ended.status}"
    return Run("", outcome, round(ended.seconds, 3), text, tests, ended.enforced)


def _blame_sandbox(log: str, confinement: Confinement | None) -> str:
    cause = sandbox.likely_cause(tail(log, 200, 20_000), confinement)
    return f"{SANDBOX_NOTE}{cause}\n" if cause else ""


def _surroundings(terms: Terms) -> object:
    project = terms.project
    included = {path: hashlib.sha256(file.read_bytes()).hexdigest() for path, file in project.included.items()}
    allowed = [project.config.get(name) for name in ("loop.writable", "loop.passenv")]
    steering = [os.environ.get(name) for name in _STEERING]
    return included, terms.sandboxed and sandbox.backend(), terms.network, allowed, steering
