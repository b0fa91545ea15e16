"""The tools. None signs with the personal key, turns the sandbox off, pushes, or outlasts a client's patience."""

import json
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from subprocess import CompletedProcess
from typing import Annotated, Any

from pydantic import Field

from gitloop.base.errors import LoopError, Refused
from gitloop.base.programs import call, own_command
from gitloop.base.text import one_line, printable, tail
from gitloop.core.records.task import Worker
from gitloop.core.task import FINISHED
from gitloop.features.listing import feature_views
from gitloop.git import hooks
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.memory.handoff import handoff as handoff_text
from gitloop.research import links
from gitloop.review import decide, pack
from gitloop.steps import plans, stages
from gitloop.tasks import steer, transcripts
from gitloop.tasks.preflight import Permission
from gitloop.tasks.recovery import recovery
from gitloop.tasks.run import JOBS, prepare
from gitloop.tasks.start import TaskSpec
from gitloop.tasks.start import start as start_task
from gitloop.tasks.status import view, views
from gitloop.unattended import background

Result = Mapping[str, Any]
# Codex gives up on a call after a minute.
PATIENCE = 45

External = Annotated[bool, Field(description="Let the worker send code to its service. Only once the user agrees.")]
Agent = Annotated[str | None, Field(description="The worker, such as claude or codex.")]
Command = Annotated[str | None, Field(description="A shell line as the worker, in place of an agent.")]
_PLAN = 'JSON: {"goal", "plan_steps": [{"action", "verification": "a command"}]}. The user approves each step.'


def status(project: Project, finished: bool = False) -> Result:
    """List the unfinished tasks and features, each with its state and next command; with `finished`, all tasks."""
    every = views(project)
    rows = [_row(task) for task in every if finished or task["state"] not in FINISHED]
    return {
        "tasks": rows,
        "features": [_row(feature) for feature in feature_views(project)],
        "left_out": len(every) - len(rows),
        "gate_is_on": not hooks.missing(project),
    }


def _row(shown: Result) -> Result:
    return {key: shown[key] for key in ("name", "state", "reason", "next_command")} | {"goal": one_line(shown["goal"])}


def show(project: Project, name: str) -> Result:
    """Show one task: its state and why, worktree, checkpoint, checks, rounds and tokens."""
    return view(project, TaskLedger.named(project, name).name)


def resume(project: Project, name: str) -> Result:
    """Work out from the records where a task stands, what evidence is missing, and the next safe command."""
    return recovery(project, name)


def handoff(project: Project) -> Result:
    """All that a new conversation needs to go on: the project's brief, open work, decisions and lessons."""
    return {"handoff": handoff_text(project)}


def audit(project: Project, name: str) -> Result:
    """What an auditor needs: the goal, what was measured, what the worker claims, and the diff."""
    # An agent's reading must not change which checkpoint the user's own `accept` is bound to.
    return pack.build(project, name, for_person=False)


def logs(project: Project, name: str) -> Result:
    """The end of what a task's worker wrote in its last round, with secrets taken out."""
    return {
        "name": name,
        "log": tail(transcripts.as_text(transcripts.entries(TaskLedger.named(project, name))), 200, 20_000),
    }


def plan(project: Project, name: str) -> Result:
    """Show a task's plan or graph of steps: what each runs, how far it is, and what awaits the user's approval."""
    # An agent's reading must not change what the user's own `approve` is bound to, so nothing is noted as shown.
    task = TaskLedger.named(project, name).load()
    steps = stages.view(project, task) if task.steps and task.steps.kind == "stages" else plans.view(project, task)
    return {**view(project, name), "plan": steps}


def wait(project: Project, names: list[str], seconds: Annotated[float, Field(ge=0, le=PATIENCE)] = PATIENCE) -> Result:
    """Wait for these tasks to stop running. If `done` is false, call it again."""
    return {"done": steer.wait(project, names, seconds), "tasks": [view(project, name) for name in names]}


def start(
    project: Project,
    name: Annotated[str, Field(description="Short, such as fix-login.")],
    goal: Annotated[str, Field(description="What should be true when it is done.")],
    brief: Annotated[str, Field(description="Basis, what to do, what not to touch, constraints, acceptance.")] = "",
    scope: Annotated[Sequence[str], Field(description="Paths that it may change, as in .gitignore.")] = (),
    checks: Annotated[Sequence[str], Field(description="Shell lines to add to the policy's checks.")] = (),
    base: Annotated[str | None, Field(description="The branch to start from and land on.")] = None,
    after: Annotated[Sequence[str], Field(description="Tasks to build on.")] = (),
    agent: Agent = None,
    command: Command = None,
    kind: Annotated[str | None, Field(description="The kind of research, such as data-analysis.")] = None,
    profile: Annotated[str | None, Field(description="A set of research skills, such as physics-sim.")] = None,
    skills: Annotated[Sequence[str], Field(description="More skills that it must follow.")] = (),
    steps: Annotated[str | None, Field(description=f"A plan, to go step by step. {_PLAN}")] = None,
    max_rounds: Annotated[int | None, Field(ge=1)] = None,
    run_now: Annotated[bool, Field(description="False if you will edit its worktree yourself.")] = True,
    allow_external: External = False,
) -> Result:
    """Begin a task, with a branch and worktree of its own, and run its worker in the background."""
    spec = TaskSpec(
        name,
        goal,
        brief=brief,
        scope=scope,
        checks=checks,
        target=base,
        after=after,
        skills=links.choose(project, kind, profile, skills),
        worker=Worker(agent=agent, command=command),
        limits={"rounds": max_rounds} if max_rounds else {},
    )
    if steps is not None:
        plans.start_with(project, spec, plans.read(project, steps, "the plan")).local.external = allow_external
        return plan(project, name)
    ledger = start_task(project, spec, will_run=run_now)
    ledger.local.external = allow_external
    if run_now:
        run(project, [name], allow_external)
    return view(project, name)


def propose_plan(project: Project, name: str, steps: Annotated[str, Field(description=_PLAN)]) -> Result:
    """Give a task a plan, or revise the one that it has. Nothing of it runs until the user approves it."""
    plans.propose(project, name, plans.read(project, steps, "the plan"))
    return plan(project, name)


def set_stages(
    project: Project,
    name: str,
    graph: Annotated[str | None, Field(description="JSON or YAML with `nodes`; by default, the standard.")] = None,
) -> Result:
    """Give a task that has yet to run a graph of steps that read, write and check. Then call run."""
    stages.set_graph(project, name, None if graph is None else stages.read(project, graph, "the graph"))
    return plan(project, name)


def run(project: Project, names: Annotated[list[str], Field(min_length=1)], allow_external: External = False) -> Result:
    """Run these tasks' workers in the background, until each is verified or a limit stops it."""
    ready = [plan.task.name for plan in prepare(project, names, Permission(allow_external))]
    background.begin(project, ready, JOBS, allow_external, auditor=None)
    return {"tasks": [view(project, name) for name in ready]}


def verify(project: Project, name: str) -> Result:
    """Checkpoint a task's worktree as it is, and run the checks. Slow checks go on in the background."""
    return _run_command(project, "verify", name)


def feedback(project: Project, name: str, text: str) -> Result:
    """Tell a task's worker what to do differently. The task does not pass until a run has delivered it."""
    steer.feedback(project, name, text)
    return view(project, name)


def stop(project: Project, name: str) -> Result:
    """End a task's worker. Its edits are kept."""
    steer.stop(project, name)
    return view(project, name)


READING = (status, show, resume, handoff, audit, logs, plan, wait)
ACTING = (start, propose_plan, set_stages, run, verify, feedback, stop)


class Decisions:
    """The tools that policy can leave to an agent: accept and land.

    The policy is read at each call, so that taking the right away works at once.
    """

    def __init__(self, agent: str | None) -> None:
        self._agent = agent

    def permitted(self, project: Project) -> str:
        """Return the agent's name, or raise Refused if the policy does not let it decide."""
        if not self._agent or self._agent not in project.policy.agent_auditors:
            raise Refused("policy does not let this agent decide", "ask the user to run: git loop review")
        return self._agent

    def accept(
        self,
        project: Project,
        name: str,
        commit: Annotated[str, Field(description="The checkpoint whose diff you read in `audit`.")],
        reason: Annotated[str, Field(description="What you checked.")] = "",
    ) -> Result:
        """Accept a verified task, in your own name. Changed tests and failed checks are for the user."""
        agent = self.permitted(project)
        ledger = TaskLedger.named(project, name)
        with ledger.hold("accept"):
            if (state := ledger.load().state) != "verified":
                raise Refused(f"{name} is {state}, and an agent accepts only verified work", f"git loop audit {name}")
            decide.accept_held(ledger, commit=commit, reason=printable(reason), agent=agent)
        return view(project, name)

    def land(self, project: Project, name: str) -> Result:
        """Merge an accepted task aside, check it, and move its branch. Ask the user first for the default branch."""
        self.permitted(project)
        return _run_command(project, "land", name)


def _run_command(project: Project, verb: str, name: str) -> Result:
    """Run a command whose checks may take an hour, in a session that outlives the call and the server."""
    argv = own_command(verb, TaskLedger.named(project, name).name, "--json")
    ended: Future[CompletedProcess[bytes]] = Future()

    def call_and_wait() -> None:
        try:
            ended.set_result(call(argv, env={"AI_AGENT": "mcp"}, finish=True))
        except (OSError, LoopError) as error:
            ended.set_exception(error)

    waiter = threading.Thread(target=call_and_wait, daemon=True)
    waiter.start()
    waiter.join(PATIENCE)
    if not ended.done():
        project.say(f"{verb} goes on in the background; call wait")
        return view(project, name)
    if not ended.result().stdout:
        raise Refused(tail(ended.result().stderr.decode(errors="replace"), 5), f"git loop {verb} {name}")
    return {key: value for key, value in json.loads(ended.result().stdout).items() if key != "tasks"}
