"""The records of a task that goes step by step. docs/format.md describes each one."""

from typing import Literal

from gitloop.base.text import counted, listing, one_line
from gitloop.core.policy import Role
from gitloop.core.records.report import Usage
from gitloop.core.records.task import Event, Judged, OnCommit, Via
from gitloop.core.stored import Oid, Prose, Stored


class Verification(Stored):
    """What a plan's text was taken to mean. It is recorded, so that an approval signs what will run."""

    kind: Literal["named", "command", "prose"]
    text: str


class PlanStep(Stored):
    id: str
    action: Prose
    verification: tuple[Verification, ...] = ()
    rollback: Prose = ""
    risk: Prose = ""
    expected: Prose = ""


class PlanProposed(Event, kind="plan-proposed", role="supervisor"):
    """Its first evidence file is the plan as it was written, with any fields that we have no use for."""

    steps: tuple[PlanStep, ...]
    # The plan's other fields, as text for the worker and the reader.
    context: dict[str, Prose]
    # Run with the last step.
    targets: tuple[Verification, ...] = ()
    max_files: int
    max_retries: int
    unknown: tuple[Prose, ...] = ()
    usage: Usage | None = None
    delivered: tuple[Oid, ...] = ()

    def headline(self) -> str:
        return f"Plan proposed: {counted(len(self.steps), 'step')}"


class Approved(Event, kind="plan-approved", role="auditor"):
    """A person's yes to a plan or a graph of stages or, with `step`, to what that step made."""

    proposal: Oid
    # Counted from 1.
    step: int | None = None
    commit: Oid
    # Denied commands that may run all the same. Policy denies them, so only an owner can unlock one.
    unlocks: tuple[str, ...] = ()
    via: Via

    @property
    def roles(self) -> tuple[Role, ...]:
        return ("owner" if self.unlocks else "auditor",)

    def headline(self) -> str:
        if self.step:
            return f"Approved step {self.step} at {self.commit[:7]}"
        unlocks = f", unlocking {one_line(listing(self.unlocks))}" if self.unlocks else ""
        return f"Approved the plan in record {self.proposal[:7]}{unlocks}"


class StepChecked(Judged, kind="plan-step-checked", role="verifier"):
    proposal: Oid
    step: int
    files: tuple[str, ...]
    # What the plan asked for and was not run, each with the reason.
    not_run: tuple[Prose, ...] = ()
    delivered: tuple[Oid, ...] = ()

    @property
    def outcome(self) -> str:
        if self.faults:
            return "; ".join(self.faults)
        changed = f"it changed {listing(self.files) or 'no file'}"
        if not self.trial:
            return f"{changed}, and NOTHING WAS RUN to check it"
        rest = ", but part of its verification was NOT RUN" if self.not_run else ""
        return f"{changed}, and passed {listing(one_line(each.command) for each in self.trial.results)}{rest}"

    def headline(self) -> str:
        return f"Step {self.step} at {self.commit[:7]}: {self.outcome}"


class RolledBack(OnCommit, kind="plan-rolled-back", role="supervisor"):
    """Back to the checkpoint at which `step` began."""

    proposal: Oid
    step: int
    discarded: Oid

    @property
    def keeps(self) -> tuple[str, ...]:
        return self.discarded, self.base, self.commit

    def headline(self) -> str:
        return f"Rolled back step {self.step} to {self.commit[:7]}"


class Reviewed(Event, kind="plan-reviewed", role="verifier"):
    """An agent's opinion of the plan or a step, in its evidence. It approves nothing."""

    agent: str
    usage: Usage

    def headline(self) -> str:
        return f"Reviewed by {self.agent}"
