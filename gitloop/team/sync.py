"""Sharing records: fetch, verify, join, push. Never with force, so two clones that race both keep all they wrote."""

import random
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from itertools import compress

from gitloop.base import locks, parallel
from gitloop.base.errors import LoopError, Refused, Untrusted
from gitloop.base.text import is_name, listing, one_line
from gitloop.core.chain import Reading
from gitloop.ledger import outgoing, policies
from gitloop.ledger.evidence import EVIDENCE
from gitloop.ledger.ledger import Ledger
from gitloop.ledger.note_text import notes_of
from gitloop.ledger.project import Project
from gitloop.ledger.remotes import LOOP, SHARED, Refs, Remote
from gitloop.ledger.tasks import TASKS, WORK, Broken, TaskLedger, rebuild_notes, renamed
from gitloop.team import arrivals, joining, policy_sync, renaming

ATTEMPTS = 8
_FILES = (EVIDENCE, WORK)
# None deletes a ref.
Updates = dict[str, str | None]


@dataclass
class SyncOutcome:
    received: set[str] = field(default_factory=set)
    sent: set[str] = field(default_factory=set)
    # What was wrong, and has been put right.
    remarks: list[str] = field(default_factory=list)
    # What is wrong still, by ledger.
    errors: dict[str, LoopError] = field(default_factory=dict)
    # The notes of the tasks that arrived whole, by name, so that none is verified again for them.
    notes: dict[str, dict[str, str]] = field(default_factory=dict)


def local_refs(project: Project) -> Refs:
    return {ref: tip for ref, tip in project.store.refs(LOOP).items() if SHARED.fullmatch(ref)}


def ledger_of(ref: str) -> str:
    """Return the ledger that a shared ref belongs to."""
    return TASKS + ref.rpartition("/")[2] if ref.startswith(_FILES) else ref


def archived(ref: str, among: Refs) -> str:
    """Return where a shared ref is put away. Those of one policy stay together."""
    return ref.replace(LOOP, f"{LOOP}archive/{among.get(policies.REF, 'lost')[:12]}/")


def refs_of(names: Iterable[str], *, evidence: bool = True) -> set[str]:
    """Return the shared refs of these tasks, and the policy's."""
    prefixes = (TASKS, WORK, EVIDENCE) if evidence else (TASKS, WORK)
    return {policies.REF} | {prefix + name for name in names for prefix in prefixes}


def sync(
    remote: Remote,
    *,
    only: Collection[str] | None = None,
    send: bool = True,
    on_branch: bool = False,
    replace: bool = False,
    between: Callable[[], None] = lambda: None,
) -> SyncOutcome:
    """Take in the remote's records and, with `send`, push those that it lacks.

    `only` limits it to these refs. With `replace`, the remote's policy gives way to ours, whatever it is.
    `between` runs once the remote's records are in, and what it writes goes out with the rest.
    """
    project = remote.project
    outcome = SyncOutcome()
    project.trust  # noqa: B018 - nothing is fetched into a repository whose own policy is broken
    with locks.hold(project.local / "sync.lock"):
        renaming.finish(project)
        before = remote.known()
        refusal = None
        if send and only is None and not project.recall(f"shared/{remote.name}"):
            project.say(
                f"sharing with {remote.name}: the policy, and every task's records, checkpoints and redacted evidence"
            )
            project.remember(f"shared/{remote.name}", "yes")
        for attempt in range(ATTEMPTS):
            theirs = remote.fetch()
            if refusal and theirs == before:
                break  # Nobody got in between, so the remote means it.
            _notice_losses(remote, before, theirs, outcome)
            before = theirs
            if replace and policy_sync.has_other_root(project, theirs):
                updates = _in_place_of(project, theirs, outcome)
                replacing = frozenset(theirs)
            else:
                _take_in(project, theirs, only, replace, outcome)
                between()
                updates = _lacking(project, theirs, only, outcome) if send else {}
                replacing = frozenset(ref for ref in updates if _replaces(project, ref, updates, theirs, replace))
            if on_branch and not remote.on_branch:
                whole = [ref for ref in local_refs(project) if ledger_of(ref) not in outcome.errors]
                updates = _outgoing(project, whole, {}, outcome)
            if not send or not updates:
                return outcome
            refusal = remote.push(updates, theirs, replacing, on_branch=on_branch)
            if refusal is None:
                outcome.sent |= set(map(ledger_of, updates))
                return outcome
            time.sleep(random.uniform(0, 0.05 * attempt))
    raise Refused(f"{remote.name} refused the records:\n{refusal}", f"fix that, then: git loop sync {remote.name}")


def exchange(remote: Remote, refs: Collection[str], between: Callable[[], None] = lambda: None) -> None:
    """Sync these refs on the way to something else, and raise if that fails."""
    outcome = sync(remote, only=refs, between=between)
    for remark in outcome.remarks:
        remote.project.say(remark)
    for error in outcome.errors.values():
        raise error


def forget_logs(project: Project) -> None:
    """Delete the remembered check runs and their logs. After a purge, a reused pass would store its log again."""
    for path in (*project.local.glob("passes/*"), *project.local.glob("run/.room-*.log")):
        path.unlink(missing_ok=True)


def _notice_losses(remote: Remote, before: Refs, now: Refs, outcome: SyncOutcome) -> None:
    store = remote.store
    lost = []
    for ref, tip in before.items():
        if now.get(ref) == tip or ref.startswith(_FILES):
            continue
        ours = store.ref(ref)
        if not (ours and store.contains(ours, tip)):
            continue  # What this clone has itself put away or set aside is no loss.
        advanced = ref in now and store.peel(now[ref]) and store.contains(now[ref], tip)
        if not advanced:
            lost.append(ref)
    if lost:
        outcome.remarks.append(f"{remote.name} had lost or rewound records, which this clone restores: {listing(lost)}")


def _in_place_of(project: Project, theirs: Refs, outcome: SyncOutcome) -> Updates:
    """Return the updates that put our ledgers in place of theirs.

    Theirs are worthless under our root, and are kept where no sync looks.
    """
    archive = {archived(ref, theirs): tip for ref, tip in theirs.items()}
    return {**dict.fromkeys(theirs), **archive, **_outgoing(project, local_refs(project), {}, outcome)}


def _take_in(project: Project, theirs: Refs, only: Collection[str] | None, replace: bool, outcome: SyncOutcome) -> None:
    """Join their records with ours."""
    if not replace and policy_sync.join(project, theirs.get(policies.REF), outcome.remarks):
        outcome.received.add(policies.REF)
    _join_all(project, theirs, only, outcome)


def _lacking(project: Project, theirs: Refs, only: Collection[str] | None, outcome: SyncOutcome) -> Updates:
    ours = local_refs(project)
    differing = [policies.REF, *_differing(project, ours, theirs, only)]
    return _outgoing(project, [ref for ref in differing if ledger_of(ref) not in outcome.errors], theirs, outcome)


def _outgoing(project: Project, refs: Iterable[str], theirs: Refs, outcome: SyncOutcome) -> Updates:
    """Return what is to be sent of these refs."""
    updates: Updates = {}
    settled = outgoing.Settled(project)
    for ref in refs:
        try:
            tip = outgoing.tip(project, ref, theirs.get(ref))
        except LoopError as error:
            outcome.errors[ledger_of(ref)] = error
            continue
        settled.add(ref, tip)
        if tip not in (None, theirs.get(ref)):
            updates[ref] = tip
    settled.save()
    return updates


def _replaces(project: Project, ref: str, updates: Updates, theirs: Refs, replace_policy: bool) -> bool:
    """Return True if this update may do more than advance. A task's files are rewritten only by a purge."""
    if ref.startswith(_FILES):
        return ref in theirs and not project.store.contains(str(updates[ref]), theirs[ref])
    return replace_policy and ref == policies.REF


def _differing(project: Project, ours: Refs, theirs: Refs, only: Collection[str] | None) -> list[str]:
    refs = {ref for ref, _ in ours.items() ^ theirs.items() if only is None or ref in only} - {policies.REF}
    settled = outgoing.Settled(project)
    return sorted(ref for ref in refs if not settled.holds(ref, ours, theirs.get(ref)))


def _join_all(project: Project, theirs: Refs, only: Collection[str] | None, outcome: SyncOutcome) -> None:
    """Join every ledger but the policy."""
    ours = local_refs(project)
    noted = {}
    todo = set(map(ledger_of, _differing(project, ours, theirs, only)))
    arrived = arrivals.take_in(project, ours, theirs, todo)
    outcome.received.update(TASKS + name for name in arrived)
    outcome.notes |= arrived
    todo.difference_update(TASKS + name for name in arrived)
    revocations = project.trust.revocations
    if revocations != project.recall("revocations") and only is None:
        # A revocation may void records that both sides have.
        same = sorted(set(map(ledger_of, ours)) - todo - {policies.REF})
        is_voided = parallel.each(lambda ref: bool(Ledger(project, ref).read().bad), same)
        todo.update(compress(same, is_voided))
    outcome.errors.clear()
    for ref in sorted(todo):
        try:
            if not ref.startswith(TASKS):
                _join(Ledger(project, ref), theirs.get(ref), outcome)
            elif is_name(name := ref.removeprefix(TASKS)):
                ledger = TaskLedger(project, name)
                noted[name] = _notes(ledger)
                _join_task(ledger, theirs, outcome)
        except LoopError as error:
            outcome.errors[ref] = error
    _refresh_notes(project, {name: old for name, old in noted.items() if TASKS + name in outcome.received}, arrived)
    if only is None:
        project.remember("revocations", revocations)


def _join(ledger: Ledger, their_tip: str | None, outcome: SyncOutcome) -> None:
    project = ledger.project
    while True:
        seen = project.seen(ledger.ref)
        ours = ledger.read()
        theirs = ledger.read_at(their_tip)
        if ours.newer or theirs.newer:
            raise Untrusted(f"{ledger.ref}: {ours.fault or theirs.fault}", "upgrade git loop")
        if (
            seen in ours.bad
            and not any(entry.oid == seen for entry in theirs.good)
            and not ledger.read_at(ours.tip).bad
        ):
            raise Untrusted(f"{ledger.ref}: {ours.fault}", "git loop fsck --repair")
        ours = ledger.read_at(ours.tip)
        if len({joining.identity(ours), joining.identity(theirs)} - {None}) > 1:
            raise Refused(f"another clone began a different {ledger.ref}", "begin yours again under another name")
        reported = project.store.ref(joining.aside_ref(ledger.ref.rpartition("/")[2], str(their_tip or ours.tip)))
        joined = joining.ledgers(ledger, ours, _if_ours(ledger, theirs))
        if joined.tip is None:
            # Nothing can follow it, and a server keeps it for ever, so it is reported once and then passed over.
            ledger.publish(ours.tip, None)
            if joined.fault and not reported:
                outcome.remarks.append(f"{ledger.ref} has no good record, and is set aside: {joined.fault}")
            return
        if joined.tip == ours.tip:
            return
        if ledger.publish(ours.tip, joined.tip):
            outcome.received.add(ledger.ref)
            if joined.fault:
                outcome.remarks.append(f"{ledger.ref}: set aside {joined.fault}")
            return


def _if_ours(ledger: Ledger, reading: Reading) -> Reading:
    """Return the reading, or one with no good record if its records belong to another task."""
    if reading.good and not joining.is_own(ledger, reading):
        return Reading(reading.tip, [], {str(reading.tip): ValueError("it belongs to another task")})
    return reading


def _join_task(ledger: TaskLedger, theirs: Refs, outcome: SyncOutcome) -> None:
    store, name = ledger.project.store, ledger.name
    our_id = joining.identity(ledger.read())
    their_id = joining.identity(_if_ours(ledger, ledger.read_at(theirs.get(ledger.ref))))
    if our_id and their_id and our_id != their_id:
        renaming.rename(ledger, renamed(name, our_id))
        outcome.remarks.append(f"another clone also has a task {name}, so this clone's is now {renamed(name, our_id)}")
    if (work := theirs.get(WORK + name)) and store.peel(work) == work:
        store.keep(WORK + name, work)
    _join(ledger, theirs.get(ledger.ref), outcome)
    if not ledger.exists:
        return
    task = ledger.load()  # This also tells the evidence what was purged.
    if (
        ledger.ref in outcome.received
        and task.state in ("rework", "blocked")
        and any(step.after == "landed" for step in task.history)
    ):
        again = f"its commit is not covered until it is accepted again: git loop verify {name} --drop-feedback"
        outcome.remarks.append(f"{name} was landed while another clone objected ({one_line(task.reason)}); {again}")
    had = store.ref(EVIDENCE + name)
    their_files = theirs.get(EVIDENCE + name)
    tip = ledger.evidence.update(lambda ours: joining.evidence(ledger, ours, their_files))
    if had and tip and not store.contains(tip, had):
        forget_logs(ledger.project)
    joining.drop_purged_checkpoints(ledger, task)


def _notes(ledger: TaskLedger) -> Collection[str]:
    try:
        return notes_of(ledger.load()).keys() if ledger.exists else ()
    except Broken:
        return ()


def _refresh_notes(project: Project, changed: dict[str, Collection[str]], arrived: dict[str, dict[str, str]]) -> None:
    if not project.recall("clone"):
        return  # `init` is joining, and builds them next.
    if arrived or len(changed) > 50:
        rebuild_notes(project, arrived)
        return
    for name, before in changed.items():
        TaskLedger(project, name).refresh_notes(before)
