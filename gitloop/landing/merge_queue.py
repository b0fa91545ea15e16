"""The merge queue. Work is merged aside and checked as merged; only then does its target move."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from gitloop.base import locks
from gitloop.base.errors import LoopError, Refused
from gitloop.base.text import listing, tail
from gitloop.checks import runner
from gitloop.checks.job_settings import JobSettings
from gitloop.core.checks import Check, applicable, known_to_run_tests, waived
from gitloop.core.next_step import next_command
from gitloop.core.task import FINISHED, Task
from gitloop.core.verdict import Run
from gitloop.git.merges import merge, replay
from gitloop.ledger import tasks
from gitloop.ledger.outgoing import checkpoints_in
from gitloop.ledger.project import Project
from gitloop.ledger.runs import Stop
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks import conflicts, verify
from gitloop.tasks.rebase import move_onto
from gitloop.worktrees import kept_commits
from gitloop.worktrees.checkpoints import Checkpoint


class Member(NamedTuple):
    """A task in the queue."""

    ledger: TaskLedger
    task: Task


class Merged(NamedTuple):
    """A task, merged aside on top of those ahead of it."""

    member: Member
    # The commits that it adds, and the tip with it and all before it.
    commits: tuple[str, ...]
    tip: str


class Tried(NamedTuple):
    """The checks' runs on one merged tip."""

    settings: JobSettings
    wanted: dict[str, Check]
    runs: dict[str, Run]
    # The log of what failed and is not waived.
    failure: str


@dataclass
class QueueOutcome:
    # Each landed task's commit on its target.
    landed: dict[str, str] = field(default_factory=dict)
    refused: dict[str, LoopError] = field(default_factory=dict)
    check_runs: int = 0
    # Tasks that were moved and accepted anew on the way, as they now are.
    renewed: dict[str, Member] = field(default_factory=dict)


class Destination(Protocol):
    """Where checked work goes."""

    @property
    def final(self) -> bool:
        """True if delivery lands the work. If not, each task goes alone, and stays accepted until `finish`."""

    def tip(self, project: Project, target: str) -> str: ...

    def require_movable(self, project: Project, target: str, old: str, new: str) -> None: ...

    def deliver(self, project: Project, target: str, old: str, new: str, members: Sequence[Member]) -> bool:
        """Deliver the checked tip `new`. Return False if the target is no longer at `old`."""


class Procedure(Protocol):
    """Who may join the queue, and how a merge is committed and recorded."""

    @property
    def stopping(self) -> Stop: ...

    def admit(self, ledger: TaskLedger, destination: Destination, outcome: QueueOutcome) -> list[Member]: ...

    def commit(self, project: Project, task: Task, tree: str, parents: list[str]) -> str: ...

    def fits(self, merged: Merged) -> bool:
        """Return False if the task must move to the target's tip, and be judged there, before it can land."""

    def accept_join(self, before: Member, task: Task, paths: Sequence[str]) -> Task | None:
        """Accept a task again, now that the lines of both sides are joined in `paths`. None: that takes an auditor."""

    def publish(
        self, destination: Destination, onto: str, chain: list[Merged], tried: Tried, outcome: QueueOutcome
    ) -> bool:
        """Record and deliver a chain that passed. Return False if the target is no longer at `onto`."""


def run(project: Project, names: Sequence[str], destination: Destination, procedure: Procedure) -> QueueOutcome:
    ledgers = [TaskLedger.named(project, name) for name in dict.fromkeys(names)]
    project.identity()
    outcome = QueueOutcome()
    with locks.hold(project.local / "land.lock"), ExitStack() as held:
        queue: list[Member] = []
        for ledger in ledgers:
            try:
                held.enter_context(ledger.hold("land"))
                queue += procedure.admit(ledger, destination, outcome)
            except LoopError as error:
                outcome.refused[ledger.name] = error
        queue.sort(key=lambda member: len(tasks.predecessors(project, member.task)))
        while queue := _unsettled(queue, outcome):
            if destination.final:
                batch = [member for member in queue if _batch_key(member) == _batch_key(queue[0])]
            else:
                batch = queue[:1]
            try:
                _advance(project, destination, procedure, batch, outcome)
            except LoopError as error:
                for member in batch:
                    if member.task.name not in outcome.landed:
                        outcome.refused[member.task.name] = error
    return outcome


def _unsettled(queue: list[Member], outcome: QueueOutcome) -> list[Member]:
    settled = {*outcome.landed, *outcome.refused}
    return [outcome.renewed.get(member.task.name, member) for member in queue if member.task.name not in settled]


def _batch_key(member: Member) -> object:
    """Return what tasks must share to be checked together. An override lands alone, so it excuses no other task."""
    ledger, task = member
    settings = JobSettings.of(ledger, task)
    alone = task.name if task.waived else None
    return task.started.target, settings.network, settings.sandboxed, alone


def _advance(
    project: Project, destination: Destination, procedure: Procedure, batch: list[Member], outcome: QueueOutcome
) -> None:
    """Land the longest run of `batch` that passes, and send back the task that ends it."""
    target = batch[0].task.started.target
    onto = destination.tip(project, target)
    chain, conflicting = _merge_all(project, procedure, batch, onto, outcome)
    if not chain:
        for member in conflicting:
            if _move_or_renew(procedure, member, onto, outcome):
                break  # It lands first, so that the rest are joined only once.
        return
    destination.require_movable(project, target, onto, chain[-1].tip)

    # The first `good` tasks pass together and the first `bad` fail. All of them are tried first.
    tried: dict[int, Tried] = {}
    good, bad = 0, len(chain) + 1
    probe = len(chain)
    while bad - good > 1:
        tried[probe] = _try(project, procedure, onto, chain[:probe], outcome)
        if _was_pruned(project, chain):
            return
        if tried[probe].failure:
            bad = probe
        else:
            good = probe
        probe = (good + bad) // 2
    if bad <= len(chain):
        # Before anyone is sent back, the failure is tried again. If it was flaky, the rest of the queue goes on.
        tried[bad] = _try(project, procedure, onto, chain[:bad], outcome)
        if _was_pruned(project, chain):
            return
        if not tried[bad].failure:
            good, bad = bad, len(chain) + 1
    if any(attempt.settings.policy != project.policy for attempt in tried.values()):
        return  # The queue starts over under the new policy. What passed is remembered.
    if good and not procedure.publish(destination, onto, chain[:good], tried[good], outcome):
        return  # The branch moved meanwhile; the queue starts over from its new tip.
    if bad == 1:
        _require_sound_target(onto, chain[0].member, tried[bad])
    if bad <= len(chain):
        reason = f"it fails when merged with {target} as it now is"
        tip = chain[good - 1].tip if good else onto
        send_back(chain[bad - 1].member, tip, reason, outcome, tried[bad].failure)


def _was_pruned(project: Project, chain: list[Merged]) -> bool:
    """Return True if `git gc --prune=now` took the merges, which no ref holds yet. The queue then makes them anew."""
    if project.git.call("cat-file", "-e", chain[-1].tip).returncode == 0:
        return False
    project.say("git gc removed the merge while it was being checked, so it is made again")
    return True


def _require_sound_target(onto: str, member: Member, tried: Tried) -> None:
    """Raise if the target broke by itself since the task began. The task is not to blame, and stays accepted."""
    settings, task = tried.settings, member.task
    failed = {name: tried.wanted[name] for name, ran in tried.runs.items() if ran.outcome != "passed"}
    if not failed or not failed.keys() <= settings.policy.checks.keys() or onto == task.base:
        return
    alone = runner.run_all(settings, onto, failed)
    if any(ran.outcome == "passed" for ran in alone.values()):
        return
    if all(ran.outcome == "passed" for ran in runner.run_all(settings, task.base, failed).values()):
        logs = "\n".join(tail(ran.log, 12) for ran in alone.values())
        raise Refused(
            f"{task.started.target} fails {listing(failed)} by itself, so {task.name} stays {task.state}:\n{logs}",
            "fix it, git add the fix, then: git loop commit -m MESSAGE && git loop land --all",
        )


def _merge_all(
    project: Project, procedure: Procedure, batch: list[Member], onto: str, outcome: QueueOutcome
) -> tuple[list[Merged], list[Member]]:
    """Merge each task onto the one before it. Return the chain of merges, and the tasks that conflict."""
    chain: list[Merged] = []
    conflicting: list[Member] = []
    for member in batch:
        ahead = {link.member.task.id for link in chain}
        earlier = tasks.predecessors(project, member.task)
        awaited = next((task for task in earlier if task.state not in FINISHED and task.id not in ahead), None)
        if awaited is None:
            merged = _merge_one(project, procedure, member, chain[-1].tip if chain else onto)
            if merged and procedure.fits(merged):
                chain.append(merged)
            else:
                conflicting.append(member)
        elif not chain and not conflicting:  # Otherwise it gets another turn, once those are settled.
            message = f"{member.task.name} lands only after {awaited.name}, which is {awaited.state}"
            outcome.refused[member.task.name] = Refused(message, next_command(awaited, awaited.state))
    return chain, conflicting


def _merge_one(project: Project, procedure: Procedure, member: Member, tip: str) -> Merged | None:
    """Merge a task onto `tip`, or return None if it conflicts. A worker's change becomes one commit."""
    store, task = project.store, member.task
    if task.checked and task.checked.adopted and store.contains(tip, task.base):
        return _merge_own_commits(project, procedure, member, tip)
    merged = merge(project, task.base, tip, task.commit)
    if merged.conflicts:
        return None
    if merged.tree == store.tree(tip):
        return Merged(member, (), tip)
    # Work that nobody accepted is being collected for a feature, each task as one commit.
    if task.checked and task.checked.keeps_commits and task.acceptances:
        if commits := _replayed(project, procedure, task, tip, merged.tree):
            return Merged(member, tuple(commits), commits[0])
        if store.contains(tip, task.base) and not checkpoints_in(store, task.commit, task.base):
            return _merge_own_commits(project, procedure, member, tip)
        project.say(f"{task.name}: its commits do not apply one by one, so they land as one")
    commit = procedure.commit(project, task, merged.tree, [tip])
    return Merged(member, (commit,), commit)


def _replayed(project: Project, procedure: Procedure, task: Task, tip: str, tree: str) -> list[str] | None:
    """Put a person's commits on `tip`, and each checkpoint among them as a commit of ours, if that leads to `tree`."""
    store = project.store

    def reword(oid: str, tree: str, parent: str) -> str | None:
        return procedure.commit(project, task, tree, [parent]) if store.is_by_the_tool(oid) else None

    if not kept_commits.is_a_line(store, task.base, task.commit):
        return None
    commits = replay(project, task.base, task.commit, tip, reword)
    return commits if commits and store.tree(commits[0]) == tree else None


def _merge_own_commits(project: Project, procedure: Procedure, member: Member, tip: str) -> Merged | None:
    """Merge a person's commits onto `tip` as they are, or return None if they conflict."""
    store, task = project.store, member.task
    own = tuple(store.between(task.commit, [task.base]))
    if store.contains(tip, task.commit):
        return Merged(member, own, tip)
    if store.contains(task.commit, tip):
        return Merged(member, own, task.commit)
    merged = merge(project, store.merge_base(tip, task.commit) or task.base, tip, task.commit)
    if merged.conflicts:
        return None
    commit = procedure.commit(project, task, merged.tree, [tip, task.commit])
    return Merged(member, (commit, *own), commit)


def _try(project: Project, procedure: Procedure, onto: str, chain: list[Merged], outcome: QueueOutcome) -> Tried:
    """Run the checks of every task in `chain` on the chain's tip."""
    store = project.store
    tip = chain[-1].tip
    first = chain[0].member
    queued = [merged.member.task for merged in chain]
    changed = set(store.changes(store.tree(onto), store.tree(tip)))
    for task in queued:
        changed.update(store.changes(store.tree(task.base), store.tree(task.commit)))
    # Each check line gets the longest limit that any of these tasks gives it.
    timeouts = sorted(limit for task in queued for limit in task.started.timeouts)
    settings = JobSettings.of(first.ledger, first.task, procedure.stopping)._replace(
        timeouts=tuple(timeouts), base=onto
    )
    wanted = applicable(settings.policy, queued, changed)
    try:
        runs = runner.run_all(settings, tip, wanted, with_tests=known_to_run_tests(queued), again=False)
    except runner.SetupFailed as error:
        runner.require_setup(settings, onto)
        return Tried(settings, wanted, runs={}, failure=error.message)
    excused = waived(first.task)
    failed = {name: ran for name, ran in runs.items() if not ran.passed and wanted[name].command not in excused}
    if not all(ran.reused for ran in runs.values()):
        outcome.check_runs += 1
        if all(ran.outcome == "passed" for ran in runs.values()):
            result = "passed"
        elif failed:
            result = "failed"
        else:
            result = "failed, but an owner waived that"
        project.say(f"checked {listing(task.name for task in queued)} as merged: {result}")
    failure = "\n".join(f"Check {name} failed ({ran.outcome}):\n{tail(ran.log)}" for name, ran in failed.items())
    return Tried(settings, wanted, runs, failure)


def _move_or_renew(procedure: Procedure, member: Member, onto: str, outcome: QueueOutcome) -> bool:
    """Move a task that does not merge onto `onto`. Return True if a join settled that, and it is accepted again."""
    ledger, before = member
    task = move_onto(ledger, before, onto, join=bool(before.acceptances))
    joined = merge(ledger.project, before.base, onto, before.commit).conflicts if task.state == "stopped" else ()
    if not joined:
        outcome.refused[task.name] = _refusal(ledger, task)
        return False
    task = verify.judge(ledger, task, Checkpoint(task.base, task.commit))
    task = procedure.accept_join(member, task, joined) or task
    if task.state == "accepted":
        outcome.renewed[task.name] = Member(ledger, task)
        return True
    message = f"{task.name} did not land: it conflicted in {listing(joined)}, which now has the lines of both sides"
    outcome.refused[task.name] = Refused(message, next_command(task, task.state))
    return False


def send_back(member: Member, onto: str, reason: str, outcome: QueueOutcome, logs: str = "") -> None:
    """Move a task that cannot land onto `onto`, for more work there, and add its refusal to `outcome`."""
    ledger, before = member
    task = move_onto(ledger, before, onto, reason, logs, join=bool(before.acceptances))
    outcome.refused[task.name] = _refusal(ledger, task, logs or reason.partition("\n")[2])


def _refusal(ledger: TaskLedger, task: Task, logs: str = "") -> Refused:
    detail = "".join(f"\n{line}" for line in tail(logs, 12).splitlines())
    hint = f"git loop verify {task.name}" if task.state == "stopped" else next_command(task, task.state)
    if task.state == "conflict":
        mend = conflicts.by_hand(ledger.project, task.name)
        hint = mend if task.by_hand else f"{mend}; or leave it to the worker: {hint}"
    return Refused(f"{task.name} did not land: {task.reason}{detail}", hint)
