"""What must hold before an agent is called, so that no token is spent on a run that cannot work."""

import shutil
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from gitloop.agents import catalog
from gitloop.agents.agent import Agent
from gitloop.base.errors import JobFailed, LoopError, Refused
from gitloop.base.programs import call
from gitloop.base.redact import MARK
from gitloop.base.text import listing, tail
from gitloop.checks import proving
from gitloop.checks.job_settings import JobSettings
from gitloop.core.checks import applicable
from gitloop.core.limits import exhausted
from gitloop.core.next_step import awaits_approval, wants_round
from gitloop.core.paths import is_sensitive
from gitloop.core.records.task import Worker
from gitloop.core.task import FINISHED, Task
from gitloop.ledger.project import Project
from gitloop.ledger.summary import summarise
from gitloop.ledger.tasks import TaskLedger
from gitloop.sandbox import backends
from gitloop.sandbox.jobs import shell
from gitloop.tasks import next_step
from gitloop.tasks.guards import require_unfinished

if TYPE_CHECKING:
    from gitloop.core.records.steps import Step

Decision = Literal["BLOCKED", "NEEDS_USER_APPROVAL", "SAFE_TO_INVOKE"]


class Approval(NamedTuple):
    """Something that only the user can allow."""

    what: str
    # Allows it for one command.
    option: str
    # The git config key that remembers a yes for this agent. With none, it is asked for each task.
    setting: str | None


class NeedsApproval(Refused):
    def __init__(self, missing: list[Approval], retry: str, permission: "Permission") -> None:
        wanted = {approval.option for approval in missing}
        if permission.external:
            wanted.add("--allow-external")
        self.options = " ".join(sorted(wanted))
        super().__init__("; ".join(approval.what for approval in missing), f"{retry} {self.options}")


class Permission(NamedTuple):
    """What the user has allowed for this command, and how to ask them for more. `ask` is None off a terminal."""

    external: bool = False
    ask: Callable[[str], bool] | None = None


def agent_for(project: Project, worker: Worker, last: str | None = None, stage: "Step | None" = None) -> Agent:
    """Return the agent that the stage or the worker names; failing that the `last` round's, or else the default."""
    if stage and stage.agent:
        return catalog.find(stage.agent, project.config)
    if stage and stage.commands:
        return catalog.command(stage.line)
    if worker.command is not None:
        return catalog.command(worker.command)
    earlier = last if last != "command" else None
    return catalog.find(worker.agent or earlier or catalog.default(project.config), project.config)


def model_for(agent: Agent, worker: Worker, stage: "Step | None" = None) -> str | None:
    # The task's model is one of its own agent's, which another would not know.
    is_another_agent = stage and stage.agent and stage.agent != worker.agent
    named = None if is_another_agent else worker.model
    return named or agent.model_for((stage and stage.complexity) or worker.complexity)


def approvals(settings: JobSettings, agent: Agent, task: Task | None = None) -> list[Approval]:
    """Return every approval that calling `agent` needs, whether or not it was given."""
    needed = []
    if agent.external:
        what = f"{agent.name} sends this repository's code to an outside service"
        if included := [path for path in settings.project.included if is_sensitive(path, ())]:
            what += f", and can read {listing(included)}"
        needed.append(Approval(what, "--allow-external", "loop.allowExternal"))
    # The secret itself is gone, but text that held one may hold another, of a shape that we do not know.
    if agent.external and task and _held_secret(task):
        what = f"a secret was taken out of the text that {agent.name} is to be sent, so read the rest of it"
        needed.append(Approval(what, "--allow-external", None))
    if settings.sandboxed and not settings.network and not (agent.cuts_network() or agent.knows_its_hosts()):
        what = f"the commands that {agent.name} runs cannot be kept off the network here"
        needed.append(Approval(what, "--network", "loop.allowNetwork"))
    return needed


def _held_secret(task: Task) -> bool:
    return any(MARK in text for text in (task.started.goal, task.started.brief, *task.feedback.values()))


def clear(settings: JobSettings, agent: Agent, permission: Permission, retry: str, task: Task | None = None) -> None:
    """Raise unless `agent` may be called, asking the user for what is missing. `retry` is the command to suggest."""
    project = settings.project
    if settings.sandboxed:
        backends.require()
    agent.require_this_system()
    needed = approvals(settings, agent, task)
    missing = [approval for approval in needed if not _is_given(project, agent, permission, approval)]
    while missing and permission.ask:
        what, _, setting = missing[0]
        question = "Allow that in this repository from now on" if setting else "Go on"
        if not permission.ask(f"{what}. {question}?"):
            break
        if setting:
            project.configure("--add", setting, agent.name)
        else:
            TaskLedger(project, settings.name).local.external = True
        del missing[0]
    if missing:
        raise NeedsApproval(missing, retry, permission)


def _is_given(project: Project, agent: Agent, permission: Permission, approval: Approval) -> bool:
    if approval.option == "--allow-external" and permission.external:
        return True
    return approval.setting is not None and agent.name in project.config.get(approval.setting.lower(), ())


def clear_task(ledger: TaskLedger, task: Task, worker: Worker, permission: Permission, retry: str = "") -> Agent:
    """Return the next round's agent, as `worker` names it. Raise unless it, and each stage's, may be called."""
    if task.steps and task.steps.kind == "stages":
        found = [agent_for(ledger.project, worker, stage=stage) for stage in task.steps.staffed]
        by_name = {agent.name: agent for agent in found}
        agents = sorted(by_name.values(), key=lambda agent: not agent.external)
    else:
        agents = [agent_for(ledger.project, worker, task.agent)]
    agents = agents or [catalog.command("true")]  # A graph of checks alone has no rounds.
    settings = JobSettings.of(ledger, task)._replace(network=worker.network)
    permission = permission._replace(external=permission.external or ledger.local.external)
    for agent in agents:
        clear(settings, agent, permission, retry or f"git loop run {task.name}", task)
    return agents[0]


def require_rounds_left(project: Project, task: Task, permission: Permission) -> None:
    spent = exhausted(task)
    if spent and task.state not in FINISHED and wants_round(task):
        raise Refused(f"{task.name} cannot go on: {spent[0]}", _next_command(project, task, permission))


def _next_command(project: Project, task: Task, permission: Permission) -> str:
    return str(next_step.of_summary(project, summarise(task), task.state, external=permission.external))


def notes(settings: JobSettings, task: Task, agent: Agent) -> list[str]:
    """Return what the user should know of a run that may go ahead."""
    found = []
    if not settings.sandboxed:
        found.append("it runs with no sandbox")
    elif backends.backend() == "landlock" and not backends.mounts():
        found.append(f"this machine's sandbox has no terminals, /dev/shm or fixed /tmp; for those, {backends.cure()}")
    if _held_secret(task):
        found.append(f"the worker reads {MARK} where a secret was; pass one in a variable, with loop.passEnv")
    if task.limits.cost and not agent.reports_cost:
        found.append(f"{agent.name} reports no cost, so only its other limits can stop it")
    return found


def evidence(settings: JobSettings, task: Task, agent: Agent) -> dict[str, Any]:
    """Return the facts of a preflight that passed, as a round's evidence stores them."""
    return {
        "decision": "SAFE_TO_INVOKE",
        "agent": agent.name,
        "outside_service": agent.external,
        "sandbox": backends.backend() if settings.sandboxed else None,
        "network": settings.network,
        "approved": [approval.what for approval in approvals(settings, agent, task)],
        "notes": notes(settings, task, agent),
    }


def assess(project: Project, name: str, permission: Permission) -> dict[str, Any]:
    """Return what `run` would decide, without calling an agent or changing anything."""
    ledger = TaskLedger.named(project, name)
    task = ledger.load()
    try:
        require_unfinished(task)
        if ledger.state(task) == "running":
            raise Refused(f"task {name} is running", f"git loop wait {name}")
        if awaits_approval(task):
            command = _next_command(project, task, permission)
            return {"name": name, "decision": "NEEDS_USER_APPROVAL", "reason": task.reason, "next_command": command}
        require_rounds_left(project, task, permission)
        agent = clear_task(ledger, task, task.worker, permission)
        settings = JobSettings.of(ledger, task)
        require_programs(project, task)
    except LoopError as error:
        decision: Decision = "NEEDS_USER_APPROVAL" if isinstance(error, NeedsApproval) else "BLOCKED"
        return {"name": name, "decision": decision, "reason": error.message, "next_command": error.hint}
    return {
        "name": name,
        **evidence(settings, task, agent),
        "reason": "",
        "next_command": _next_command(project, task, permission),
    }


def require_programs(project: Project, task: Task) -> None:
    """Raise if a check begins with a program that is not installed."""
    if project.policy.setup:
        return  # It may install the program.
    for name, check in applicable(project.policy, [task], ()).items():
        program = check.command.split()[0]
        # Only a plain word can be looked for: a path may be what the task is to make.
        plain = program.replace("-", "").replace("_", "").isalnum()
        if plain and not shutil.which(program) and call(shell(f"command -v {program}")).returncode:
            raise Refused(f"check {name} cannot run here: {program} is not installed", f"install {program}")


def try_checks(settings: JobSettings, task: Task, agent: Agent) -> None:
    """Raise if a check cannot run here at all. One that runs and fails is what the task is for."""
    project = settings.project
    require_programs(project, task)
    # What follows is a guess, so it stops a task only once.
    if task.state != "open":
        return
    # It is enough to try the policy's checks once in each clone, and the task's own where a round costs tokens.
    wanted = applicable(settings.policy, [task] if agent.external else [], ())
    if proving.is_proven(settings):
        wanted = {name: check for name, check in wanted.items() if name not in settings.policy.checks}
    for name, ran in proving.try_on(settings, task.base, wanted).items():
        is_missing = agent.external and ran.outcome in ("exit 126", "exit 127") and "/" not in wanted[name].command
        if is_missing or ran.obstacle:
            hint = f"fix that, unless it is what the task is for; then: git loop run {task.name}"
            raise JobFailed(f"check {name} cannot run here", tail(ran.log, 8), hint)
        if not ran.passed and name in settings.policy.checks:
            project.say(f"{task.name}: if {name} passes for you, run this at a terminal to learn why: git loop init")
    proving.note_proven(settings)
