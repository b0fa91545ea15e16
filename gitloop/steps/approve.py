"""Approving a plan or a graph, or one step's result."""

from collections.abc import Sequence

from gitloop.base.consent import origin
from gitloop.base.errors import BadInput, Refused
from gitloop.base.text import listing, one_line, required
from gitloop.core.next_step import next_command
from gitloop.core.records.steps import Approved
from gitloop.core.step_fold import on_offer
from gitloop.core.task import Task
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.steps import offers, proposals
from gitloop.tasks import verify
from gitloop.tasks.guards import require_no_newer_edits, require_unfinished
from gitloop.worktrees.worktree import Worktree


def approve(
    project: Project, name: str, unlocks: Sequence[str] = (), reason: str = "", seen: str | None = None
) -> Task:
    """Approve what awaits approval. After the last step, verify the task as a whole, if this clone may.

    A step that objects, or asks a person, is approved only with a `reason`. `seen` is the newest record that the
    approver had before them, if they read it elsewhere than in a terminal.
    """
    reason = reason and required(reason, "reason", f"git loop approve {name} --reason TEXT")
    ledger = TaskLedger.named(project, name)
    if _is_ours_to_verify(project, ledger.load()):
        return verify.verify(project, name)  # The last approval was cut short before this.
    with ledger.hold("approve"):
        task = ledger.load()
        approval = _approval(project, task, unlocks, reason)
        is_seen = offers.is_as_shown(project, task, approval) if seen is None else seen == task.history[-1].entry.oid
        if not is_seen:
            raise Refused(f"what awaits approval in {name} is not what you last saw", offers.show_command(task))
        if approval.step:
            _require_no_stranded_edits(project, task)

        def unchanged(now: Task) -> None:
            if _approval(project, now, unlocks, reason) != approval:
                raise Refused(f"{name} changed while you approved it", f"git loop show {name}")

        task = ledger.append(approval, guard=unchanged)
        ledger.local.offer = None
    return verify.verify(project, name) if _is_ours_to_verify(project, task) else task


def _require_no_stranded_edits(project: Project, task: Task) -> None:
    """Raise if the worktree has newer edits, unless no writer has come yet and a later one will take them up."""
    steps = proposals.steps_of(task)
    if steps.writer:
        require_no_newer_edits(project, task)
        return
    worktree = Worktree(project, task.name)
    if edits := worktree.newer_edits(task.commit):
        if not any(step.mode == "writes" and step.id not in steps.done for step in steps.graph.values()):
            message = f"{task.name} has edits, and no stage is left that may write: {listing(edits)}"
            raise Refused(message, f"undo them in {worktree.path}, then: git loop approve {task.name}")
        project.say(f"{task.name}: your edits will be checked with the next stage that writes: {listing(edits)}")


def _is_ours_to_verify(project: Project, task: Task) -> bool:
    last = task.history[-1].entry.event
    is_through = isinstance(last, Approved) and last.step and task.reported_done
    return bool(is_through and task.steps and task.steps.writer) and task.clone == project.clone


def _approval(project: Project, task: Task, unlocks: Sequence[str], reason: str) -> Approved:
    """Return the record that approves what is waiting. Raises if nothing is, or if a denied command is still locked."""
    require_unfinished(task)
    name = task.name
    pending = task.steps
    if pending is None or pending.proposal is None:
        raise Refused(f"{name} has no plan to approve", f"git loop plan {name}")
    denied = {} if pending.approved else proposals.denied(project, pending.commands)
    if needless := [line for line in unlocks if line not in denied]:
        raise BadInput(f"`{one_line(needless[0])}` is no denied command here", proposals.approve_command(project, task))
    if locked := [f"`{one_line(line, 200)}`: {why}" for line, why in denied.items() if line not in unlocks]:
        message = "\n".join([f"{name} cannot be approved as it stands:", *locked])
        raise Refused(message, f"revise it; or, as an owner: {proposals.approve_command(project, task)}")
    approval = Approved(
        proposal=pending.proposal, commit=task.commit, unlocks=tuple(denied), reason=reason, via=origin()
    )
    if not pending.approved:
        if pending.unanswered and not reason:
            lines = [f"stage {stage}: {ended.outcome}" for stage, ended, _ in pending.unanswered]
            message = "\n".join([f"the new graph of {name} would set aside what stands against its work:", *lines])
            raise Refused(message, f"to go on all the same: {proposals.approve_command(project, task)} --reason TEXT")
        return approval
    offer = on_offer(task)
    if offer is None:
        why = f": {task.reason}" if task.reason else ""
        raise Refused(
            f"nothing in {name} awaits approval, since it is {task.state}{why}", next_command(task, task.state)
        )
    if offer.ended.objects and not reason:
        hint = f"git loop approve {name} --reason TEXT, to go on all the same; or: git loop feedback {name} TEXT"
        raise Refused(f"{pending.label(offer.step)}: {offer.ended.outcome}", hint)
    result = offer.oid if pending.kind == "stages" else None
    return approval.model_copy(update={"step": pending.number(offer.step), "result": result})
