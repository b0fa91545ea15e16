"""Approving a plan, one step of it, or a graph of stages."""

from collections.abc import Sequence

from gitloop.base.consent import origin
from gitloop.base.errors import BadInput, Refused
from gitloop.base.text import one_line
from gitloop.core.next_step import next_command
from gitloop.core.plan import Plan
from gitloop.core.records.plan import Approved
from gitloop.core.task import Task
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.steps import plan_step, step_checks
from gitloop.tasks import verify
from gitloop.tasks.guards import require_no_newer_edits, require_unfinished


def approve(project: Project, name: str, unlocks: Sequence[str] = ()) -> Task:
    """Approve what awaits approval. After the last step, verify the task as a whole, if this clone may."""
    ledger = TaskLedger.named(project, name)
    if _is_ours_to_verify(project, ledger.load()):
        return verify.verify(project, name)  # The last approval was cut short before this.
    with ledger.hold("approve"):
        task = ledger.load()
        approval = _approval(project, task, unlocks)
        shown = plan_step.last_shown(project, task)
        if shown and not shown.startswith(f"{approval.proposal} {approval.commit if approval.step else ''}"):
            again = "plan" if isinstance(task.steps, Plan) else "stages show"
            raise Refused(f"what awaits approval in {name} is not what you last saw", f"git loop {again} {name}")
        if approval.step:
            require_no_newer_edits(project, task)

        def unchanged(now: Task) -> None:
            if _approval(project, now, unlocks) != approval:
                raise Refused(f"{name} changed while you approved it", f"git loop show {name}")

        task = ledger.append(approval, guard=unchanged)
        ledger.local.offer = None
    return verify.verify(project, name) if _is_ours_to_verify(project, task) else task


def _is_ours_to_verify(project: Project, task: Task) -> bool:
    last = task.history[-1].entry.event
    return isinstance(last, Approved) and bool(last.step and task.reported_done) and task.clone == project.clone


def _approval(project: Project, task: Task, unlocks: Sequence[str]) -> Approved:
    """Return the record that approves what is waiting. Raises if nothing is, or if a denied command is still locked."""
    require_unfinished(task)
    name = task.name
    pending = task.steps
    if pending is None or pending.proposal is None:
        raise Refused(f"{name} has no plan to approve", f"git loop plan {name}")
    denied = {} if pending.approved else step_checks.denied(project, pending.commands)
    if needless := [line for line in unlocks if line not in denied]:
        raise BadInput(
            f"`{one_line(needless[0])}` is no denied command here", step_checks.approve_command(project, task)
        )
    if locked := [f"`{one_line(line, 200)}`: {why}" for line, why in denied.items() if line not in unlocks]:
        message = "\n".join([f"{name} cannot be approved as it stands:", *locked])
        raise Refused(message, f"revise it; or, as an owner: {step_checks.approve_command(project, task)}")
    step = None
    if pending.approved:
        if not (isinstance(pending, Plan) and pending.offers_step(task)):
            why = f": {task.reason}" if task.reason else ""
            raise Refused(
                f"nothing in {name} awaits approval, since it is {task.state}{why}", next_command(task, task.state)
            )
        step = pending.number
    return Approved(proposal=pending.proposal, step=step, commit=task.commit, unlocks=tuple(denied), via=origin())
