"""One read-only prompt to an agent."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from gitloop.agents.agent import Agent
from gitloop.agents.guidance import BaseFiles
from gitloop.agents.turn import Request, Turn
from gitloop.base.errors import LoopError, Refused, Stopped
from gitloop.base.files import delete
from gitloop.base.text import required
from gitloop.checks import rooms
from gitloop.checks.job_settings import JobSettings
from gitloop.core.records.task import Worker
from gitloop.gate import ranges
from gitloop.ledger.project import Project
from gitloop.tasks import extensions, preflight
from gitloop.tasks.drive import is_too_long_to_wait, wait_for_limit
from gitloop.tasks.preflight import Permission
from gitloop.tasks.prompt import joined
from gitloop.tasks.start import check_worker

T = TypeVar("T")


class Unusable(Refused):
    """An agent gave no answer that could be read. The message says what was wrong with the last one."""


def ask(project: Project, question: str, worker: Worker, permission: Permission, revision: str = "HEAD") -> Turn:
    question = required(question, "question", 'git loop ask "How does login work?"')
    check_worker(project, worker)
    agent = preflight.agent_for(project, worker)
    commit = ranges.resolve(project, revision)
    settings = JobSettings.without_task(project, f".ask-{os.urandom(3).hex()}", network=worker.network)
    settings = settings._replace(check_timeout=project.policy.limits.round_timeout)
    if rules := joined(extensions.rules(project)):
        question += f"\n{rules}"
    preflight.clear(settings, agent, permission, "git loop ask QUESTION")
    try:
        return consult(settings, agent, commit, question, worker.model or agent.model_for(worker.complexity))
    finally:
        delete(settings.folder)


def consult(settings: JobSettings, agent: Agent, commit: str, prompt: str, model: str | None = None) -> Turn:
    """Ask `agent` about `commit`, in a clean room that it cannot write to. Waits out a limit of up to a day."""
    redact = settings.project.redactor.text
    waited = 0.0
    while True:
        turn = _turn(settings, agent, commit, prompt, model)
        failure = turn.failure
        if failure is None:
            return turn._replace(text=redact(turn.text))
        if failure.kind == "stopped":
            raise Stopped
        if failure.kind != "limit" or is_too_long_to_wait(failure.until, waited):
            raise Refused(f"{agent.name} gave no answer: {redact(failure.message)}", "fix that, and ask again")
        waited += wait_for_limit(settings, failure.until, waited)


def until_usable(answer_to: Callable[[str], str], prompt: str, read: Callable[[str], T], tries: int) -> T:
    """Ask until `read` takes the answer, telling the agent each time what was wrong. Raises Unusable."""
    complaint = why = ""
    for _ in range(tries):
        answer = answer_to(prompt + complaint)
        try:
            return read(answer)
        except LoopError as error:
            why = error.message
            complaint = joined([("Your last answer", answer[:30_000]), ("Why it could not be used", why[:5000])])
    raise Unusable(why, "ask again")


def _turn(settings: JobSettings, agent: Agent, commit: str, prompt: str, model: str | None) -> Turn:
    # Its own state folder: an auditor must not inherit anything that the worker wrote.
    unique = f"reader-{os.urandom(3).hex()}"
    state = Path(f"{settings.agent_state}.{unique}")
    with rooms.take(settings.project, "reading") as room, settings.watch():
        if not room.prepare(commit, "reading"):
            room.note_setup("reading", "none")
        request = Request(
            prompt=settings.project.redactor.text(prompt),
            cwd=room.path,
            log=settings.folder / f"{unique}.log",
            state=state,
            timeout=settings.check_timeout,
            confinement=settings.confinement(room.path, commit),
            model=model,
            read_only=True,
            wants_report=False,
            env=settings.environment,
            lock=room.job_lock,
            base=BaseFiles(settings.project, settings.landed_part(commit) or commit),
        )
        try:
            return agent.take_turn(request, should_stop=lambda usage: settings.stopping())
        finally:
            delete(state)
