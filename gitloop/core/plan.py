"""A plan's part in the fold: a task gets one step further for each approval, and in no other way."""

from dataclasses import dataclass, field
from itertools import takewhile

from gitloop.core.records import task as r
from gitloop.core.records.envelope import Entry
from gitloop.core.records.plan import (
    Approved,
    PlanProposed,
    PlanStep,
    Reviewed,
    RolledBack,
    StepChecked,
    Verification,
)
from gitloop.core.records.report import Usage
from gitloop.core.steps import Mark, Steps
from gitloop.core.task import Task

# Whatever changes after the last step is a step too, or it would reach the audit unapproved.
_FURTHER = PlanStep(id="further", action="Mend what the checks or the feedback found, and change nothing else.")


@dataclass
class Plan(Steps[Task]):
    kind = "plan"

    proposed: PlanProposed | None = None
    # Where each step so far began. The last is the approved work that the current step builds on.
    marks: list[Mark] = field(default_factory=list)
    # The verification of the current step, while the checkpoint is still the one that it judged.
    tried: StepChecked | None = None

    @property
    def steps(self) -> tuple[PlanStep, ...]:
        return self.proposed.steps if self.proposed else ()

    @property
    def number(self) -> int:
        """Of the current step, from 1."""
        return len(self.marks)

    @property
    def step(self) -> PlanStep:
        return self.steps[self.number - 1] if self.number <= len(self.steps) else _FURTHER

    @property
    def label(self) -> str:
        total = len(self.steps)
        return f"step {self.number} of {total}" if self.number <= total else "the change after its last step"

    @property
    def verification(self) -> tuple[Verification, ...]:
        """Of the current step. From the last one on, it includes that step's and the plan's targets."""
        if self.proposed and self.number >= len(self.steps):
            return tuple(dict.fromkeys([*self.steps[-1].verification, *self.proposed.targets]))
        return self.step.verification

    @property
    def commands(self) -> list[str]:
        every = [each for step in self.steps for each in step.verification]
        every += self.proposed.targets if self.proposed else ()
        return list(dict.fromkeys(each.text for each in every if each.kind == "command"))

    @property
    def progress(self) -> tuple[int, int]:
        return min(max(self.number - 1, 0), len(self.steps)), len(self.steps)

    @property
    def setbacks(self) -> list[r.Judged]:
        return [self.tried] if self.tried and self.tried.faults else []

    @property
    def built_on(self) -> tuple[list[Mark], list[r.Judged]]:
        return self.marks, [self.tried] if self.tried else []

    @property
    def closing_checks(self) -> list[str]:
        finished = self.number > len(self.steps)
        return [each.text for each in self.verification if each.kind == "command"] if finished else []

    @property
    def tries(self) -> int | None:
        return self.proposed.max_retries + 1 if self.proposed else None

    def lacks(self, mark: Mark) -> str | None:
        finished = self.number > len(self.steps) and mark == self.marks[-1]
        return None if finished else f"{self.label} is not approved"

    def offers_step(self, task: Task) -> bool:
        """Whether the current step's result can be approved now."""
        tried = self.tried
        fit = tried and not tried.faults and (tried.base, tried.commit) == (task.base, task.commit)
        return bool(self.approved and fit and task.state == "awaiting-approval")

    def follow(self, task: Task, entry: Entry) -> None:
        match event := entry.event:
            case PlanProposed():
                self._revise(task, entry.oid, event)
            case StepChecked() if (event.proposal, event.step) == (self.proposal, self.number):
                self._check(task, event)
            case Approved() if (event.proposal, event.step, event.commit) == (self.proposal, self.number, task.commit):
                if self.offers_step(task):
                    self.marks.append((task.base, task.commit))
                    self.tried, task.conflicts = None, ()
                    task.begin_next_part()
            case RolledBack() if event.proposal == self.proposal and 1 <= event.step <= self.number:
                if self.marks[event.step - 1] == (event.base, event.commit):
                    del self.marks[event.step :]
                    task.stand_on(event)
                    self.tried, task.conversation, task.last_round, task.conflicts = None, None, None, ()
                    task.begin_next_part()
            case Reviewed():
                task.usage += event.usage
            case r.Restarted():
                self.marks, self.approved, self.tried = [(event.base, event.commit)], False, None
            case r.Moved():
                # Approved work stays approved on a new base only if it went there by a clean merge.
                if self.marks[-1:] == [(task.base, task.commit)] and not event.conflicts:
                    self.marks[-1] = event.base, event.commit
                self.tried = None
            case r.RoundEnded() if event.changed:
                self.tried = None

    def _revise(self, task: Task, oid: str, proposed: PlanProposed) -> None:
        """Approved work stays in the checkpoint. Its steps stay done for as far as the new plan repeats them."""
        pairs = zip(self.steps[: self.progress[0]], proposed.steps, strict=False)
        same = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        self.marks = [*self.marks[:same], self.marks[-1]] if self.marks else [(task.base, task.commit)]
        self.proposal, self.proposed, self.approved, self.unlocked, self.tried = oid, proposed, False, (), None
        task.deliver(proposed.delivered)
        task.usage += proposed.usage or Usage()
        task.checked, task.reported_done = None, False
        task.turn("awaiting-approval")

    def _check(self, task: Task, checked: StepChecked) -> None:
        task.stand_on(checked)
        task.deliver(checked.delivered)
        self.tried, task.checked, task.reported_done = checked, None, False
        task.streaks.failures = task.streaks.failures + 1 if checked.faults else 0
        task.turn("verify-failed" if checked.faults else "awaiting-approval", f"{self.label}: {checked.outcome}")
