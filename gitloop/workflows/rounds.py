"""One round: the worker's turn, the checkpoint, and the record of both."""

import json
import time

from gitloop.agents.agent import Agent
from gitloop.agents.turn import Request, Turn
from gitloop.model.progress import over_budget
from gitloop.model.records import RoundBegan, RoundEnded
from gitloop.model.report import Usage
from gitloop.model.task import Task
from gitloop.model.text import printable, tail
from gitloop.process import logs, sandbox
from gitloop.repo import checkpoints
from gitloop.repo.checkpoints import Checkpoint, show_status
from gitloop.repo.evidence import Bundle
from gitloop.repo.tasks import TaskLedger
from gitloop.repo.worktrees import Worktree
from gitloop.workflows import checks, prompt
from gitloop.workflows.confinement import Terms


def play(ledger: TaskLedger, task: Task, agent: Agent, terms: Terms) -> tuple[Task, Checkpoint]:
    project, worktree = ledger.project, Worktree(ledger.project, task.name)
    _furnish(ledger, task, worktree, terms)
    text, carried = prompt.compose(ledger, task), tuple(task.feedback)
    bundle = Bundle(project, f"round-{task.rounds + 1}")
    bundle.add("prompt.md", text)
    bundle.add("status-before.txt", show_status(worktree.status()))
    task = ledger.append(RoundBegan(round=task.rounds + 1, agent=agent.name, clone=project.clone))
    project.say(f"{task.name}: round {task.rounds}: {agent.name} is working")

    resumed = task.conversation if agent.resumes else None
    request = Request(
        prompt=text,
        cwd=worktree.path,
        log=ledger.folder / f"{bundle.folder}.log",
        state=terms.agent_state,
        timeout=task.limits.round_timeout,
        confinement=terms.confinement(worktree.path, task.base),
        model=task.worker.model or agent.model_for(task.worker.complexity),
        conversation=resumed,
        used=task.conversation_usage if resumed else None,
        env=terms.environment | {"GIT_LOOP_ROUND": str(task.rounds)},
        lock=ledger.job_lock,
    )
    began, started_as = time.monotonic(), task

    def should_stop(usage: Usage) -> bool:
        return terms.stopping() or over_budget(started_as, usage, time.monotonic() - began) is not None

    with terms.watch() as restored:
        turn = agent.take_turn(request, should_stop=should_stop)
    checkpoint = checkpoints.take(worktree, task, by_agent=True)

    bundle.add("status-after.txt", checkpoint.status)
    bundle.add("report.json" if turn.report else "report.txt", _report(turn))
    bundle.add("call.json", _call(agent, request, turn, restored))
    outcome = turn.failure.kind if turn.failure else turn.report.status if turn.report else "done"
    ended = RoundEnded(
        base=checkpoint.base,
        commit=checkpoint.commit,
        outcome=outcome,
        message=printable(_message(ledger, request, turn)),
        changed=checkpoint.commit != task.commit,
        report=turn.report,
        usage=turn.usage,
        seconds=round(turn.seconds, 3),
        model=turn.model,
        conversation=turn.conversation,
        until=turn.failure and turn.failure.until,
        delivered=() if turn.failure else carried,
        enforced=turn.enforced,
    )
    return ledger.append(ended, bundle), checkpoint


def _furnish(ledger: TaskLedger, task: Task, worktree: Worktree, terms: Terms) -> None:
    """The worker gets the included files and the project's dependencies, so that it can run the tests itself."""
    worktree.ensure(task.commit)
    worktree.include()
    setup = ledger.project.policy.setup
    if setup and worktree.recall("setup") != f"{task.base} {setup}".strip():
        before = set(worktree.status())
        try:
            with terms.watch():
                checks.set_up(terms, worktree.path, task.base, ledger.folder / "setup.log", ledger.job_lock)
        except checks.SetupFailed:
            if task.commit == task.base:
                raise  # Otherwise the worker may have broken it, and can mend it.
        finally:
            worktree.keep_private([edit.path for edit in set(worktree.status()) - before if edit.code == "??"])
        worktree.remember("setup", f"{task.base} {setup}")


def _report(turn: Turn) -> str:
    return (turn.report.model_dump_json(indent=1) if turn.report else turn.text or "no report") + "\n"


def _call(agent: Agent, request: Request, turn: Turn, restored: list[str]) -> str:
    facts = {
        "preflight": "SAFE_TO_INVOKE",
        "agent": agent.name,
        "outside_service": agent.external,
        "argv": turn.argv,
        "sandbox": turn.enforced,
        "commands_have_network": not (request.confinement and not request.confinement.network and agent.cuts_network()),
        "restored": restored,
        # The transcript itself stays in this clone.
        "transcript_sha256": logs.sha256(request.log),
    }
    return json.dumps(facts, indent=1) + "\n"


def _message(ledger: TaskLedger, request: Request, turn: Turn) -> str:
    if turn.failure is None:
        return turn.report.summary[:2000] if turn.report else ""
    if turn.failure.kind != "error":
        return turn.failure.message
    end = tail(logs.clipped(request.log, ledger.project.redactor, 8000), 10, 1500)
    return "\n".join(filter(None, (turn.failure.message, end, sandbox.likely_cause(end, request.confinement))))
