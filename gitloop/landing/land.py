"""Landing accepted work, through the merge queue.

A landing's record is written before the branch moves, and its `landed` record after, so a crash at any point leaves
the branch at its old tip or a checked one, and `land` again finishes the job.
"""

import shlex
from collections.abc import Sequence

from gitloop.base.errors import Refused
from gitloop.base.text import listing
from gitloop.checks import runner
from gitloop.checks.tidy import tidy
from gitloop.core.proof import covered_by, proof_of
from gitloop.core.reach import unheard_owners
from gitloop.core.records.task import Landed, Landing, MergeAccepted
from gitloop.core.review import is_as_accepted, may_be_renewed, may_sign
from gitloop.core.task import Task
from gitloop.gate.history import History
from gitloop.git import branches
from gitloop.git.diffs import diff
from gitloop.git.merges import commit_as_user
from gitloop.landing import merge_queue, messages
from gitloop.landing.merge_queue import Destination, Member, Merged, QueueOutcome, Tried
from gitloop.ledger import index, outgoing, remotes, tasks
from gitloop.ledger.evidence import Bundle
from gitloop.ledger.outgoing import holds_earlier_rounds
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.review import decide, message
from gitloop.tasks import extensions, next_step, steer
from gitloop.tasks.guards import require_no_newer_edits
from gitloop.worktrees.worktree import Worktree


class Local:
    """A landing's destination: the target branch in this clone."""

    final = True

    def tip(self, project: Project, target: str) -> str:
        return project.branch_tip(target)

    def require_movable(self, project: Project, target: str, old: str, new: str) -> None:
        branches.require_movable(project, target, old, new)

    def deliver(self, project: Project, target: str, old: str, new: str, members: Sequence[Member]) -> bool:
        return branches.move(project, target, old, new)


def _as_policy_says(project: Project) -> Destination:
    if project.policy.landing == "merge":
        return Local()
    from gitloop.landing.proposing import PullRequest

    return PullRequest()


def accepted(project: Project) -> list[str]:
    """Return the accepted tasks' names, oldest acceptance first, with any landed one whose clean-up was cut short."""
    states = {name: summary["state"] for name, summary in index.summaries(project).items()}
    untidy = [path.parent.name for path in project.local.glob("run/*/placed")]
    found = index.in_state(project, "accepted")
    found += [TaskLedger(project, name).load() for name in untidy if states.get(name) == "landed"]
    return [task.name for task in sorted(found, key=lambda task: task.history[-1].entry.record.time)]


def has_leftovers(project: Project, name: str) -> bool:
    """Return True if a task's clean-up is unfinished. Its worktree's place is forgotten after folder and branch."""
    worktree = Worktree(project, name)
    return worktree.exists or worktree.local.placed is not None


def land(project: Project, names: Sequence[str], destination: Destination | None = None) -> QueueOutcome:
    outcome = merge_queue.run(project, names, destination or _as_policy_says(project), _Accepted(project))
    tidy(project)
    return outcome


def land_one(project: Project, name: str) -> str:
    """Land one task and return its commit on the target. Raise if it is refused."""
    outcome = land(project, [name])
    if name in outcome.refused:
        raise outcome.refused[name]
    return outcome.landed[name]


class _Accepted:
    """The queue's procedure for accepted work."""

    def __init__(self, project: Project) -> None:
        self._history = History(project, strict=True)
        # The queue may merge a task several times, and a hook is to see each message once.
        self._messages: dict[tuple[str, str], str] = {}

    def stopping(self) -> bool:
        return False

    def admit(self, ledger: TaskLedger, destination: Destination, outcome: QueueOutcome) -> list[Member]:
        project = ledger.project
        task = ledger.load()
        if task.state not in ("accepted", "landed") or task.checked is None:
            why = f": {task.reason}" if task.acceptances else ""
            hint = str(next_step.of_task(ledger, task))
            raise Refused(f"{task.name} is {task.state}, and only accepted work lands{why}", hint)
        tip = destination.tip(project, task.started.target)
        on_target = (landing for landing in reversed(task.landings) if project.store.contains(tip, landing.tip))
        arrived = next(on_target, None)
        if task.state == "landed" or arrived:
            last = task.landings[-1] if task.landings else None
            finish(Member(ledger, task), arrived or last, outcome)
            return []
        ledger.evidence.require(task.checked.evidence)
        _require_not_pushed(project, task, tip)
        require_no_newer_edits(project, task)
        for earlier in tasks.predecessors(project, task):
            if (
                earlier.state == "cancelled"
                and earlier.commit != earlier.base
                and project.store.contains(task.base, earlier.commit)
            ):
                reason = f"it was built on {earlier.name}, which is cancelled\nThat change is gone; do without it."
                merge_queue.send_back(Member(ledger, task), tip, reason, outcome)
                return []
        if message.is_used(project.store, task):
            self._message(project, task, message.of(project.store, task))  # A refusal is to stop only this task.
        return [Member(ledger, task)]

    def _message(self, project: Project, task: Task, text: str) -> str:
        if (task.id, text) not in self._messages:
            self._messages[task.id, text] = messages.for_landing(project, task, text)
        return self._messages[task.id, text]

    def commit(self, project: Project, task: Task, tree: str, parents: list[str]) -> str:
        return commit_as_user(project, tree, parents, self._message(project, task, message.of(project.store, task)))

    def fits(self, merged: Merged) -> bool:
        ledger, task = merged.member
        if holds_earlier_rounds(ledger.project.store, task) or outgoing.builds_on_superseded(ledger.project, task):
            return False  # Its proof would take that round out of this clone.
        proof = proof_of(task, self._history.trust.policy)
        if proof and unheard_owners(self._history, proof, merged.commits):
            return False  # Its paths have other owners on the target than they had on its base.
        return self._is_proven(merged) or _may_sign_alone(ledger.project, task)

    def accept_join(self, before: Member, task: Task, paths: Sequence[str]) -> Task | None:
        ledger, project, store = before.ledger, before.ledger.project, before.ledger.project.store
        is_renewable = is_as_accepted(before.task, task) and may_be_renewed(before.task, project.policy)
        if not (is_renewable and _may_sign_alone(project, before.task)):
            return None
        joined = store.edit(store.tree(task.base), {path: store.item(store.tree(task.commit), path) for path in paths})
        patch = project.redactor.text(diff(project, task.base, joined)).rstrip()
        project.say(
            f"{task.name}: both sides added to {listing(paths)}; the lines are joined, so you sign it:\n{patch}"
        )
        try:
            return decide.accept_held(
                ledger,
                commit=task.commit,
                allow_test_changes=bool(task.checked and task.checked.test_changes),
                reason=f"as accepted at {before.task.commit[:7]}, with the lines of both sides in {listing(paths)}",
                message=before.task.accepted_message or None,
            )
        except Refused as error:
            project.say(f"{task.name}: not signed, since {error.message}")  # It is to stop only this task.
            return None

    def _is_proven(self, merged: Merged) -> bool:
        proof = proof_of(merged.member.task, self._history.trust.policy)
        if not merged.commits or proof is None:
            return True  # With no proof it is no longer accepted, which stops it later.
        covered = covered_by(self._history, self._history.commit(merged.commits[0]), proof)
        return set(merged.commits) <= set(covered)

    def publish(
        self, destination: Destination, onto: str, chain: list[Merged], tried: Tried, outcome: QueueOutcome
    ) -> bool:
        project = chain[0].member.ledger.project
        target = chain[0].member.task.started.target
        tip = chain[-1].tip
        destination.require_movable(project, target, onto, tip)
        landings = []
        for merged in chain:
            ledger, task = merged.member
            commits = merged.commits
            if not self._is_proven(merged):
                project.say(f"{task.name}: its content cannot prove this merge, as with a merge driver, so you sign it")
                ledger.append(MergeAccepted(commit=task.commit, commits=commits), guard=_still_accepted)
            bundle = Bundle(project, "landing")
            trial = runner.as_record(tried.settings, tip, tried.wanted, tried.runs, bundle)
            acceptances = tuple(acceptance.oid for acceptance in task.acceptances)
            landing = Landing(target=target, commits=commits, tip=tip, trial=trial, acceptances=acceptances)
            ledger.append(landing, bundle, guard=_still_accepted)
            landings.append(landing)
        if not destination.deliver(project, target, onto, tip, [merged.member for merged in chain]):
            return False
        for merged, landing in zip(chain, landings, strict=True):
            if destination.final:
                finish(merged.member, landing, outcome)
            else:
                outcome.landed[merged.member.task.name] = tip
        return True


def _may_sign_alone(project: Project, task: Task) -> bool:
    """Return True if the user's own acceptance of the task is enough, and this command may sign for them."""
    return may_sign(task, [project.personal.public], project.policy) and project.consent.is_given()


def _require_not_pushed(project: Project, task: Task, tip: str) -> None:
    """Raise if the checkpoint was pushed as it is. Landing it again would fork the branch from its remote."""
    store, target = project.store, task.started.target
    for remote, theirs in remotes.tips_of(project, target):
        if store.contains(theirs, task.commit) and not store.contains(tip, task.commit):
            pull = shlex.join(["git", "pull", "--rebase", remote, target])
            hint = f"on {target}: {pull} && git loop land {task.name}"
            raise Refused(f"{remote}/{target} already has the checkpoint of {task.name}", hint)


def _still_accepted(task: Task) -> None:
    if task.state != "accepted":
        raise Refused(f"{task.name} is no longer accepted: {task.reason}", "git loop land --all")


def finish(member: Member, landing: Landing | None, outcome: QueueOutcome) -> None:
    """Record that the target holds `landing`, and remove the worktree. Repeating it is harmless."""
    ledger, task = member
    if task.state != "landed" and landing:
        ledger.append(Landed(tip=landing.tip))
    if landing:
        outcome.landed[task.name] = landing.commits[0] if landing.commits else landing.tip
    else:
        outcome.landed[task.name] = task.commit
    # It may have been accepted in another clone, on a forge, or by a command that was cut short.
    extensions.after_acceptance(ledger.project, task)
    if remark := steer.retire_worktree(ledger.project, task):
        ledger.project.say(f"{task.name}: {remark}")
