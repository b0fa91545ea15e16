"""Running checks on a commit: each in a clean room of its own, side by side, and never twice for one pass."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from gitloop.model.errors import Refused
from gitloop.model.paths import matcher
from gitloop.model.policy import Policy
from gitloop.model.records import Result, Trial
from gitloop.model.testnames import Tally, failing, reporting_environment
from gitloop.model.text import listing, tail
from gitloop.process import logs, sandbox, supervise
from gitloop.process.jobs import Confinement, Job, shell
from gitloop.repo import passes, rooms
from gitloop.repo.evidence import Bundle
from gitloop.repo.passes import Run
from gitloop.repo.project import Project
from gitloop.workflows.confinement import Stopped, Terms, dependencies, digest

T = TypeVar("T")


class SetupFailed(Refused):
    def __init__(self, run: Run) -> None:
        super().__init__(f"setup failed ({run.outcome}):\n{tail(run.log, 15)}", "git loop policy set setup 'COMMAND'")
        self.run = run


class Check(NamedTuple):
    command: str
    # For a git hook: the commit that the change is staged on top of.
    staged_on: str | None = None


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


def run(terms: Terms, commit: str, check: Check, *, fresh: bool = False, any_outcome: bool = False) -> Run:
    """A remembered pass stands in for a run, unless `fresh`. With `any_outcome`, so does a remembered failure."""
    project, tree = terms.project, terms.project.store.tree(commit)
    surroundings = _surroundings(terms)
    key = digest(tree, check.command, check.staged_on, project.policy.setup, surroundings)
    earlier = passes.recall(project, key)
    if earlier and not fresh and (any_outcome or earlier.outcome == "passed"):
        return earlier
    setup_key = digest(dependencies(project, tree, project.policy.setup).setup, surroundings)
    with rooms.take(project, setup_key) as room:
        log = project.local / "run" / f".room-{room.number}.log"
        if not room.prepare(commit, setup_key):
            if project.policy.setup:
                set_up(terms, room.path, commit, log, room.job_lock)
                room.check_out(commit)
            room.note_setup(setup_key)
        env = reporting_environment(os.environ) | _import_path(project, tree, room.path)
        confinement = terms.confinement(room.path, commit)
        if check.staged_on:
            confinement, staged = room.stage_on(check.staged_on, confinement)
            env |= staged
        job = Job(shell(check.command), room.path, log, terms.check_timeout, confinement, env=env, lock=room.job_lock)
        ran = _execute(terms, job)._replace(key=key)
    if earlier and (earlier.flaky or (earlier.outcome == "passed") != (ran.outcome == "passed")):
        ran = ran._replace(flaky=True)
    passes.remember(project, ran)
    return ran


def set_up(terms: Terms, checkout: Path, commit: str, log: Path, lock: Path) -> None:
    line = terms.project.policy.setup
    terms.project.say(f"{terms.name}: setup: {line}")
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
    text = logs.clipped(job.log, redactor)
    if not ended.ok and (names := failing(tally.result())):
        text += f"\nFailing tests: {listing(map(redactor.text, names), 20)}\n"
    if not ended.ok:
        text += _blame_sandbox(text, job.confinement)
    outcome = "passed" if ended.ok else "timed out" if ended.ending == "timeout" else f"exit {ended.status}"
    return Run(
        "",
        outcome,
        round(ended.seconds, 3),
        text,
        {redactor.text(name): each for name, each in tally.result().items()},
        ended.enforced,
    )


SANDBOX_NOTE = "\ngit loop: "


def _blame_sandbox(log: str, confinement: Confinement | None) -> str:
    cause = sandbox.likely_cause(tail(log, 200, 20_000), confinement)
    return f"{SANDBOX_NOTE}{cause}\n" if cause else ""


def _surroundings(terms: Terms) -> object:
    project = terms.project
    included = {path: hashlib.sha256(file.read_bytes()).hexdigest() for path, file in project.included.items()}
    allowed = [project.config.get(name) for name in ("loop.writable", "loop.passenv")]
    return included, terms.sandboxed and sandbox.backend(), terms.network, allowed


def _import_path(project: Project, tree: str, room: Path) -> dict[str, str]:
    """Put the room's Python code ahead of an editable install, or a PYTHONPATH, that leads to the user's checkout."""
    root, top = project.user_checkout.checkout, project.store.entries(tree)
    given = [each for each in os.environ.get("PYTHONPATH", "").split(os.pathsep) if each]
    moved = [room / Path(each).relative_to(root) for each in given if root and Path(each).is_relative_to(root)]
    if root and not top.keys().isdisjoint(("pyproject.toml", "setup.py", "setup.cfg")):
        moved.append(room / "src" if "src" in top and not project.store.item(tree, "src/__init__.py") else room)
    if root:
        moved += [room / inside for inside in _editable_folders(root, os.environ.get("PATH", ""))]
    return {"PYTHONPATH": os.pathsep.join(dict.fromkeys([*map(str, moved), *given]))} if moved else {}


@lru_cache(1)
def _editable_folders(root: Path, path: str) -> list[str]:
    """Folders of the user's checkout that a virtual environment on PATH imports from."""
    environments = [Path(each).parent for each in path.split(os.pathsep) if os.path.exists(f"{each}/../pyvenv.cfg")]
    inside, found = re.escape(str(root)), []
    for site in (site for each in environments for site in each.glob("lib/python*/site-packages")):
        for file in (*site.glob("*.pth"), *site.glob("__editable__*_finder.py")):
            text = file.read_text(errors="replace")
            found += re.findall(rf"(?m)^{inside}(?:/(.*))?$", text) + re.findall(
                rf"': '{inside}/(?:([^']*)/)?[^'/]+'", text
            )
    return found
