"""Steering a task: feedback, more rounds, stop, restart, cancel."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from gitloop.base import folder_users
from gitloop.base.errors import BadInput, LoopError, Refused
from gitloop.base.text import printable, required
from gitloop.checks.tidy import tidy
from gitloop.core.records.task import Cancelled, Configured, Feedback, Halted, Restarted
from gitloop.core.task import FINISHED, Task
from gitloop.git.repository import PREFIX
from gitloop.ledger import runs
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import WORK, TaskLedger
from gitloop.tasks.guards import require_unfinished
from gitloop.worktrees.worktree import Worktree


def feedback(project: Project, name: str, text: str) -> Task:
    """Record feedback for the worker.

    It takes no lock, so it can be sent at any time. The fold keeps the task from passing until it is delivered.
    """
    ledger = TaskLedger.named(project, name)
    event = Feedback(text=required(text, "feedback", f'git loop feedback {name} "What to do differently"'))
    return ledger.append(event, guard=require_unfinished)


def extend(project: Project, name: str, more: Mapping[str, float], replace: Mapping[str, float]) -> Task:
    """Add `more` to what the task has left, and set the limits in `replace`."""
    from gitloop.tasks.start import with_limits

    ledger = TaskLedger.named(project, name)
    task = ledger.load()
    if not more and not replace:
        raise BadInput("say which limit to extend", f"git loop extend {name} --rounds 5")
    used = {"rounds": task.spent, "tokens": task.usage.tokens, "cost": task.usage.cost, "seconds": task.seconds}
    raised = {limit: max(getattr(task.limits, limit) or 0, used[limit]) + amount for limit, amount in more.items()}
    event = Configured(worker=task.worker, limits=with_limits(task.limits, {**raised, **replace}))
    return ledger.append(event, guard=require_unfinished)


def stop(project: Project, name: str) -> Task:
    """Ask the driver to stop, and wait until it has saved the work."""
    ledger = TaskLedger.named(project, name)
    ledger.run.stop()
    task = ledger.load()
    if ledger.state(task) == "stalled":
        with ledger.hold("stop"):
            task = ledger.append(Halted(state="stopped", reason="it was asked to stop"))
    return task


def wait(project: Project, names: Sequence[str], timeout: float | None = None) -> bool:
    """Wait until none of these tasks is running, nor about to be restarted. Return False if time ran out."""
    return runs.wait([TaskLedger.named(project, name).run for name in names], timeout)


def restart(project: Project, name: str) -> str:
    """Begin again from the target's tip. Returns where the old attempt is."""
    ledger = TaskLedger.named(project, name)
    with ledger.hold("restart"):
        task = ledger.load()
        require_unfinished(task)
        worktree = Worktree(project, name)
        tip = project.branch_tip(task.started.target)
        saved = worktree.remove(task.commit)
        if worktree.exists:
            raise Refused(saved, f"move that out of the worktree, then: git loop restart {name}")
        ledger.local.driving = False
        ledger.append(Restarted(base=tip, commit=tip))
        Worktree(project, name).ensure(tip)
    return _whereabouts(task, saved)


def cancel(project: Project, name: str, reason: str = "") -> str:
    """End a task, stopping it if it runs, and remove its worktree. Return where its work is kept."""
    ledger = TaskLedger.named(project, name)
    if ledger.state(ledger.load()) == "running":
        stop(project, name)
    with ledger.hold("cancel"):
        task = ledger.load()
        if task.state != "cancelled":
            ledger.append(Cancelled(reason=printable(reason)), guard=require_unfinished)
        saved = retire_worktree(project, task)
    tidy(project)
    return _whereabouts(task, saved)


def retire_worktree(project: Project, task: Task) -> str:
    """Remove a finished task's worktree, unless a shell or a server is in it. Return what the user should know."""
    remove_lingering(project)
    worktree = Worktree(project, task.name)
    program = worktree.path.is_dir() and folder_users.anyone(worktree.path)
    if program:
        worktree.local.lingering = True
        return f"its worktree stays while {program} is in it, and goes with a later landing"
    worktree.local.lingering = False
    return worktree.remove(task.commit)


def remove_lingering(project: Project) -> None:
    """Remove the worktrees that stayed for a program which has since left."""
    for gitdir in project.store.path.glob(f"worktrees/{PREFIX}*"):
        ledger = TaskLedger(project, gitdir.name.removeprefix(PREFIX))
        if not ledger.local.lingering:
            continue
        worktree = Worktree(project, ledger.name)
        with suppress(LoopError), ledger.hold("prune", wait=0):
            task = ledger.load()
            if task.state in FINISHED and not folder_users.anyone(worktree.path):
                if remark := worktree.remove(task.commit):
                    project.say(f"{task.name}: {remark}")
                worktree.local.lingering = False


def _whereabouts(task: Task, saved: str) -> str:
    return "; ".join(filter(None, (f"its checkpoints stay in {WORK}{task.name}", saved)))
