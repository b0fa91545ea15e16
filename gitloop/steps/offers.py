"""Showing a person what they can approve, and remembering it, so that `approve` signs that and nothing newer."""

from collections.abc import Iterator

from gitloop.core.records.steps import Approved, Step
from gitloop.core.step_fold import on_offer
from gitloop.core.task import Task
from gitloop.ledger.local_state import LocalState
from gitloop.ledger.project import Project
from gitloop.steps.proposals import steps_of

# How much of a step's result the driver prints.
SHOWN_LINES = 200

_shown_here: dict[str, str] = {}


def show(project: Project, task: Task, step: Step, output: str) -> None:
    lines = project.redactor.text(output).splitlines()
    if len(lines) > SHOWN_LINES:
        lines[SHOWN_LINES:] = [f"[{len(lines) - SHOWN_LINES:,} more lines: {show_command(task)}]"]
    not_run = steps_of(task).standing[step.id].ended.not_run
    project.say("\n".join([*lines, *(f"{task.name}: not run: {skipped}" for skipped in not_run)]).strip())
    note_shown(project, task)


def show_command(task: Task) -> str:
    return f"git loop {'plan' if steps_of(task).kind == 'plan' else 'stages show'} {task.name}"


def note_shown(project: Project, task: Task) -> None:
    steps = steps_of(task)
    offer = " ".join([str(steps.proposal), task.commit, *(standing.oid for standing in steps.standing.values())])
    _shown_here[task.id] = offer
    LocalState(project, task.name).offer = offer


def is_as_shown(project: Project, task: Task, approval: Approved) -> bool:
    """Return False if something else was last shown. This process comes first: another may have shown more since."""
    shown = _shown_here.get(task.id) or LocalState(project, task.name).offer
    signed = (approval.proposal, approval.step and approval.commit, approval.result)
    return not shown or all(oid in shown.split() for oid in signed if oid)


def objections(task: Task) -> Iterator[str]:
    """Yield each objection that no later verdict has withdrawn, with who overruled it or what can be done."""
    steps = steps_of(task)
    for objection in steps.objections:
        name, ended, reason = objection
        replaced = " of an earlier graph" if objection in steps.inherited else ""
        yield f"stage {name}{replaced}, at {ended.commit[:7]}: {ended.outcome}"
        yield f"  all that it said: git show refs/loop/evidence/{task.name}:{ended.output}"
        if reason:
            yield f"  a person let the task go on: {reason}"
    if steps.unanswered:
        yield f"to go on with the new graph all the same: git loop approve {task.name} --reason TEXT"
    offer = on_offer(task)
    if offer and offer.ended.objects:
        yield f"to send it back: git loop feedback {task.name} TEXT"
        yield f"to go on all the same: git loop approve {task.name} --reason TEXT"
