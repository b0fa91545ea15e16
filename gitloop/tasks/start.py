"""Beginning a task."""

import shlex
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from pydantic import ValidationError

from gitloop.agents import catalog
from gitloop.base.errors import BadInput
from gitloop.base.places import shipped
from gitloop.base.text import is_name, one_line, required, slug
from gitloop.core.paths import is_sensitive
from gitloop.core.policy import Limits
from gitloop.core.records.task import SkillUse, Started, Worker
from gitloop.core.stored import explain
from gitloop.core.task import Task
from gitloop.ledger import tasks
from gitloop.ledger.evidence import FILE_LIMIT, Bundle
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.ledger.validation import patterns, require_no_secret
from gitloop.worktrees.worktree import Worktree


class TaskSpec(NamedTuple):
    """What the user asks for."""

    name: str
    goal: str
    brief: str = ""
    attachments: Sequence[Path] = ()
    scope: Sequence[str] = ()
    checks: Sequence[str] = ()
    require: Sequence[str] = ()
    skills: Sequence[SkillUse] = ()
    target: str | None = None
    after: Sequence[str] = ()
    worker: Worker | None = None
    limits: Mapping[str, float] = {}
    by_hand: bool = False
    timeouts: Mapping[str, float] = {}
    # Its plan is to follow, and nothing may run without it.
    stepwise: bool = False
    # The name that it shares with other tries at its goal.
    try_of: str | None = None


def start(project: Project, spec: TaskSpec, *, will_run: bool = False) -> TaskLedger:
    """Record the task, then make its worktree. The start is finished only by its plan or, with `will_run`, a round."""
    if will_run:
        require_worker(project, spec)
    ledger, task = record(project, spec)
    with ledger.hold("start"):
        Worktree(project, spec.name).ensure(task.commit)
    ledger.local.starting = will_run or spec.stepwise
    return ledger


def require_worker(project: Project, spec: TaskSpec) -> None:
    """Raise if the spec leaves the work to the default agent, and there is none."""
    if spec.worker and not spec.worker.agent and spec.worker.command is None:
        catalog.find(catalog.default(project.config), project.config)


def record(
    project: Project, spec: TaskSpec, *, base: str | None = None, follows: str | None = None
) -> tuple[TaskLedger, Task]:
    """Validate the spec and write the task's first record. It makes no worktree."""
    policy, name = project.policy, spec.name
    worker = spec.worker or Worker()
    require_name(name)
    project.identity()
    check_worker(project, worker)
    for line in spec.checks:
        _check_line(project, line, "check")
    target = spec.target or policy.default_branch
    started = Started(
        name=name,
        goal=required(spec.goal, "goal", f'git loop start {name} "What should be true when it is done"'),
        brief=_brief(spec.brief),
        target=target,
        base=base or project.branch_tip(target),
        scope=_scope(spec.scope),
        checks=tuple(spec.checks),
        timeouts=tuple(spec.timeouts.items()),
        require=tuple(map(_inside, spec.require)),
        skills=tuple(spec.skills),
        after=tuple(_predecessor(project, earlier, target) for earlier in spec.after),
        worker=worker,
        limits=with_limits(policy.limits, spec.limits),
        by_hand=spec.by_hand,
        follows=follows,
        clone=project.clone,
        stepwise=spec.stepwise,
        try_of=spec.try_of,
    )
    ledger = TaskLedger(project, name)
    if ledger.exists and ledger.local.starting:
        # The same command finishes a start that was cut short.
        task = ledger.load()
        incidental = {"evidence": (), "base": started.base, "starter": None, "starter_agent": None}
        if len(task.history) == 1 and task.started.model_copy(update=incidental) == started:
            return ledger, task
    require_free(project, name)
    Worktree(project, name).set_stale_folder_aside()
    return ledger, ledger.create(started, _attached(project, spec.attachments))


def require_name(name: str) -> None:
    if not is_name(name):
        rule = "a name is up to 64 letters, digits, dots, dashes and underscores, and begins with a letter or digit"
        hint = f"git loop start {slug(name) or 'my-task'} GOAL"
        raise BadInput(f"{one_line(name)!r} cannot name a task: {rule}", hint)


def _attached(project: Project, paths: Sequence[Path]) -> Bundle:
    bundle = Bundle(project, "brief")
    for path in dict.fromkeys(paths):
        if is_sensitive(path.name, ()):
            raise BadInput(f"{path} is a sensitive file, and attachments are stored", "list it in .worktreeinclude")
        if any(other != path and other.name == path.name for other in paths):
            raise BadInput(f"two attachments are named {path.name}", "rename one of them, and start again")
        with path.open("rb") as file:
            bundle.add(path.name, file.read(FILE_LIMIT + 1))
    return bundle


def unused_name(project: Project, wish: str, also_taken: Sequence[str] = ()) -> str:
    names = (wish if number == 1 else f"{wish[:56]}-{number}" for number in count(1))
    taken = {*_taken(project), *also_taken}
    return next(name for name in names if name.lower() not in taken and not _branch_in_the_way(project, name))


def _taken(project: Project) -> dict[str, str]:
    """Return every task's name, by its lower case.

    Refs are files, so two names that differ only in case would be one task on macOS and Windows.
    """
    return {name.lower(): name for name in tasks.tips(project)}


def _branch_in_the_way(project: Project, name: str) -> str | None:
    ref = f"refs/heads/loop/{name}"
    found = [ref] if project.store.ref(ref) else sorted(project.store.names(f"{ref}/"))
    return found[0].removeprefix("refs/heads/") if found else None


def require_free(project: Project, name: str) -> None:
    if other := _taken(project).get(name.lower()):
        hint = f"choose another name, or see it: git loop show {other}"
        raise BadInput(f"there is already a task named {other}", hint)
    branch = "loop" if project.store.ref("refs/heads/loop") else _branch_in_the_way(project, name)
    if branch:
        hint = shlex.join(["git", "branch", "-m", branch, f"my-{branch}"])
        raise BadInput(f"the branch {branch} is in the way of the task's own", hint)


def changed_worker(project: Project, worker: Worker, changes: Mapping[str, Any]) -> Worker:
    """Return the worker with `changes` made, or raise if it could not work. A new agent or command replaces either."""
    replaced = {"agent": None, "command": None} if changes.keys() & {"agent", "command"} else {}
    changed = worker.model_copy(update={**replaced, **changes})
    check_worker(project, changed)
    return changed


def check_worker(project: Project, worker: Worker) -> None:
    if worker.agent and worker.command is not None:
        raise BadInput("a task has one worker", "give --agent or --command, not both")
    if worker.command is not None:
        _check_line(project, worker.command, "command")
    elif worker.agent:
        catalog.find(worker.agent, project.config)


def _check_line(project: Project, line: str, what: str) -> None:
    required(line, what, f"give a shell line: --{what} 'make test'")
    require_no_secret(project, line, what)


def _scope(given: Sequence[str]) -> tuple[str, ...]:
    if given and all(pattern.startswith("!") for pattern in given):
        raise BadInput("a scope of exceptions alone allows nothing", "put this before them: --scope '*'")
    return patterns(given)


def _inside(path: str) -> str:
    place = PurePosixPath(path)
    if place.is_absolute() or ".." in place.parts or not place.parts:
        raise BadInput(f"{path!r} is no file of the repository", "give its path from the top: --require docs/plan.md")
    return str(place)


def with_limits(limits: Limits, changes: Mapping[str, float]) -> Limits:
    try:
        return Limits.model_validate(limits.model_dump() | dict(changes))
    except ValidationError as error:
        raise BadInput(f"bad limit: {explain(error)}", "give a number above zero") from error


def _brief(text: str) -> str:
    """Return the brief, or raise if it is the template left unfilled. The template's headings alone count as empty."""
    if not text:
        return ""
    template = shipped("templates/brief.md").read_text().splitlines()
    for line in template:
        if line.startswith("<") and line in text:
            message = f"the brief still has the template's line {line}"
            raise BadInput(message, "fill it in or delete it, and start again")
    hint = "fill in the template that this prints: git loop brief"
    required("".join(line for line in text.splitlines() if line.strip() not in template), "brief", hint)
    return required(text, "brief", hint)


def _predecessor(project: Project, name: str, target: str) -> str:
    task = TaskLedger.named(project, name).load()
    if task.started.target != target:
        raise BadInput(f"{name} lands on {task.started.target}, not on {target}", f"add --base {task.started.target}")
    return f"{task.name}@{task.id}"
