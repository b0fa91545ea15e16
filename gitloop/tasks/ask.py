"""One read-only prompt to an agent."""

import os
import time
from pathlib import Path

from gitloop.agents.agent import Agent
from gitloop.agents.turn import Request, Turn
from gitloop.base.errors import Refused
from gitloop.base.files import delete
from gitloop.base.text import required
from gitloop.checks import rooms
from gitloop.checks.job_settings import Terms
from gitloop.core.records.task import Worker
from gitloop.gate import ranges
from gitloop.ledger.project import Project
from gitloop.ledger.runs import Stopped
from gitloop.tasks import preflight
from gitloop.tasks.drive import LONGEST_WAIT, wait_for_limit
from gitloop.tasks.preflight import Leave
from gitloop.tasks.start import check_worker


def ask(project: Project, question: str, worker: Worker, leave: Leave, revision: str = "HEAD") -> Turn:
    question = required(question, "question", 'git loop ask "How does login work?"')
    check_worker(project, worker)
    agent = preflight.agent_for(project, worker)
    commit = ranges.resolve(project, revision)
    name, timeout = f".ask-{os.urandom(3).hex()}", project.policy.limits.round_timeout
    terms = Terms(project, project.policy, name, worker.network, not project.unsandboxed, timeout)
    preflight.clear(terms, agent, leave, "git loop ask QUESTION")
    try:
        return consult(terms, agent, commit, question, worker.model or agent.model_for(worker.complexity))
    finally:
        delete(terms.folder)


def consult(terms: Terms, agent: Agent, commit: str, prompt: str, model: str | None = None) -> Turn:
    """Ask `agent` about `commit`, in a clean room that it cannot write to. Waits out a limit of up to a day."""
    waited, redact = 0.0, terms.project.redactor.text
    while True:
        turn = _turn(terms, agent, commit, prompt, model)
        if (failure := turn.failure) is None:
            return turn._replace(text=redact(turn.text))
        if failure.kind == "stopped":
            raise Stopped
        if failure.kind != "limit" or max(waited, (failure.until or 0) - time.time()) > LONGEST_WAIT:
            raise Refused(f"{agent.name} gave no answer: {redact(failure.message)}", "fix that, and ask again")
        waited += wait_for_limit(terms, failure.until, waited)


def _turn(terms: Terms, agent: Agent, commit: str, prompt: str, model: str | None) -> Turn:
    # Its own state folder: an auditor must not inherit anything that the worker wrote.
    unique = f"reader-{os.urandom(3).hex()}"
    state = Path(f"{terms.agent_state}.{unique}")
    with rooms.take(terms.project, "reading") as room, terms.watch():
        if not room.prepare(commit, "reading"):
            room.note_setup("reading")
        request = Request(
            prompt=terms.project.redactor.text(prompt),
            cwd=room.path,
            log=terms.folder / f"{unique}.log",
            state=state,
            timeout=terms.check_timeout,
            confinement=terms.confinement(room.path, commit),
            model=model,
            read_only=True,
            wants_report=False,
            env=terms.environment,
            lock=room.job_lock,
        )
        try:
            return agent.take_turn(request, should_stop=lambda usage: terms.stopping())
        finally:
            delete(state)
