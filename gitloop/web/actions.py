"""What the reviewer can do. Each calls the function behind the command of the same name."""

from collections.abc import Mapping
from typing import TypeVar

from pydantic import ValidationError

from gitloop.base.errors import BadInput, Refused
from gitloop.base.text import required
from gitloop.core.records.task import Worker
from gitloop.core.stored import Oid, Stored, explain
from gitloop.landing import land
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.review import auditors, decide
from gitloop.review.audit_file import Audit
from gitloop.steps.approve import approve
from gitloop.tasks import naming, run, steer
from gitloop.tasks import start as starting
from gitloop.tasks.preflight import Permission
from gitloop.tries.compare import compare
from gitloop.unattended import background
from gitloop.web import drafts

Form = TypeVar("Form", bound=Stored)


class ReviewForm(Stored):
    # The checkpoint that was on screen.
    commit: Oid
    reason: str = ""
    comments: Mapping[str, drafts.Comment] = {}
    message: str | None = None
    # The task's newest record, as it was on screen.
    record: str = ""
    allow_test_changes: bool = False
    allow_external: bool = False
    # What to add to the task's limits.
    rounds: int = 0
    tokens: int = 0
    cost: float = 0
    seconds: float = 0


class StartForm(Stored):
    goal: str
    name: str = ""
    agent: str = ""
    command: str = ""
    # One to a line.
    scope: str = ""
    checks: str = ""
    base: str = ""


def parse(kind: type[Form], body: bytes) -> Form:
    try:
        return kind.model_validate_json(body)
    except ValidationError as error:
        raise BadInput(f"the page sent a form that cannot be read: {explain(error)}", "reload the page") from error


def start(project: Project, form: StartForm) -> dict[str, str]:
    """Begin a task, and return its name and commit."""
    command = form.command.strip() or None
    spec = starting.TaskSpec(
        name=form.name.strip(),
        goal=form.goal,
        scope=_lines(form.scope),
        checks=_lines(form.checks),
        target=form.base.strip() or None,
        worker=Worker(agent=None if command else form.agent or None, command=command),
    )
    task = starting.start(project, spec._replace(name=spec.name or naming.pick(project, spec))).load()
    return {"name": task.name, "commit": task.commit}


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _words(project: Project, name: str, form: ReviewForm) -> str:
    """Return the reason, and each comment as a finding at the line that it has in the checkpoint on screen."""
    base = TaskLedger.named(project, name).load().base
    comments = drafts.follow(project, form.comments, base, form.commit) if project.store.has(form.commit) else {}
    findings = tuple(comment.finding for comment in comments.values())
    return auditors.words(Audit("REWORK", findings, commit=form.commit, reason=form.reason.strip()))


def _accept(project: Project, name: str, form: ReviewForm) -> None:
    words = _words(project, name, form)
    reason = words and required(words, "note", f"git loop audit {name}")
    before = TaskLedger.named(project, name).load()
    task = decide.accept(
        project,
        name,
        commit=form.commit,
        allow_test_changes=form.allow_test_changes,
        reason=reason,
        message=form.message,
    )
    if reason and len(task.history) == len(before.history):
        raise Refused(f"{name} is {task.state} already, so your words are not recorded", "they are kept as drafts")


def _rework(project: Project, name: str, form: ReviewForm) -> None:
    decide.object_to(project, name, "REWORK", _words(project, name, form), form.commit)


def _feedback(project: Project, name: str, form: ReviewForm) -> None:
    # Feedback is for whatever the worker has by now, so that is where its lines are counted.
    latest = form.model_copy(update={"commit": TaskLedger.named(project, name).load().commit})
    steer.feedback(project, name, _words(project, name, latest))


def _extend(project: Project, name: str, form: ReviewForm) -> None:
    more = form.model_dump(include={"rounds", "tokens", "cost", "seconds"})
    steer.extend(project, name, {limit: amount for limit, amount in more.items() if amount > 0}, {})


def _approve(project: Project, name: str, form: ReviewForm) -> None:
    approve(project, name, reason=form.reason.strip(), seen=form.record)


def _compare(project: Project, name: str, form: ReviewForm) -> None:
    compare(project, name)


def _land(project: Project, name: str, form: ReviewForm) -> None:
    land.land_one(project, name)


def _run(project: Project, name: str, form: ReviewForm) -> None:
    """Start a detached run. It may call an outside service if the task has leave, or the form gives it."""
    run.prepare(project, [name], Permission(external=form.allow_external, ask=None))
    if form.allow_external:
        TaskLedger(project, name).local.external = True
    background.begin(project, [name], run.JOBS, allow_external=form.allow_external, auditor=None)


def _stop(project: Project, name: str, form: ReviewForm) -> None:
    steer.stop(project, name)


def _cancel(project: Project, name: str, form: ReviewForm) -> None:
    steer.cancel(project, name)


VERBS = {
    "accept": _accept,
    "rework": _rework,
    "feedback": _feedback,
    "extend": _extend,
    "approve": _approve,
    "compare": _compare,
    "land": _land,
    "run": _run,
    "stop": _stop,
    "cancel": _cancel,
}
