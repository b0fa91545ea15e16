"""What a task must follow on its way to a verdict: a plan of steps, or a graph of stages.

It is part of the fold. Until it is approved, no work counts; until it has been followed to its end, no verdict does.
So no command, override or other clone can go round it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

from gitloop.core.records import task as r
from gitloop.core.records.envelope import Entry

if TYPE_CHECKING:
    from gitloop.core.records.stages import Stage

# A base, and a checkpoint on it.
Mark = tuple[str, str]
# Always `Task`, which holds its steps, and so is defined after them.
TaskT = TypeVar("TaskT")


@dataclass
class Steps(ABC, Generic[TaskT]):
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
        """What remains before the checkpoint `mark` can be given a verdict, once the steps themselves are approved."""

    @abstractmethod
    def follow(self, task: TaskT, entry: Entry) -> None:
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
