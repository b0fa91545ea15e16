"""A task's graph of steps, and how far it has come. step_fold.py says what each record does to it.

A step writes, reads or checks, and may wait for a person's approval or give a verdict. A plan is a line of writers that
all wait. Until the graph is approved, no work counts; until it has been followed to its end, no verdict on the task
does. So no command, override or other clone can go round it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from gitloop.base.text import listing
from gitloop.core.records import task as r
from gitloop.core.records.steps import DOCS, PlanProposed, Proposal, Step, StepEnded

# A base, and a checkpoint on it.
Mark = tuple[str, str]

_FURTHER = {"id": "further", "prompt": "Mend what the checks or the feedback found, and change nothing else."}


class Standing(NamedTuple):
    """A result that holds up the graph, until the work goes back or a person approves it."""

    step: Step
    # The id of its record.
    oid: str
    ended: StepEnded


class Objection(NamedTuple):
    stage: str
    ended: StepEnded
    # Why a person let the task go on. Empty, until one has.
    reason: str


@dataclass
class Steps:
    kind: Literal["plan", "stages"]
    # The id of the record that set it out. An approval names it, so a revision needs another.
    proposal: str | None = None
    proposed: Proposal | None = None
    approved: bool = False
    unlocked: tuple[str, ...] = ()
    # An earlier graph had gates, and no person has yet approved one in its place.
    replaces_gates: bool = False
    # The objections of earlier graphs that no verdict withdrew.
    inherited: list[Objection] = field(default_factory=list)
    # These are all by the step's id.
    graph: dict[str, Step] = field(default_factory=dict)
    done: dict[str, StepEnded] = field(default_factory=dict)
    standing: dict[str, Standing] = field(default_factory=dict)
    # The last failure of each step that has not passed since.
    failed: dict[str, StepEnded] = field(default_factory=dict)
    # What a person said in approving a step that is done.
    reasons: dict[str, str] = field(default_factory=dict)
    # The last is the work that the current writer builds on. A plan keeps where each earlier step began, too.
    marks: list[Mark] = field(default_factory=list)

    def before(self, step: Step) -> list[Step]:
        """Every step that this one depends on, directly or not, in the graph's order."""
        found = set(step.needs)
        for other in reversed(self.graph.values()):
            found.update(other.needs if other.id in found else ())
        return [other for other in self.graph.values() if other.id in found]

    def after(self, step: Step) -> list[Step]:
        found = {step.id}
        for other in self.graph.values():
            found.update([other.id] if found.intersection(other.needs) else ())
        return [other for other in self.graph.values() if other.id in found and other.id != step.id]

    def ready(self, step: Step) -> bool:
        return step.id not in self.done and all(need in self.done for need in step.needs)

    def number(self, step: Step) -> int:
        """Counted from 1. A plan goes on counting the changes after its last step."""
        return list(self.graph).index(step.id) + 1 if step.id in self.graph else len(self.marks)

    def label(self, step: Step) -> str:
        if self.kind == "stages":
            return f"stage {step.id}"
        return f"step {step.id} of {len(self.graph)}" if step.id in self.graph else "the change after its last step"

    def goes_back_to(self, step: Step) -> Step | None:
        """The writer that answers for this step's result."""
        return step if step.mode == "writes" else _mender(self.before(step))

    def needs_a_person(self, standing: Standing) -> bool:
        """Return False if a writer can answer it."""
        ended = standing.ended
        return not ended.faults or ended.verdict == "BLOCKED" or not self.goes_back_to(standing.step)

    @property
    def readers(self) -> list[Step]:
        """The unfinished steps that can run before anything more is written."""
        reachable = set(self.done)
        for step in self.graph.values():
            if step.mode != "writes" and reachable.issuperset(step.needs) and not self.standing:
                reachable.add(step.id)
        return [step for step in self.graph.values() if step.id in reachable and step.id not in self.done]

    @property
    def writer(self) -> Step | None:
        """The step that the next round is for."""
        if self.standing:
            return next(filter(None, (self.goes_back_to(step) for step, _, _ in self.standing.values())), None)
        ready = (step for step in self.graph.values() if step.mode == "writes" and self.ready(step))
        last = _mender(self.graph.values())
        if last and self.kind == "plan":
            # An approved step is never done again, so whatever changes after the last one is a step of its own.
            last = last.model_copy(update=_FURTHER)
        return next(ready, last)

    @property
    def staffed(self) -> list[Step]:
        """The steps that an agent or a shell worker does."""
        return [step for step in self.graph.values() if step.mode != "checks" and not step.static]

    @property
    def gated(self) -> bool:
        return any(step.approval or step.verdict or step.gates for step in self.graph.values())

    @property
    def objections(self) -> list[Objection]:
        """Every objection that no later verdict has withdrawn, those of earlier graphs first."""
        own = (
            Objection(name, ended, self.reasons.get(name, "") if name in self.done else "")
            for name, ended in (self.done | self.failed).items()
            if ended.objects
        )
        return [*self.inherited, *own]

    @property
    def unanswered(self) -> list[Objection]:
        """The objections that approving this graph would overrule."""
        return [objection for objection in self.inherited if not objection.reason]

    @property
    def listens(self) -> bool:
        """Whether feedback should go to the next round. A formatter must not swallow what is meant for an agent."""
        writer = self.writer
        return bool(self.standing) or not (writer and writer.commands and writer is not _mender(self.graph.values()))

    @property
    def tries(self) -> int | None:
        """Failed verifications in a row that halt the driver, if not the task's own limit."""
        return self.proposed.max_retries + 1 if isinstance(self.proposed, PlanProposed) else None

    @property
    def commands(self) -> list[str]:
        return self.proposed.commands if self.proposed else []

    @property
    def closing_checks(self) -> list[str]:
        """Shell lines that must pass on the final checkpoint too, and again as merged."""
        lines = []
        for step in self.graph.values():
            is_due = step.id in self.done if step.mode == "writes" else step.commands and self.goes_back_to(step)
            if is_due and step.check_lines and not _mender(self.after(step)):
                lines += step.check_lines
        return lines

    @property
    def setbacks(self) -> list[r.Judged]:
        """The failures that the worker's next round is to mend."""
        return list(self.failed.values())

    @property
    def built_on(self) -> tuple[list[Mark], list[r.Judged]]:
        """The earlier checkpoints and results that another clone needs, to go on from here."""
        results = [ended for ended in self.done.values() if ended.output]
        results += [standing.ended for standing in self.standing.values()]
        return self.marks, [*results, *(ended for ended in self.failed.values() if ended.files is not None)]

    @property
    def waiting(self) -> str:
        return f"its {self.kind} must be approved first" if self.proposal else "it has no plan yet"

    def forbids(self, paths: list[str]) -> list[str]:
        """Those of `paths` that the task's whole change may not touch."""
        writers = [step for step in self.graph.values() if step.mode == "writes"]
        return [path for path in paths if writers and not any(step.may_write(path) for step in writers)]

    def summary(self) -> dict[str, object]:
        return {"kind": self.kind, "approved": self.approved, "done": len(self.done), "total": len(self.graph)}

    def missing(self, mark: Mark) -> str | None:
        """Return what remains before the checkpoint `mark` can be given a verdict."""
        if not self.approved:
            return self.waiting
        left = [name for name in self.graph if name not in self.done]
        if not left and (not self.gated or [mark] == self.marks[-1:]):
            return None
        if self.kind == "plan" and self.writer:
            return f"{self.label(self.writer)} is not approved"
        return f"these stages have not finished: {listing(left)}" if left else "it changed after its gates were passed"


def _mender(steps: Iterable[Step]) -> Step | None:
    """The one of these that work goes back to: the last agent that may write code, or else the last writer."""
    writers = [step for step in steps if step.mode == "writes"]
    agents = [step for step in writers if not step.commands]
    return next(reversed([step for step in agents if DOCS not in step.allowed] or agents or writers), None)
