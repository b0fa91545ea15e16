"""Beginning a task."""

import re
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from gitloop.agents import catalog
from gitloop.model.errors import BadInput
from gitloop.model.paths import is_sensitive, matcher
from gitloop.model.policy import Limits
from gitloop.model.records import Started, Worker
from gitloop.model.task import Task
from gitloop.model.text import is_name, one_line, required, slug
from gitloop.process.places import shipped
from gitloop.repo.evidence import FILE_LIMIT, Bundle
from gitloop.repo.project import Project
from gitloop.repo.tasks import TASKS, TaskLedger
from gitloop.repo.worktrees import Worktree


class Order(NamedTuple):
    """What the user asks for."""

    name: str
    goal: str
    brief: str = ""
    attachments: Sequence[Path] = ()
    scope: Sequence[str] = ()
    checks: Sequence[str] = ()
    require: Sequence[str] = ()
    target: str | None = None
    after: Sequence[str] = ()
    worker: Worker | None = None
    limits: Mapping[str, float] = {}


def start(project: Project, order: Order, *, will_run: bool = False) -> TaskLedger:
    """Record the task, then make its worktree. With `will_run`, the start is finished only by its first round."""
    if will_run and order.worker and not order.worker.agent and order.worker.command is None:
        catalog.find(catalog.default(project.config), project.config)
    ledger, task = record(project, order)
    with ledger.hold("start"):
        Worktree(project, order.name).ensure(task.commit)
    ledger.mark("starting", will_run)
    return ledger


def record(
    project: Project, order: Order, *, base: str | None = None, follows: str | None = None
) -> tuple[TaskLedger, Task]:
    policy, name, worker = project.policy, order.name, order.worker or Worker()
    if not is_name(name):
        rule = "a name is up to 64 letters, digits, dots, dashes and underscores, and begins with a letter or digit"
        raise BadInput(
            f"{one_line(name)!r} cannot name a task: {rule}", f"git loop start {slug(name) or 'my-task'} GOAL"
        )
    project.identity()
    check_worker(project, worker)
    for line in order.checks:
        _check_line(project, line, "check")
    target = order.target or policy.default_branch
    started = Started(
        name=name,
        goal=required(order.goal, "goal", f'git loop start {name} "What should be true when it is done"'),
        brief=_brief(order.brief),
        target=target,
        base=base or project.branch_tip(target),
        scope=patterns(order.scope),
        checks=tuple(order.checks),
        require=tuple(path.removeprefix("./") for path in order.require),
        after=tuple(_predecessor(project, each, target) for each in order.after),
        worker=worker,
        limits=with_limits(policy.limits, order.limits),
        follows=follows,
        clone=project.clone,
    )
    ledger = TaskLedger(project, name)
    if ledger.exists and ledger.marked("starting"):
        # The same command finishes a start that was cut short.
        task = ledger.load()
        if len(task.steps) == 1 and task.started.model_copy(update={"evidence": (), "base": started.base}) == started:
            return ledger, task
    _require_free(ledger)
    bundle = Bundle(project, "brief")
    for path in order.attachments:
        with path.open("rb") as file:
            content = file.read(FILE_LIMIT + 1)
        if is_sensitive(path.name, ()):
            raise BadInput(
                f"{path} is a sensitive file, and attachments are stored", "list it in .worktreeinclude instead"
            )
        bundle.add(path.name, content)
    return ledger, ledger.create(started, bundle)


def unused_name(project: Project, wish: str) -> str:
    names = (wish if number == 1 else f"{wish[:56]}-{number}" for number in count(1))
    return next(name for name in names if not TaskLedger(project, name).exists)


def _require_free(ledger: TaskLedger) -> None:
    project, name = ledger.project, ledger.name
    # Refs are files, so two names that differ only in case would be one task on macOS and Windows.
    taken = next((ref for ref in project.store.names(TASKS) if ref.lower() == ledger.ref.lower()), None)
    if taken or ledger.exists:
        other = (taken or name).removeprefix(TASKS)
        raise BadInput(
            f"there is already a task named {other}", f"choose another name, or see it: git loop show {other}"
        )
    for branch in ("loop", f"loop/{name}"):
        if project.store.ref(f"refs/heads/{branch}"):
            raise BadInput(
                f"the branch {branch} is in the way of the task's own", f"git branch -m {branch} my-{branch}"
            )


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


def require_no_secret(project: Project, text: str, what: str) -> None:
    if project.redactor.text(text) != text:
        hint = "keep it in a variable, and let that through: git config --add loop.passEnv NAME"
        raise BadInput(f"the {what} holds a secret, and it would be stored", hint)


def patterns(given: Sequence[str]) -> tuple[str, ...]:
    cleaned = tuple("*" if each in (".", "./") else re.sub(r"^(!?)\./", r"\1/", each) for each in given)
    try:
        if any(not each.strip() or each.startswith("#") or ".." in each.split("/") for each in cleaned):
            raise ValueError("it can match nothing")
        matcher(cleaned)
    except ValueError as error:
        raise BadInput(
            f"bad pattern in {', '.join(map(repr, given))}: {error}", "write it as in .gitignore: 'src/auth/'"
        ) from error
    return cleaned


def with_limits(limits: Limits, changes: Mapping[str, float]) -> Limits:
    return Limits.model_validate(limits.model_dump() | dict(changes))


def _brief(text: str) -> str:
    if not text:
        return ""
    for placeholder in re.findall(r"<.*>", shipped("templates/brief.md").read_text()):
        if placeholder in text:
            raise BadInput(
                f"the brief still has the template's line {placeholder}", "fill it in or delete it, and start again"
            )
    return required(text, "brief", "git loop brief > brief.md, and fill it in")


def _predecessor(project: Project, name: str, target: str) -> str:
    task = TaskLedger.named(project, name).load()
    if task.started.target != target:
        raise BadInput(f"{name} lands on {task.started.target}, not on {target}", f"add --base {task.started.target}")
    return f"{task.name}@{task.id}"
