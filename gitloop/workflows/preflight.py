"""What must hold before an agent is called, so that no token is spent on a run that cannot work."""

import shutil
from collections.abc import Callable
from typing import NamedTuple

from gitloop.agents import catalog
from gitloop.agents.agent import Agent
from gitloop.model.errors import Refused
from gitloop.model.records import Worker
from gitloop.model.task import Task
from gitloop.model.text import tail
from gitloop.process import sandbox
from gitloop.process.jobs import shell
from gitloop.process.programs import call
from gitloop.repo.project import Project
from gitloop.workflows import checks
from gitloop.workflows.confinement import Terms


class NeedsApproval(Refused):
    pass


class Leave(NamedTuple):
    """What the user has allowed for this command, and how to ask them for more. `ask` is None off a terminal."""

    external: bool = False
    ask: Callable[[str], bool] | None = None


def agent_for(project: Project, worker: Worker, last: str | None = None) -> Agent:
    if worker.command is not None:
        return catalog.command(worker.command)
    return catalog.find(
        worker.agent or (last if last != "command" else None) or catalog.default(project.config), project.config
    )


def clear(terms: Terms, agent: Agent, leave: Leave, retry: str) -> None:
    """Raises unless `agent` may be called. `retry` is the command to suggest."""
    if terms.sandboxed:
        sandbox.require()
    if agent.external and not leave.external:
        question = f"{agent.name} sends this repository's code to an outside service"
        _consent(terms.project, agent, leave, "loop.allowExternal", question, f"{retry} --allow-external")
    if terms.sandboxed and not terms.network and not agent.cuts_network():
        question = f"the commands that {agent.name} runs cannot be kept off the network here"
        _consent(
            terms.project,
            agent,
            leave,
            "loop.allowNetwork",
            question,
            f"{retry} --network{' --allow-external' * leave.external}",
        )


def _consent(project: Project, agent: Agent, leave: Leave, setting: str, question: str, hint: str) -> None:
    if agent.name not in project.config.get(setting.lower(), ()):
        if not (leave.ask and leave.ask(f"{question}. Allow that in this repository from now on?")):
            raise NeedsApproval(question, hint)
        project.configure("--add", setting, agent.name)


def try_checks(terms: Terms, task: Task, agent: Agent) -> None:
    """Raises if a check cannot run here at all. One that runs and fails is what the task is for."""
    policy = terms.project.policy
    wanted = checks.applicable(policy, task.started.checks, ())
    for name, check in wanted.items():
        program = check.command.split()[0]
        # Only a plain word can be looked for: a path may be what the task is to make, and setup may install it.
        plain = program.replace("-", "").replace("_", "").isalnum() and not policy.setup
        if plain and not shutil.which(program) and call(shell(f"command -v {program}")).returncode:
            raise Refused(f"check {name} cannot run here: {program} is not installed", f"install {program}")
        if agent.external:
            terms.project.say(f"{task.name}: trying check {name} on the base, before {agent.name} is called")
            with terms.watch():
                ran = checks.run(terms, task.base, check)
            missing = ran.outcome in ("exit 126", "exit 127") and "/" not in check.command
            blocked = ran.outcome != "passed" and checks.SANDBOX_NOTE in ran.log and not ran.tests
            if missing or blocked:
                raise Refused(f"check {name} cannot run here:\n{tail(ran.log, 8)}", "fix that")
