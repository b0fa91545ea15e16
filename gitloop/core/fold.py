"""A task's state: a pure fold over its verified records.

Ledgers of different clones diverge and join, so they are graphs. Every clone folds the records in one order: what
led to a landing first, then by depth, then by id. An acceptance counts only if whoever signed it had seen the verdict
and every objection, so a race leaves the gate shut.
"""

from collections.abc import Iterable
from functools import reduce
from operator import or_

from gitloop.core import review
from gitloop.core.policy import Policy
from gitloop.core.records import task as r
from gitloop.core.records.envelope import Entry
from gitloop.core.records.report import Usage
from gitloop.core.task import FINISHED, PASSED, Acceptance, Streaks, Task, Transition

_AWAITING_LANDING = ("verified", "needs-review", "accepted")


def fold(entries: Iterable[Entry], policy: Policy) -> Task:
    """`entries` come parents first, and begin with the one `started` record."""
    depth: dict[str, int] = {}
    seen_by: dict[str, int] = {}  # for each record, a bit for itself and for each of its ancestors
    bit: dict[str, int] = {}
    ordered = list(entries)
    for index, entry in enumerate(ordered):
        depth[entry.oid] = 1 + max((depth[parent] for parent in entry.parents), default=0)
        seen_by[entry.oid] = bit[entry.oid] = 1 << index
        for parent in entry.parents:
            seen_by[entry.oid] |= seen_by[parent]
    if any(len(entry.parents) > 1 for entry in ordered):
        ordered = _untangle(ordered, depth, bit, seen_by)
    first, *rest = ordered

    started = first.event
    assert isinstance(started, r.Started)
    task = Task(
        id=first.record.task,
        name=started.name,
        started=started,
        starter=first.signer,
        worker=started.worker,
        limits=started.limits,
        base=started.base,
        commit=started.base,
        clone=started.clone,
    )
    if started.stepwise:
        _begin_steps(task, "plan-proposed")
    _settle(task)
    task.history.append(Transition(first, None, task.state))
    objections = 0
    for entry in rest:
        before, event = task.state, entry.event
        informed = seen_by[entry.oid] & objections == objections
        if isinstance(event, r.Decided) and event.decision != "ACCEPTED":
            objections |= bit[entry.oid]
            _object(task, entry, event)
        elif isinstance(event, r.Decided):
            if informed and task.checked_in and seen_by[entry.oid] & bit[task.checked_in]:
                _accept(task, entry, event, policy)
        elif isinstance(event, r.MergeAccepted | r.Landing | r.Landed | r.Rechecked):
            _land(task, entry)
        elif isinstance(event, r.Renamed):
            task.name = event.name
        elif isinstance(event, r.Purged):
            task.purged.update(event.paths)
            task.purged_checkpoints.update(event.checkpoints)
        elif task.state not in FINISHED and (informed or event.kind != "plan-approved"):
            _proceed(task, entry)
        if "ci" in entry.signer.roles and isinstance(event, r.Checked | r.Landing | r.Rechecked) and event.trial:
            task.ci_runs.append(event.trial)
            _weigh_acceptances(task, policy)
        _settle(task)
        task.history.append(Transition(entry, before, task.state))
    task.concerned = review.concerned(task, policy)
    return task


def _untangle(entries: list[Entry], depth: dict[str, int], bit: dict[str, int], seen_by: dict[str, int]) -> list[Entry]:
    """One order for records that several clones wrote, without the work of a clone whose claim was taken over."""

    def behind(*kinds: type[r.Event]) -> int:
        return reduce(or_, (seen_by[entry.oid] for entry in entries if isinstance(entry.event, kinds)), 0)

    landed, judged = behind(r.Landed), behind(r.Decided)
    ordered = sorted(entries, key=lambda entry: (not bit[entry.oid] & landed, depth[entry.oid], entry.oid))
    claims = [entry.oid for entry in ordered if isinstance(entry.event, r.Claimed)]
    any_claim = sum(bit[oid] for oid in claims)

    def overtaken(entry: Entry) -> bool:
        work = isinstance(entry.event, r.RoundBegan | r.OnCommit | r.Halted) and seen_by[entry.oid] & any_claim
        return bool(work and not bit[entry.oid] & judged) and any(
            not (bit[entry.oid] & seen_by[claim] or bit[claim] & seen_by[entry.oid]) for claim in claims
        )

    return [entry for entry in ordered if not overtaken(entry)]


def _begin_steps(task: Task, kind: str) -> None:
    """Give the task the steps that a record of this kind begins. A task with none never imports their code."""
    if kind == "plan-proposed" or (kind == "stage-graph" and task.steps is None):
        from gitloop.core.steps import Steps

        # Where two clones chose at once, a plan wins over stages, since it asks for more.
        if task.steps is None or task.steps.kind != "plan":
            task.steps = Steps("plan" if kind == "plan-proposed" else "stages")


def _proceed(task: Task, entry: Entry) -> None:
    event = entry.event
    _begin_steps(task, event.kind)
    if task.steps:
        from gitloop.core import step_fold

        if not step_fold.admits(task.steps, event):
            return
    task.authors |= review.new_authors(task, entry)
    if isinstance(event, r.RoundBegan | r.OnCommit) or event.job_output:
        task.output = event.job_output
    if task.steps:
        step_fold.follow(task, task.steps, entry)
    _work(task, entry)


def _settle(task: Task) -> None:
    if task.steps:
        from gitloop.core import step_fold

        step_fold.settle(task, task.steps)


def _work(task: Task, entry: Entry) -> None:
    match event := entry.event:
        case r.Configured():
            if (event.worker.agent, event.worker.command) != (task.worker.agent, task.worker.command):
                task.conversation = None
            task.worker, task.limits = event.worker, event.limits
        case r.Claimed():
            if event.clone != task.clone:
                task.conversation = None
            task.claim, task.clone = event, event.clone
            task.turn("running")
        case r.Proposed():
            task.pull_request = event.url
        case r.RoundBegan():
            if (event.agent, event.clone) != (task.agent, task.clone):
                task.conversation = None
            task.rounds, task.agent, task.clone, task.reported_done = event.round, event.agent, event.clone, False
            task.spent += 1
            task.turn("running")
        case r.RoundEnded():
            _end_round(task, event)
        case r.Checked():
            _check(task, entry, event)
        case r.Moved():
            _move(task, entry, event)
        case r.Restarted():
            task.stand_on(event)
            task.spent, task.streaks, task.conflicts, task.reported_done = 0, Streaks(), (), False
            task.conversation = task.last_round = task.rejected = None
            task.turn("open")
        case r.Feedback():
            if task.state in _AWAITING_LANDING:
                task.rejected = task.commit
            if _has_asked(task):
                task.reason = "its question has an answer, which the worker gets when the task next runs"
            _tell(task, entry, event.text)
        case r.Advised():
            task.usage += event.usage
            task.advice = event if event.commit == task.commit else None
            if task.advice and event.decision == "REWORK":
                task.rejected = task.commit
                _tell(task, entry, event.reason)
        case r.Halted():
            task.streaks = Streaks()
            task.turn(event.state, event.reason)
        case r.Collected() if task.state in PASSED and event.commit == task.commit:
            task.turn("landed", "collected, not accepted: its feature is audited as a whole")
            task.rewritten = (event.tip,)
        case r.Cancelled():
            task.turn("cancelled", event.reason)
        case r.Relinked():
            task.started, task.checked = task.started.model_copy(update={"skills": event.skills}), None
            if task.state not in ("open", "awaiting-approval"):
                task.turn("stopped", "its skills changed, so it must be verified again")
        case r.Repaired() if task.state != "open":
            # What was set aside may have been an objection, so nothing before it is still taken as passed.
            task.checked = None
            task.reported_done = task.commit != task.base
            task.turn("stopped", "its records were repaired, so it must be verified again")


def _has_asked(task: Task) -> bool:
    """Return True if the task is blocked by its worker's question, and not by an auditor."""
    if task.state != "blocked" or not task.last_round or task.last_round.outcome != "blocked":
        return False
    events = (step.entry.event for step in reversed(task.history))
    return isinstance(next((event for event in events if isinstance(event, r.Halted | r.Decided)), None), r.Halted)


def _tell(task: Task, entry: Entry, text: str) -> None:
    task.feedback[entry.oid], task.streaks = text, Streaks()
    if task.state in _AWAITING_LANDING:
        task.turn("rework", "it has undelivered feedback")


def _move(task: Task, entry: Entry, moved: r.Moved) -> None:
    if moved.rejected or task.rejected == task.commit:
        task.rejected = moved.commit
    task.stand_on(moved)
    task.conflicts, task.reported_done = moved.conflicts, False
    if moved.reason:
        _tell(task, entry, moved.reason)
        task.turn("conflict" if moved.conflicts else "rework", moved.reason.partition("\n")[0])
    elif task.acceptances or task.state in _AWAITING_LANDING:
        task.reported_done = True
        task.turn("stopped", "it has a new checkpoint, so it must be verified and accepted again")


def _end_round(task: Task, ended: r.RoundEnded) -> None:
    task.stand_on(ended)
    task.deliver(ended.delivered)
    task.last_round, task.reported_done = ended, ended.outcome == "done"
    task.usage += ended.usage
    task.seconds += 0 if ended.paired else ended.seconds
    if not ended.spends_round:
        task.spent -= 1
        if ended.outcome != "stopped" and not ended.paired:
            task.rounds -= 1
    if ended.outcome == "lost-conversation":
        task.conversation = None
    elif ended.conversation:
        before = task.conversation_usage if ended.conversation == task.conversation else None
        task.conversation, task.conversation_usage = ended.conversation, (before or Usage()) + ended.usage
    if ended.outcome in ("error", "timeout", "lost-conversation"):
        task.streaks.errors += 1
    elif ended.spends_round:
        task.streaks.errors = 0
        task.streaks.idle = 0 if ended.changed else task.streaks.idle + 1
    task.turn("running", ended.message)


def _check(task: Task, entry: Entry, checked: r.Checked) -> None:
    as_good = review.is_answered(checked, task.waived)
    as_good &= set(checked.test_changes) <= set(task.checked.test_changes if task.checked else ())
    if task.acceptances and as_good and (checked.base, checked.commit) == (task.base, task.commit):
        return  # Verifying an unchanged checkpoint voids nothing.
    task.stand_on(checked)
    task.deliver(checked.delivered)
    task.checked, task.checked_in, task.verifier = checked, entry.oid, entry.signer
    if not checked.obstructed:
        task.reported_done = False
    if checked.verdict == "verify-failed":
        task.streaks.failures += 0 if checked.obstructed else 1
    else:
        task.streaks.failures = 0
        if not task.feedback:
            task.rejected = None
    if task.feedback and checked.verdict != "verify-failed":
        task.turn("rework", "it has undelivered feedback")
    else:
        task.turn(checked.verdict, checked.reason)


def _object(task: Task, entry: Entry, decided: r.Decided) -> None:
    # This reaches a landed task only from a clone that had not seen the landing, and then it shuts the gate.
    if task.state != "cancelled":
        if decided.decision == "REWORK":
            task.rejected = task.commit if task.commit != task.base else None
            _tell(task, entry, decided.reason)
        task.reported_done = False
        task.turn("rework" if decided.decision == "REWORK" else "blocked", decided.reason)


def _accept(task: Task, entry: Entry, decided: r.Decided, policy: Policy) -> None:
    overrules = (decided.agent or decided.account) and not entry.old_rules and review.needs_a_person(task)
    if review.obstacle(task, decided) is None and not overrules:
        by_author = review.is_author(task, entry.signer, decided, policy, old_rules=entry.old_rules)
        task.acceptances.append(Acceptance(entry.oid, entry.signer, decided, by_author))
        _weigh_acceptances(task, policy)


def _weigh_acceptances(task: Task, policy: Policy) -> None:
    if task.acceptances and task.state not in FINISHED:
        task.reason = review.lacking(task, policy) or ""
        if not task.reason:
            task.state = "accepted"


def _land(task: Task, entry: Entry) -> None:
    in_force = {acceptance.oid for acceptance in task.acceptances}
    match event := entry.event:
        case r.Landing() if event.acceptances and set(event.acceptances) <= in_force:
            task.landings.append(event)
            task.landed_under = entry.record.policy
            if entry.old_rules:
                task.landed_under_old_rules |= frozenset(event.commits)
        case r.MergeAccepted() if event.commit == task.commit:
            for commit in event.commits:
                task.signed_merges.setdefault(commit, set()).add(entry.signer.key)
        case r.Landed() if in_force:
            task.state, task.reason, task.rewritten = "landed", "", event.rewritten
            task.landed_under = task.landed_under or entry.record.policy
        case r.Rechecked() if in_force:
            task.rechecks.append(event)
