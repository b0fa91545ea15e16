"""A task, as its records leave it. fold.py builds one."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

from gitloop.core.policy import Key, Limits
from gitloop.core.records import task as r
from gitloop.core.records.envelope import Entry
from gitloop.core.records.report import Usage

if TYPE_CHECKING:
    from gitloop.core.steps import Steps

State = Literal[
    "open", "awaiting-approval", "running", "stalled", "stopped", "failed", "verify-failed", "budget-exceeded",
    "blocked", "needs-review", "verified", "rework", "accepted", "conflict", "landed", "cancelled", "broken",
]  # fmt: skip

FINISHED: tuple[State, ...] = ("landed", "cancelled")
UNFINISHED: tuple[State, ...] = tuple(state for state in get_args(State) if state not in (*FINISHED, "broken"))
PASSED: tuple[State, ...] = ("verified", "accepted", "landed")


class Acceptance(NamedTuple):
    oid: str
    signer: Key
    decided: r.Decided
    # Whoever decided had a hand in the change.
    by_author: bool

    @property
    def who(self) -> str:
        if self.decided.account:
            return f"{self.decided.account} (approved on the forge, witnessed by {self.signer.name})"
        return f"agent {self.decided.agent}" if self.decided.agent else self.signer.name


class Transition(NamedTuple):
    entry: Entry
    before: State | None
    after: State


@dataclass
class Streaks:
    """Bad rounds in a row. A halt or a person's word starts them afresh."""

    errors: int = 0
    failures: int = 0
    idle: int = 0


@dataclass
class Task:
    id: str
    name: str
    started: r.Started
    starter: Key
    worker: r.Worker
    limits: Limits
    base: str
    # The newest checkpoint; the base, until there is one.
    commit: str
    clone: str
    state: State = "open"
    reason: str = ""
    rounds: int = 0
    # Rounds that count against the limit.
    spent: int = 0
    seconds: float = 0
    usage: Usage = field(default_factory=Usage)
    streaks: Streaks = field(default_factory=Streaks)
    agent: str | None = None
    conversation: str | None = None
    conversation_usage: Usage | None = None
    last_round: r.RoundEnded | None = None
    # The last round's claim of "done", until the checks have judged it.
    reported_done: bool = False
    conflicts: tuple[str, ...] = ()
    # What the job printed whose failure is the reason for its state.
    output: r.File | None = None
    # The checkpoint that was last sent back, until a person or a pass clears it.
    rejected: str | None = None
    # Everyone who had a hand in the change. See review.py.
    authors: set[str] = field(default_factory=set)
    # The people who can move it on. None: anyone can.
    concerned: set[str] | None = None
    # Undelivered feedback, by record id.
    feedback: dict[str, str] = field(default_factory=dict)
    checked: r.Checked | None = None
    # The id of that record, and who signed it.
    checked_in: str | None = None
    verifier: Key | None = None
    advice: r.Advised | None = None
    acceptances: list[Acceptance] = field(default_factory=list)
    landings: list[r.Landing] = field(default_factory=list)
    # Commits that format 1 landings name, which need no other proof.
    landed_under_old_rules: frozenset[str] = frozenset()
    # Landed commits that content cannot prove, each with the keys that signed for it.
    signed_merges: dict[str, set[str]] = field(default_factory=dict)
    rewritten: tuple[str, ...] = ()
    pull_request: str | None = None
    claim: r.Claimed | None = None
    purged: set[str] = field(default_factory=set)
    purged_checkpoints: set[str] = field(default_factory=set)
    landed_under: str | None = None
    rechecks: list[r.Rechecked] = field(default_factory=list)
    # Every run of its checks that a key with the role `ci` signed. A pass on a tree stays a fact, so none is voided.
    ci_runs: list[r.CheckRun] = field(default_factory=list)
    history: list[Transition] = field(default_factory=list)
    # The plan or the stages that it follows, if any.
    steps: "Steps | None" = None

    @property
    def branch(self) -> str:
        return f"loop/{self.name}"

    @property
    def staffed(self) -> bool:
        """An agent or a command was asked to work on it."""
        asked = self.agent or self.worker.agent or self.worker.command
        return bool(asked or (self.steps and self.steps.kind == "stages"))

    @property
    def by_hand(self) -> bool:
        """A person has worked on it, and nothing else was ever asked to."""
        judged = (step.entry.event.kind in ("checked", "plan-step-checked") for step in self.history)
        return not self.staffed and (self.started.by_hand or any(judged))

    @property
    def said(self) -> list[str]:
        """What people told the worker in earlier rounds, oldest first. It still holds."""
        said = []
        for entry, _, _ in self.history:
            match entry.event:
                case r.Feedback(text=text) | r.Decided(decision="REWORK", reason=text) if (
                    entry.oid not in self.feedback
                ):
                    said.append(text)
        return said

    @property
    def accepted_by(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.who for each in self.acceptances))

    @property
    def accepted_message(self) -> str:
        """The commit message that its latest acceptance with one signed."""
        return next((each.decided.message for each in reversed(self.acceptances) if each.decided.message), "")

    @property
    def waived(self) -> set[str]:
        return {name for acceptance in self.acceptances for name in acceptance.decided.waives}

    @property
    def override(self) -> str | None:
        given = [
            f"{', '.join(each.decided.waives)} waived by {each.signer.name}: {each.decided.reason}"
            for each in self.acceptances
            if each.decided.waives
        ]
        return "; ".join(dict.fromkeys(given)) or None

    @property
    def verdicts(self) -> list[r.Checked]:
        """Every verdict that it ever had, oldest first."""
        return [step.entry.event for step in self.history if isinstance(step.entry.event, r.Checked)]

    @property
    def check_runs(self) -> list[r.CheckRun]:
        """The runs of its checks that still stand: on the checkpoint, as merged, and on later tips."""
        first = [self.checked.trial] if self.checked and self.checked.trial else []
        return [*first, *(each.trial for each in self.landings), *(each.trial for each in self.rechecks)]

    @property
    def manifest(self) -> list[r.File]:
        """Every evidence file that the records name, less those that were purged or given up as lost."""
        events = [step.entry.event for step in self.history]
        lost = {path for event in events if isinstance(event, r.Repaired) for path in event.lost} | self.purged
        return list({file.path: file for event in events for file in event.evidence if file.path not in lost}.values())

    def turn(self, state: State, reason: str = "") -> None:
        """Anything but progress towards a landing voids the acceptance."""
        self.state, self.reason = state, reason
        self.acceptances, self.landings, self.rechecks = [], [], []
        self.rewritten, self.landed_under = (), None
        self.landed_under_old_rules, self.signed_merges = frozenset(), {}

    def begin_next_part(self) -> None:
        """Go on to the next of its steps or, after the last, to its own verification."""
        assert self.steps
        self.streaks, self.checked, self.rejected = Streaks(), None, None
        self.reported_done = self.steps.missing((self.base, self.commit)) is None
        self.turn("open")

    def deliver(self, feedback: Iterable[str]) -> None:
        for oid in feedback:
            self.feedback.pop(oid, None)

    def stand_on(self, event: r.OnCommit) -> None:
        if (self.base, self.commit) != (event.base, event.commit):
            self.base, self.commit, self.checked, self.advice = event.base, event.commit, None, None
