"""The records of a task that goes through steps, set out as a plan or as a graph. docs/format.md describes each one."""

from typing import Literal

from gitloop.base.text import counted, listing, one_line
from gitloop.core.paths import matcher, outside
from gitloop.core.policy import Role
from gitloop.core.records.report import Usage
from gitloop.core.records.task import Decision, Event, Judged, OnCommit, Via
from gitloop.core.stored import Oid, Prose, Stored

# What the write policy `docs-only` allows.
DOCS = ("/docs/", "/doc/", "*.md", "*.rst", "*.adoc")


class Verification(Stored):
    """What a file's text was taken to mean. It is recorded, so that an approval signs what will run."""

    kind: Literal["named", "command", "prose"]
    text: str


class Gate(Stored):
    """What a step demands of an earlier step's output."""

    source: str
    # The verdicts that pass, word for word, and where the output has its verdict. With none, any will do.
    accept: tuple[str, ...] = ()
    place: Literal["first-line", "verdict-line", "json"] = "first-line"
    # The output must hold a repair order, which this step must be allowed to carry out.
    repairer: str | None = None


class Step(Stored):
    id: str
    needs: tuple[str, ...] = ()
    role: str = ""
    # One that writes works in the worktree; one that reads, where it cannot write; one that checks, in a clean room.
    mode: Literal["writes", "reads", "checks"]
    prompt: Prose = ""
    complexity: Literal["LOW", "MED", "HIGH"] | None = None
    # With neither agent nor commands, it is the task's own worker.
    agent: str | None = None
    commands: tuple[str, ...] = ()
    named_checks: tuple[str, ...] = ()
    timeout: float | None = None
    # Lists of patterns. A path must match each of them.
    allowed: tuple[tuple[str, ...], ...] = ()
    forbidden: tuple[str, ...] = ()
    max_files: int | None = None
    # What a writer's own result must pass.
    verification: tuple[Verification, ...] = ()
    # Its result waits for a person.
    approval: bool = False
    # Its output is a verdict on the work.
    verdict: bool = False
    gates: tuple[Gate, ...] = ()
    # Its output is this text, so nothing is run; and whether it then fails.
    static: Prose = ""
    fails: bool = False

    @property
    def line(self) -> str:
        """Its commands as one shell line that stops at the first failure. The newline ends any comment."""
        return " && ".join(f"( {each}\n)" for each in self.commands) if self.commands[1:] else "".join(self.commands)

    @property
    def check_lines(self) -> list[str]:
        """The shell lines that it runs as checks."""
        return [self.line] if self.mode == "checks" and self.commands else self.verified_by("command")

    def verified_by(self, kind: str) -> list[str]:
        return [verification.text for verification in self.verification if verification.kind == kind]

    def may_write(self, path: str) -> bool:
        return not matcher(self.forbidden)(path) and not any(outside(scope, [path]) for scope in self.allowed)


class Proposal(Event):
    """Sets out a task's steps. Its first evidence file is what was written, with any fields that we have no use for."""

    # The file's other fields, as text for agents and people.
    context: dict[str, Prose]
    unknown: tuple[Prose, ...] = ()

    @property
    def graph(self) -> tuple[Step, ...]:
        """Its steps, each after all that it needs."""
        raise NotImplementedError

    @property
    def commands(self) -> list[str]:
        """Every shell line of its own that the tool would run."""
        lines = (line for step in self.graph for line in (*step.commands, *step.verified_by("command")))
        return list(dict.fromkeys(lines))


class StagesSet(Proposal, kind="stage-graph", role="supervisor"):
    stages: tuple[Step, ...]
    # The command policy did not plainly allow one of its commands.
    needs_approval: bool

    @property
    def graph(self) -> tuple[Step, ...]:
        return self.stages

    def headline(self) -> str:
        return f"Graph set: {counted(len(self.stages), 'stage')}"


class PlanStep(Stored):
    id: str
    action: Prose
    verification: tuple[Verification, ...] = ()
    rollback: Prose = ""
    risk: Prose = ""
    expected: Prose = ""


class PlanProposed(Proposal, kind="plan-proposed", role="supervisor"):
    steps: tuple[PlanStep, ...]
    # Run with the last step.
    targets: tuple[Verification, ...] = ()
    max_files: int
    max_retries: int
    usage: Usage | None = None
    delivered: tuple[Oid, ...] = ()

    @property
    def graph(self) -> tuple[Step, ...]:
        """A line of writers, each of which waits for approval."""
        return tuple(
            Step(
                id=str(number),
                needs=(str(number - 1),) if number > 1 else (),
                mode="writes",
                prompt=f"{step.action}\n\nExpected result: {step.expected}" if step.expected else step.action,
                max_files=self.max_files,
                verification=tuple(dict.fromkeys(step.verification + self.targets))
                if number == len(self.steps)
                else step.verification,
                approval=True,
            )
            for number, step in enumerate(self.steps, 1)
        )

    def headline(self) -> str:
        return f"Plan proposed: {counted(len(self.steps), 'step')}"


class Approved(Event, kind="plan-approved", role="auditor"):
    """A person's yes to a plan or a graph or, with `step`, to that step's result."""

    proposal: Oid
    # Counted from 1.
    step: int | None = None
    commit: Oid
    # In a graph, the record of that result: a reader can give several at one commit.
    result: Oid | None = None
    # Their answer to the step's question, or why they overrule its objection.
    reason: Prose = ""
    # Denied commands that may run all the same. Policy denies them, so only an owner can unlock one.
    unlocks: tuple[str, ...] = ()
    via: Via

    @property
    def roles(self) -> tuple[Role, ...]:
        return ("owner" if self.unlocks else "auditor",)

    def headline(self) -> str:
        if self.step:
            return f"Approved step {self.step} at {self.commit[:7]}" + (self.reason and f": {one_line(self.reason)}")
        unlocks = f", unlocking {one_line(listing(self.unlocks))}" if self.unlocks else ""
        return f"Approved the plan in record {self.proposal[:7]}{unlocks}"


class StepEnded(Judged):
    """One step's result."""

    proposal: Oid
    # The evidence file that later steps are handed.
    output: str = ""
    # What it changed, if it writes.
    files: tuple[str, ...] | None = None
    # What was asked for and was not run, each with the reason.
    not_run: tuple[Prose, ...] = ()
    # Of a step that gives one. Unless it is ACCEPTED, its one problem is the objection.
    verdict: Decision | None = None
    usage: Usage | None = None
    delivered: tuple[Oid, ...] = ()

    @property
    def objects(self) -> bool:
        return self.verdict in ("REWORK", "BLOCKED")

    @property
    def can_be_approved(self) -> bool:
        """It is a pass or an objection. A failed check is neither."""
        return self.objects or not self.faults

    @property
    def outcome(self) -> str:
        if self.faults:
            return "; ".join(self.faults)
        if self.files is None:
            return self.verdict or ("done" if self.trial or not self.not_run else "NOTHING WAS RUN")
        changed = f"it changed {listing(self.files) or 'no file'}"
        if not self.trial:
            return f"{changed}, and NOTHING WAS RUN to check it"
        rest = ", but part of its verification was NOT RUN" if self.not_run else ""
        return f"{changed}, and passed {listing(one_line(each.command) for each in self.trial.results)}{rest}"


class StepChecked(StepEnded, kind="plan-step-checked", role="verifier"):
    step: int

    def headline(self) -> str:
        return f"Step {self.step} at {self.commit[:7]}: {self.outcome}"


class StageEnded(StepEnded, kind="stage-ended", role="verifier"):
    stage: str

    def headline(self) -> str:
        return f"Stage {self.stage} at {self.commit[:7]}: {one_line(self.outcome, 500)}"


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
