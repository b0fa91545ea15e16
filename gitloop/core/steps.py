"""A course is what a task must follow on its way to a verdict: a plan of steps, or a graph of stages.

It is part of the fold. Until it is approved, no work counts; until it has been followed to its end, no verdict does.
So no command, override or other clone can go round it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from gitloop.core.records import task as r
from gitloop.core.records.envelope import Entry
from gitloop.core.records.plan import Approved
from gitloop.core.task import FINISHED, Streaks, Task

if TYPE_CHECKING:
    from gitloop.core.records.stages import Stage

# A base, and a checkpoint on it.
Mark = tuple[str, str]


@dataclass
class Steps(ABC):
    kind: ClassVar[str]

    # The id of the record that set it out. An approval names it, so a revision needs another.
    proposal: str | None = None
    approved: bool = False
    unlocked: tuple[str, ...] = ()

    @property
    @abstractmethod
    def commands(self) -> list[str]:
        """Every shell line of its own that the tool would run."""

    @property
    @abstractmethod
    def progress(self) -> tuple[int, int]:
        """How many of its parts are done, and how many there are."""

    @property
    @abstractmethod
    def setbacks(self) -> list[r.Judged]:
        """The failures that the worker's next round is to mend."""

    @property
    @abstractmethod
    def built_on(self) -> tuple[list[Mark], list[r.Judged]]:
        """The earlier checkpoints and results that another clone needs, to go on from here."""

    @abstractmethod
    def lacks(self, mark: Mark) -> str | None:
        """What remains before the checkpoint `mark` can be given a verdict, once the course itself is approved."""

    @abstractmethod
    def follow(self, task: Task, entry: Entry) -> None:
        """Take in a record, before the task itself does."""

    @property
    def writer(self) -> "Stage | None":
        """The stage that the next round is for."""
        return None

    @property
    def staffed(self) -> "list[Stage]":
        """The stages that an agent or a shell worker does."""
        return []

    @property
    def tries(self) -> int | None:
        """Failed verifications in a row that halt the driver, if not the task's own limit."""
        return None

    @property
    def listens(self) -> bool:
        """Whether the next round is one that feedback should go to."""
        return True

    @property
    def closing_checks(self) -> list[str]:
        """Shell lines that must pass on the final checkpoint too, and again as merged."""
        return []

    def forbids(self, paths: list[str]) -> list[str]:
        """Those of `paths` that the task's whole change may not touch."""
        return []

    def summary(self) -> dict[str, object]:
        done, total = self.progress
        return {"kind": self.kind, "approved": self.approved, "done": done, "total": total}

    def missing(self, mark: Mark) -> str | None:
        return self.lacks(mark) if self.approved else self.waiting

    @property
    def waiting(self) -> str:
        return f"its {self.kind} must be approved first" if self.proposal else "it has no plan yet"

    def admits(self, event: r.Event) -> bool:
        if isinstance(event, r.Checked):
            return self.missing((event.base, event.commit)) is None
        return self.approved or not isinstance(event, r.RoundBegan | r.RoundEnded | r.Judged | r.Claimed)

    def take(self, task: Task, entry: Entry) -> None:
        event = entry.event
        if isinstance(event, Approved) and event.step is None:
            if not self.approved and (event.proposal, event.commit) == (self.proposal, task.commit):
                self.approved, self.unlocked = True, event.unlocks
                self.go_on(task)
        elif isinstance(event, r.Repaired):
            self.approved = False  # What was set aside may have been a revision.
        else:
            self.follow(task, entry)

    def go_on(self, task: Task) -> None:
        """To the next part or, after the last, to the task's own verification."""
        task.streaks, task.checked, task.rejected = Streaks(), None, None
        task.reported_done = self.missing((task.base, task.commit)) is None
        task.turn("open")

    def settle(self, task: Task) -> None:
        """After every record."""
        if not self.approved and task.state not in (*FINISHED, "blocked", "rework"):
            task.turn("awaiting-approval", self.waiting)
        elif self.approved and task.state == "awaiting-approval" and task.feedback:
            task.turn("rework", "it has undelivered feedback")
