"""One round: the worker's turn, the checkpoint, and the record of both."""

import json
import time

from gitloop.agents.agent import Agent
from gitloop.agents.guidance import BaseFiles
from gitloop.agents.turn import Request, Turn
from gitloop.base.text import listing, one_line, printable, tail
from gitloop.checks import in_room
from gitloop.checks.job_settings import JobSettings
from gitloop.core.limits import open_round, over_budget
from gitloop.core.records.report import Usage
from gitloop.core.records.task import RoundBegan, RoundEnded
from gitloop.core.sharing import PROMPT
from gitloop.core.task import Task
from gitloop.ledger.evidence import Bundle
from gitloop.ledger.tasks import TaskLedger
from gitloop.sandbox import causes, logs
from gitloop.tasks import alongside, authorship, preflight, prompt
from gitloop.tasks.guards import require_approved
from gitloop.worktrees import checkpoints, ports, salvage, scratch_git
from gitloop.worktrees.checkpoints import Checkpoint, show_status
from gitloop.worktrees.worktree import Worktree

# A worker that runs the tests must not fill its checkpoint with __pycache__, where no .gitignore names it.
_NO_LITTER = {"PYTHONDONTWRITEBYTECODE": "1"}
_YEAR = 365 * 24 * 3600


def play(
    ledger: TaskLedger, task: Task, agent: Agent, settings: JobSettings, *, paired: bool = False
) -> tuple[Task, Checkpoint]:
    """Run one round, recording its beginning and its end. Return the task and the round's checkpoint.

    In a `paired` round a person sits at the agent's own client, and no limit of the task's ends it.
    """
    project = ledger.project
    worktree = Worktree(project, task.name)
    _prepare_worktree(ledger, task, worktree, settings)
    checkpoints.before_round(worktree, task)
    text = prompt.compose(ledger, task, "pairing" if paired else "worker")
    carried = tuple(prompt.feedback_for(task))
    bundle = Bundle(project, f"round-{task.rounds + 1}")
    bundle.add(PROMPT, text)
    bundle.add("preflight.json", _json(preflight.evidence(settings, task, agent)))
    bundle.add("status-before.txt", show_status(worktree.status()))
    opening = RoundBegan(round=task.rounds + 1, agent=agent.name, clone=project.clone)
    task = ledger.append(opening, guard=require_approved)
    doing = "is yours; when you leave it, the work is checked" if paired else "is working"
    project.say(f"{task.name}: round {task.rounds}: {agent.name} {doing}")

    request = _request(task, agent, settings, worktree, text)
    if paired:
        # What it draws on the screen is no transcript.
        request = request._replace(paired=True, wants_report=False, timeout=_YEAR, log=settings.folder / "screen.log")
    began = time.monotonic()
    latest = task

    def should_stop(usage: Usage) -> bool:
        nonlocal latest
        if paired:
            return settings.stopping()
        if over_budget(latest, usage, time.monotonic() - began):
            latest = ledger.load()  # Its budget may have been extended meanwhile.
        return settings.stopping() or over_budget(latest, usage, time.monotonic() - began) is not None

    with (
        settings.watch() as restored,
        scratch_git.if_needed(worktree, request.confinement) as confinement,
        alongside.serving(ledger, task, settings, request._replace(confinement=confinement)) as served,
    ):
        turn = agent.take_turn(served, should_stop=should_stop)
        # By the clock that the budget is judged by, or a round stopped for time would seem to have some left.
        turn = turn._replace(seconds=time.monotonic() - began)
    if turn.refused:
        project.say(f"{task.name}: the policy's network does not list {listing(turn.refused)}, which was refused")
    bundle.add("call.json", _call_json(agent, request, turn, restored))
    task, checkpoint = _end(ledger, task, request, turn, bundle, carried)
    if paired:
        request.log.unlink()
    return task, checkpoint


def close_abandoned(ledger: TaskLedger, task: Task, agent: Agent, settings: JobSettings) -> Task:
    """End a round whose driver died: checkpoint its edits, and find its conversation and tokens in its log."""
    began = open_round(task)
    if not (began and isinstance(began.event, RoundBegan) and began.event.clone == ledger.project.clone):
        return task
    request = _request(task, agent, settings, Worktree(ledger.project, task.name), "")
    readable = request.log.exists() and agent.name == task.agent
    turn = agent.salvage(request) if readable else Agent.salvage(agent, request)
    bundle = Bundle(ledger.project, f"round-{task.rounds}")
    with settings.watch():  # With no sandbox, this puts back what the dead driver could not.
        pass
    task, _ = _end(ledger, task, request, turn, bundle, carried=())
    return task


def _request(task: Task, agent: Agent, settings: JobSettings, worktree: Worktree, text: str) -> Request:
    """Return the request for the open round. Its log is named after the round's record, so any driver finds it."""
    began = open_round(task)
    assert began
    resumed = task.conversation if agent.resumes else None
    stage = task.steps.writer if task.steps else None
    return Request(
        prompt=text,
        cwd=worktree.path,
        log=settings.folder / f"round-{task.rounds}-{began.oid[:8]}.log",
        state=settings.agent_state,
        timeout=(stage and stage.timeout) or task.limits.round_timeout,
        confinement=settings.confinement(worktree.path, task.base),
        model=preflight.model_for(agent, task.worker, stage),
        conversation=resumed,
        used=task.conversation_usage if resumed else None,
        env=settings.environment | ports.variables(worktree) | {**_NO_LITTER, "GIT_LOOP_ROUND": str(task.rounds)},
        lock=TaskLedger(settings.project, task.name).job_lock,
        services=settings.policy.services,
        base=BaseFiles(settings.project, settings.landed_part(task.base) or task.base),
    )


def _end(
    ledger: TaskLedger, task: Task, request: Request, turn: Turn, bundle: Bundle, carried: tuple[str, ...]
) -> tuple[Task, Checkpoint]:
    """Checkpoint the worktree, and record the end of the round. `carried` is the feedback that the prompt held."""
    checkpoint = checkpoints.take(Worktree(ledger.project, task.name), task, by_agent=True)
    bundle.add("status-after.txt", checkpoint.status)
    bundle.add("report.json" if turn.report else "report.txt", _report(turn))
    if turn.failure and turn.failure.kind == "error" and not request.paired:
        end = tail(logs.clipped(request.log, ledger.project.redactor, 8000), 10, 1500)
        bundle.with_output("\n".join(filter(None, (end, causes.likely(end, request.confinement, turn.refused)))))
    changed = checkpoint.commit != task.commit
    claim = turn.report.status if turn.report else "done"
    if request.paired and not changed:
        claim, carried = "in_progress", ()
    ended = RoundEnded(
        base=checkpoint.base,
        commit=checkpoint.commit,
        outcome=turn.failure.kind if turn.failure else claim,
        authors=authorship.user(ledger.project),
        message=printable(_message(turn)),
        changed=changed,
        report=turn.report,
        usage=turn.usage,
        seconds=round(turn.seconds, 3),
        model=turn.model,
        conversation=turn.conversation,
        until=turn.failure and turn.failure.until,
        delivered=() if turn.failure else carried,
        enforced=turn.enforced,
        paired=request.paired,
    )
    return ledger.append(ended, bundle), checkpoint


def _prepare_worktree(ledger: TaskLedger, task: Task, worktree: Worktree, settings: JobSettings) -> None:
    """Give the worktree the included files and the project's dependencies, so that the worker can run the tests."""
    worktree.ensure(task.commit)
    worktree.include()
    setup = settings.policy.setup
    has_cache = not settings.sandboxed or settings.cache(task.base).exists()
    if setup and not (has_cache and worktree.local.setup == f"{task.base} {setup}".strip()):
        before = {*worktree.status(), *salvage.unsaved(worktree)}
        try:
            confinement = settings.confinement(worktree.path, task.base, setup=True)
            # What the worktree holds decides what setup runs, and that may be a worker's.
            if confinement and settings.policy.network and not settings.network:
                is_pristine = not worktree.status() and settings.may_setup_reach_all(task.commit)
                confinement = confinement._replace(network=is_pristine)
            log = ledger.local.folder / "setup.log"
            with settings.watch():
                in_room.set_up(settings, worktree.git, task.commit, confinement, log, ledger.job_lock)
        except in_room.SetupFailed:
            if task.commit == task.base:
                raise  # Otherwise the worker may have broken it, and can mend it.
        finally:
            made = [
                edit.path for edit in {*worktree.status(), *salvage.unsaved(worktree)} - before if edit.code == "??"
            ]
            worktree.private.add_from_setup(made)
        worktree.local.setup = f"{task.base} {setup}"


def _report(turn: Turn) -> str:
    if turn.report:
        return turn.report.model_dump_json(indent=1) + "\n"
    return (turn.text or "no report") + "\n"


def _call_json(agent: Agent, request: Request, turn: Turn, restored: list[str]) -> str:
    return _json(
        {
            "agent": agent.name,
            "argv": turn.argv,
            "sandbox": turn.enforced,
            "commands_have_network": not (request.offline and (agent.cuts_network() or agent.knows_its_hosts())),
            "restored": restored,
            # The transcript itself stays in this clone.
            "transcript_sha256": logs.sha256(request.log),
        }
    )


def _json(facts: object) -> str:
    return json.dumps(facts, indent=1) + "\n"


def _message(turn: Turn) -> str:
    if turn.failure:
        return one_line(turn.failure.message, 500)
    return turn.report.summary[:2000] if turn.report else ""
