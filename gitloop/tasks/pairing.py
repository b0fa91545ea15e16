"""A person at work in a task's worktree: beside its agent, in a shell, or in their editor."""

import os
import shlex
from pathlib import Path

from gitloop.agents.agent import Agent
from gitloop.base.errors import BadInput, Refused
from gitloop.base.programs import call
from gitloop.checks.job_settings import JobSettings
from gitloop.core.next_step import SETTLED
from gitloop.core.records.task import Halted
from gitloop.core.task import FINISHED, Task
from gitloop.git import editor
from gitloop.ledger.runs import Stop
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks import drive, extensions, preflight, rounds, steer, verify
from gitloop.tasks.guards import require_approved, require_unfinished
from gitloop.tasks.preflight import Permission
from gitloop.worktrees import ports
from gitloop.worktrees.worktree import Worktree


def place(ledger: TaskLedger) -> Path:
    """Return the task's worktree, after making it if it is missing, as in a teammate's clone."""
    task = ledger.load()
    require_unfinished(task)
    worktree = Worktree(ledger.project, task.name)
    if task.started.follows and not worktree.exists:
        raise BadInput(
            f"the work of {task.name} is on a branch of yours", shlex.join(["git", "switch", task.started.follows])
        )
    if not ledger.run.is_busy:
        with ledger.hold("open"):
            worktree.ensure(task.commit)
    return worktree.path


def visit(ledger: TaskLedger, *, in_editor: bool) -> bool:
    """Run the user's shell or editor in the worktree, with no sandbox. Return True if they left edits to verify.

    The task is not held meanwhile, so that every command works from there.
    """
    project, name = ledger.project, ledger.name
    folder = place(ledger)
    if in_editor:
        editor.edit_file(project, folder, f"git loop open {name} --path")
    else:
        variables = ports.variables(Worktree(project, name))
        project.say(f"{name}: a shell in {folder}, with PORT={variables['PORT']}; on exit, your edits are checked")
        shell = os.environ.get("SHELL") or os.environ.get("COMSPEC") or "/bin/sh"
        call([shell], cwd=folder, env=variables | {"PWD": str(folder)}, attached=True)
    steer.remove_lingering(project)
    task = ledger.load()
    if task.state in FINISHED or ledger.run.is_busy:
        return False
    with ledger.hold("open"):
        return bool(Worktree(project, name).newer_edits(task.commit))


def client_for(ledger: TaskLedger, permission: Permission) -> Agent:
    """Return the task's agent, or raise unless a person may sit at its client."""
    project, task = ledger.project, ledger.load()
    require_unfinished(task)
    require_approved(task)
    for extension in extensions.of(project, task):
        extension.require_runnable(project, task)
        extension.require_verifiable(task)
    in_a_shell = f"git loop open {task.name} --shell"
    try:
        agent = preflight.agent_for(project, task.worker, task.agent)
    except BadInput as error:
        error.hint = f"{error.hint}; or work there yourself: {in_a_shell}"
        raise
    if not agent.pairs:
        raise BadInput(f"the worker of {task.name} has no interactive client that git loop knows", in_a_shell)
    if not (os.isatty(0) and os.isatty(1)):
        raise BadInput(f"{agent.name} needs a terminal", f"git loop open {task.name} --path")
    preflight.clear_task(ledger, task, task.worker, permission, f"git loop open {task.name}")
    return agent


def pair(ledger: TaskLedger, agent: Agent, stopping: Stop) -> Task:
    """Give the person the agent's own client for one round, and then check what they changed together."""
    project, name = ledger.project, ledger.name
    if ledger.run.is_running:
        project.say(f"{name}: stopping its run; the work and the conversation are kept")
        steer.stop(project, name)
    with ledger.hold("run"):
        task = ledger.load()
        if ledger.project.clone != task.clone and task.state == "running":
            raise Refused(f"another clone is running {name}", f"git loop claim {name} --take-over")
        settings = JobSettings.of(ledger, task, stopping)
        ledger.local.starting = False
        had_passed = task.state in SETTLED
        with drive.halting_on_failure(ledger):
            task = rounds.close_abandoned(ledger, task, agent, settings)
            for text in task.feedback.values():
                project.say(f"{name}: feedback: {text}")
            task, checkpoint = rounds.play(ledger, task, agent, settings, paired=True)
            ended = task.last_round
            assert ended
            if ended.changed or had_passed:
                verify.judge(ledger, task, checkpoint, stopping=settings.stopping)
            else:
                ledger.append(Halted(state="stopped", reason=ended.message or "you left with no new edit"))
        return ledger.load()
