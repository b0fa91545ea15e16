"""The merge queue, for a feature's branch: verified work joins it with nobody's acceptance.

So that this opens no gate, the branch is never a protected one, the record is one that proves nothing, and each
commit is marked as an agent's checkpoint, which keeps it off remote branches.
"""

import threading
from collections.abc import Sequence

from gitloop.base.errors import LoopError, Refused
from gitloop.checks import runner
from gitloop.core.next_step import next_command
from gitloop.core.records.task import Collected
from gitloop.core.task import Task
from gitloop.features.ledger import require_unprotected
from gitloop.landing import land, merge_queue
from gitloop.landing.merge_queue import Destination, Member, Merged, QueueOutcome, Tried
from gitloop.ledger.evidence import Bundle
from gitloop.ledger.note_text import CHECKPOINT, COLLECTED
from gitloop.ledger.project import Project
from gitloop.ledger.runs import Stop
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks.guards import require_no_newer_edits
from gitloop.worktrees import checkpoints


class Collector:
    def __init__(self, project: Project, branch: str, stopping: Stop) -> None:
        self.project = project
        self.branch = branch
        self.stopping = stopping
        self._turn = threading.Lock()
        self._waiting: list[str] = []
        self._refused: dict[str, LoopError] = {}

    def collect(self, name: str) -> LoopError | None:
        """Merge a verified task into the feature's branch. Return the error that refused it, if any.

        Tasks that pass while the queue is busy are checked together, by whichever thread's turn is next.
        """
        self._waiting.append(name)
        with self._turn:
            batch = self._waiting.copy()
            if name in batch:
                try:
                    self._refused |= merge_queue.run(self.project, batch, land.Local(), self).refused
                except LoopError as error:
                    self._refused |= dict.fromkeys(batch, error)
                del self._waiting[: len(batch)]
            return self._refused.pop(name, None)

    def admit(self, ledger: TaskLedger, destination: Destination, outcome: QueueOutcome) -> list[Member]:
        task = ledger.load()
        self._require_collectable(task)
        assert task.checked
        ledger.evidence.require(task.checked.evidence)
        require_no_newer_edits(self.project, task)
        return [Member(ledger, task)]

    def _require_collectable(self, task: Task) -> None:
        require_unprotected(self.project, self.branch)
        if task.started.target != self.branch or task.state not in ("verified", "accepted"):
            message = f"{task.name} is {task.state}, and only verified work for {self.branch} is collected"
            raise Refused(message, next_command(task, task.state))

    def commit(self, project: Project, task: Task, tree: str, parents: list[str]) -> str:
        # With the machine key: the user's own may ask for a passphrase in the middle of the night.
        return checkpoints.commit(project, task, tree, parents, task.started.goal, CHECKPOINT, COLLECTED)

    def fits(self, merged: Merged) -> bool:
        return True

    def accept_join(self, before: Member, task: Task, paths: Sequence[str]) -> Task | None:
        return None

    def publish(
        self, destination: Destination, onto: str, chain: list[Merged], tried: Tried, outcome: QueueOutcome
    ) -> bool:
        """Move the branch, then record each task as collected. Return False if the branch could not be moved.

        In this order, a crash leaves the task verified, and merging it again adds nothing.
        """
        project = self.project
        members = [merged.member for merged in chain]
        tip = chain[-1].tip
        for member in members:
            self._require_collectable(member.ledger.load())
        if not destination.deliver(project, self.branch, onto, tip, members):
            return False
        for (ledger, task), _, own_tip in chain:
            bundle = Bundle(project, "collecting")
            check_run = runner.as_record(tried.settings, tip, tried.wanted, tried.runs, bundle)
            collected = Collected(commit=task.commit, tip=own_tip, trial=check_run)
            after = ledger.append(collected, bundle, self._require_collectable)
            land.finish(Member(ledger, after), None, outcome)
            project.say(f"{task.name}: collected as {own_tip[:7]}")
        return True
