"""The part of the fold for a task with steps: what finishes a step, and what sends work back to one."""

from itertools import takewhile

from gitloop.core.records import task as r
from gitloop.core.records.envelope import Entry
from gitloop.core.records.report import Usage
from gitloop.core.records.steps import (
    Approved,
    PlanProposed,
    Reviewed,
    RolledBack,
    StageEnded,
    StagesSet,
    Step,
    StepChecked,
    StepEnded,
)
from gitloop.core.steps import Standing, Steps
from gitloop.core.task import FINISHED, Task


def admits(steps: Steps, event: r.Event) -> bool:
    """Return False for a record that would go round the steps, and so counts for nothing."""
    if isinstance(event, r.Checked):
        return steps.missing((event.base, event.commit)) is None
    return steps.approved or not isinstance(event, r.RoundBegan | r.RoundEnded | r.Judged | r.Claimed)


def on_offer(task: Task) -> Standing | None:
    """Return the result that a person can approve now: a pass that waits, or an objection. Never a failed check."""
    steps = task.steps
    if not (steps and steps.approved) or task.feedback:
        return None
    for standing in steps.standing.values():
        ended = standing.ended
        waits = not ended.faults and task.state == "awaiting-approval"
        if (waits or ended.objects) and (ended.base, ended.commit) == (task.base, task.commit):
            return standing
    return None


def follow(task: Task, steps: Steps, entry: Entry) -> None:
    """Take in a record, before the task itself does."""
    match event := entry.event:
        case PlanProposed():
            _revise(task, steps, entry.oid, event)
        case StagesSet() if steps.kind == "stages":
            # Another graph could leave out the gates of this one.
            steps.replaces_gates |= steps.gated
            steps.inherited = steps.objections
            _set_out(steps, entry.oid, event, kept=0)
            steps.approved = not (event.needs_approval or steps.replaces_gates)
            steps.marks = [(task.base, task.commit)]
            task.begin_next_part()
        case StepEnded() if event.proposal == steps.proposal and (step := _step_of(steps, event)):
            _end(task, steps, Standing(step, entry.oid, event))
        case Approved() if (event.proposal, event.commit) == (steps.proposal, task.commit):
            _approve(task, steps, event)
        case RolledBack() if event.proposal == steps.proposal and steps.kind == "plan":
            _roll_back(task, steps, event)
        case Reviewed():
            task.usage += event.usage
        case r.RoundBegan() if writer := steps.writer:
            if writer.id in steps.done:
                steps.marks[-1] = task.base, task.commit
            _reopen(steps, writer)
        case r.RoundEnded() if event.changed:
            _forget_writers_failures(steps)
        case r.Restarted():
            _keep_done(steps, 0)
            steps.marks, steps.approved = [(event.base, event.commit)], steps.approved and steps.kind == "stages"
        case r.Moved():
            # Finished work stays finished on a new base only if it went there by a clean merge.
            if steps.marks[-1:] == [(task.base, task.commit)] and not event.conflicts:
                steps.marks[-1] = event.base, event.commit
            steps.standing = {name: each for name, each in steps.standing.items() if not steps.needs_a_person(each)}
            _forget_writers_failures(steps)
            if task.state == "awaiting-approval":
                task.turn("open")
        case r.Repaired():
            steps.approved = False  # What was set aside may have been a revision.


def settle(task: Task, steps: Steps) -> None:
    """Keep the task in the state that its approvals allow. It follows every record."""
    if not steps.approved:
        if task.state not in (*FINISHED, "blocked", "rework"):
            task.turn("awaiting-approval", steps.waiting)
        return
    standing = list(steps.standing.values())
    if standing and task.state in ("open", "running", "stopped"):
        sent_back = [each for each in standing if not steps.needs_a_person(each)]
        step, _, ended = (sent_back or standing)[0]
        if not sent_back or task.state != "stopped":
            task.turn("verify-failed" if sent_back else "awaiting-approval", f"{steps.label(step)}: {ended.outcome}")
    if task.feedback and task.state == "awaiting-approval":
        task.turn("rework", "it has undelivered feedback")
    if task.feedback and not steps.writer:
        # With no writer to take the feedback, the steps that led up to the result take it.
        for step, _, _ in standing:
            _reopen(steps, *steps.before(step))


def _set_out(steps: Steps, oid: str, proposed: PlanProposed | StagesSet, kept: int) -> None:
    _keep_done(steps, kept)
    steps.proposal, steps.proposed, steps.approved, steps.unlocked = oid, proposed, False, ()
    steps.graph = {step.id: step for step in proposed.graph}


def _revise(task: Task, steps: Steps, oid: str, proposed: PlanProposed) -> None:
    """Approved work stays in the checkpoint. Its steps stay done for as far as the new plan repeats them."""
    earlier = steps.proposed.steps[: len(steps.done)] if isinstance(steps.proposed, PlanProposed) else ()
    same = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(earlier, proposed.steps, strict=False))))
    _set_out(steps, oid, proposed, kept=same)
    steps.marks = [*steps.marks[:same], steps.marks[-1]] if steps.marks else [(task.base, task.commit)]
    task.deliver(proposed.delivered)
    task.usage += proposed.usage or Usage()
    task.checked, task.reported_done = None, False
    task.turn("awaiting-approval")


def _step_of(steps: Steps, ended: StepEnded) -> Step | None:
    """Return the step that a result is of. A plan's names it by its number."""
    if isinstance(ended, StageEnded):
        return steps.graph.get(ended.stage) if steps.kind == "stages" else None
    assert isinstance(ended, StepChecked)
    writer = steps.writer
    return writer if steps.kind == "plan" and writer and ended.step == steps.number(writer) else None


def _end(task: Task, steps: Steps, result: Standing) -> None:
    step, _, ended = result
    task.usage += ended.usage or Usage()
    if step.mode == "writes" and steps.gated and step == steps.writer:
        _reopen(steps, step)  # It may be an edit by hand, which the gates after this step have not seen.
    if not steps.ready(step):
        return
    if step.mode == "writes":
        task.stand_on(ended)
    task.deliver(ended.delivered)
    task.checked = None
    if ended.faults:
        is_first = not any(each.ended.faults for each in steps.standing.values())
        if is_first and (step.mode != "reads" or ended.objects):
            task.streaks.failures += 1
        steps.failed[step.id] = ended
        if ended.objects or (step.mode == "checks" and steps.goes_back_to(step)):
            steps.standing[step.id] = result
            task.turn("running")
        else:
            task.turn("verify-failed", f"{steps.label(step)}: {ended.outcome}")
    else:
        steps.failed.pop(step.id, None)
        if step.approval:
            steps.standing[step.id], task.streaks.failures = result, 0
        else:
            _finish(task, steps, result)
        # A person's `verify` leaves no driver at work.
        task.turn("open" if step.mode == "writes" and task.state != "running" else "running")
    task.reported_done = steps.missing((task.base, task.commit)) is None and not (ended.faults or step.approval)


def _finish(task: Task, steps: Steps, result: Standing) -> None:
    step, _, ended = result
    steps.standing.pop(step.id, None)
    steps.failed.pop(step.id, None)
    if step.id in steps.graph:
        steps.done[step.id] = ended
    if step.mode == "writes":
        steps.marks = [*(steps.marks if steps.kind == "plan" else ()), (task.base, task.commit)]


def _approve(task: Task, steps: Steps, approval: Approved) -> None:
    if approval.step is None:
        if not steps.approved and (approval.reason or not steps.unanswered):
            steps.inherited = [each._replace(reason=each.reason or approval.reason) for each in steps.inherited]
            steps.approved, steps.unlocked, steps.replaces_gates = True, approval.unlocks, False
            task.begin_next_part()
        return
    offer = on_offer(task)
    if not offer or approval.step != steps.number(offer.step) or (offer.ended.objects and not approval.reason):
        return
    if steps.kind == "plan" or approval.result == offer.oid:
        _finish(task, steps, offer)
        steps.reasons[offer.step.id], task.conflicts = approval.reason, ()
        task.begin_next_part()


def _roll_back(task: Task, steps: Steps, back: RolledBack) -> None:
    if back.step >= 1 and steps.marks[back.step - 1 : back.step] == [(back.base, back.commit)]:
        del steps.marks[back.step :]
        _keep_done(steps, back.step - 1)
        task.stand_on(back)
        task.conversation, task.last_round, task.conflicts = None, None, ()
        task.begin_next_part()


def _keep_done(steps: Steps, count: int) -> None:
    """Forget every result but those of the first steps."""
    steps.done, steps.standing, steps.failed = dict(list(steps.done.items())[:count]), {}, {}


def _forget_writers_failures(steps: Steps) -> None:
    steps.failed = {name: ended for name, ended in steps.failed.items() if ended.files is None}


def _reopen(steps: Steps, *first: Step) -> None:
    """Have these steps done again, with all that follow them and all whose result stands."""
    steps.standing = {}
    for step in first:
        for stale in (step, *steps.after(step)):
            steps.done.pop(stale.id, None)
            steps.reasons.pop(stale.id, None)
