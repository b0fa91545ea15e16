"""The facts that a ledger holds. docs/format.md describes each one."""

import hashlib
from collections.abc import Iterable
from typing import Any, ClassVar, Literal, get_args

from gitloop.base.text import one_line
from gitloop.core.policy import Limits, Role
from gitloop.core.records.report import Report, Usage
from gitloop.core.stored import Oid, Prose, Stored

Decision = Literal["ACCEPTED", "REWORK", "BLOCKED"]
Verdict = Literal["verified", "needs-review", "verify-failed"]
Halt = Literal["stopped", "failed", "verify-failed", "budget-exceeded", "blocked"]
Via = Literal["terminal", "script", "agent"]

# The evidence file that holds what a failing job printed. A record can never be purged, so it holds none of that.
JOB_OUTPUT = "job-output.txt"


class File(Stored):
    """One line of a manifest: a file under refs/loop/evidence/NAME."""

    path: str
    sha256: str
    size: int


class Result(Stored):
    name: str
    command: str
    # "passed", or how it failed: "exit 2", "timed out", "no test ran".
    outcome: str
    seconds: float
    log: str
    flaky: bool = False
    reused: bool = False
    # As its runner reported them. None if it exited with a failure, or reported no test.
    tests_passed: int | None = None
    tests_skipped: int | None = None
    # It counts as passed although these tests failed: an owner tolerates them, and they fail on the base too.
    tolerated: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"


class CheckRun(Stored):
    """The checks, run on one tree."""

    tree: Oid
    # The setup line that they ran after. Format 1 has `suite` in its place, a hash of that line and all the checks.
    setup: str | None = None
    suite: str | None = None
    results: tuple[Result, ...]
    enforced: str = ""

    @property
    def failed(self) -> list[Result]:
        return [result for result in self.results if not result.passed]


class Piece(Stored):
    """One changed piece of source, and what the new tests did with it undone. tested.py gives the rules."""

    path: str
    # Its first and last line in the checkpoint. For lines that were removed, both are the line that follows.
    line: int
    last_line: int
    # "needed": the tests do not load or build without it, which says nothing of what they check.
    outcome: Literal["held", "unnoticed", "needed", "untried"]
    # It is a new function, so its body was emptied.
    emptied: bool = False
    # A few of the tests that hold it.
    tests: tuple[Prose, ...] = ()


class Worker(Stored):
    """Who works on a task. With neither agent nor command, it is the default agent, or a person."""

    agent: str | None = None
    command: str | None = None
    model: str | None = None
    complexity: Literal["LOW", "MED", "HIGH"] | None = None
    network: bool = False


class SkillUse(Stored):
    """A skill that a task must follow, as it was when the task began."""

    name: str
    source: str
    sha256: str
    requires: tuple[str, ...] = ()


EVENTS: dict[str, type["Event"]] = {}


class Event(Stored):
    """A subclass names its kind, and the role that may sign it; with no role, any key in the policy may."""

    kind: ClassVar[str]
    # True for the kind that begins a ledger.
    opens: ClassVar[bool] = False
    signed_by: ClassVar[tuple[Role, ...]]

    evidence: tuple[File, ...] = ()

    def __init_subclass__(cls, kind: str = "", role: Role | None = None, **rest: Any) -> None:
        super().__init_subclass__(**rest)
        cls.kind, cls.signed_by = kind, (role,) if role else get_args(Role)
        if kind:
            EVENTS[kind] = cls

    @property
    def roles(self) -> tuple[Role, ...]:
        """The signer needs one of these."""
        return self.signed_by

    @property
    def keeps(self) -> tuple[str, ...]:
        """Commits that must stay reachable for as long as this record does."""
        return ()

    @property
    def job_output(self) -> File | None:
        return next((file for file in self.evidence if file.path.partition("/")[2] == JOB_OUTPUT), None)

    def headline(self) -> str:
        return self.kind.capitalize()


class Started(Event, kind="started", role="supervisor"):
    opens = True

    name: str
    goal: Prose
    brief: Prose = ""
    target: str
    base: Oid
    scope: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    # Seconds for each check line that has a limit of its own.
    timeouts: tuple[tuple[str, float], ...] = ()
    require: tuple[str, ...] = ()
    skills: tuple[SkillUse, ...] = ()
    # Each as NAME@ID, since a name can change.
    after: tuple[str, ...] = ()
    worker: Worker
    limits: Limits
    # A person's commits are on their way to it, so it is not for a worker to begin.
    by_hand: bool = False
    # The branch whose commits were adopted, which `verify` follows.
    follows: str | None = None
    clone: str
    # The personal key of whoever started it, for a policy that wants another auditor.
    starter: str | None = None
    # The agent whose shell it was started in.
    starter_agent: str | None = None
    # It follows a plan. Said here, so that it cannot run even if the plan's own record never came.
    stepwise: bool = False
    # It is one of several tries at one goal, which share this name.
    try_of: str | None = None

    @property
    def keeps(self) -> tuple[str, ...]:
        return (self.base,)

    def headline(self) -> str:
        return f"Started: {one_line(self.goal)}"


class Configured(Event, kind="configured", role="supervisor"):
    worker: Worker
    limits: Limits

    def headline(self) -> str:
        return "Worker or limits changed"


class Relinked(Event, kind="relinked", role="auditor"):
    """The skills that the task must follow from now on. It changes what judges the work, so a person signs it."""

    skills: tuple[SkillUse, ...]

    def headline(self) -> str:
        return f"Linked to skills: {one_line(', '.join(each.name for each in self.skills)) or 'none'}"


class Claimed(Event, kind="claimed", role="verifier"):
    """One clone's turn to work on the task. It takes over any earlier claim."""

    clone: str
    ticket: str = ""

    def headline(self) -> str:
        return f"Claimed by clone {self.clone}"


class RoundBegan(Event, kind="round-began", role="verifier"):
    round: int
    agent: str
    clone: str

    def headline(self) -> str:
        return f"Round {self.round} began: {self.agent}"


class OnCommit(Event):
    """An event that names the task's checkpoint, and the commit that its change is measured from."""

    base: Oid
    commit: Oid
    # Who wrote it, beside this record's signer: email addresses, persons of the policy, and public keys.
    authors: tuple[str, ...] = ()

    @property
    def keeps(self) -> tuple[str, ...]:
        return self.base, self.commit


class RoundEnded(OnCommit, kind="round-ended", role="verifier"):
    # What the worker claims, or the kind of failure that ended its turn.
    outcome: Literal[
        "done", "in_progress", "blocked", "login", "limit", "credit", "lost-conversation", "timeout", "stopped", "error"
    ]
    message: Prose = ""
    changed: bool
    report: Report | None = None
    usage: Usage
    seconds: float
    model: str | None = None
    conversation: str | None = None
    until: float | None = None
    delivered: tuple[Oid, ...] = ()
    enforced: str
    # A person sat at the agent's own client.
    paired: bool = False

    @property
    def spends_round(self) -> bool:
        return not self.paired and self.outcome not in ("login", "limit", "credit", "lost-conversation", "stopped")

    def headline(self) -> str:
        return f"Round ended at {self.commit[:7]}: {self.outcome}"


class Judged(OnCommit):
    """What was found of a checkpoint: as a whole task, or as one step or stage of it."""

    # Faults other than a failed check: out of scope, a sensitive file, missing evidence.
    problems: tuple[Prose, ...] = ()
    trial: CheckRun | None = None

    @property
    def failed(self) -> list[Result]:
        return self.trial.failed if self.trial else []

    @property
    def faults(self) -> list[str]:
        return [*self.problems, *(f"check {result.name} failed ({result.outcome})" for result in self.failed)]


class Checked(Judged, kind="checked", role="verifier"):
    verdict: Verdict
    # Ways in which the change moves what it is judged by.
    test_changes: tuple[Prose, ...] = ()
    new_tests_fail_on_base: bool | None = None
    pieces: tuple[Piece, ...] = ()
    # One of its problems is a piece that policy wants a test for. A worker is sent back for that only once.
    wants_tests: bool = False
    # The task's own checks that passed on the base too, and so show nothing about the change.
    passed_before: tuple[str, ...] = ()
    # Those of its problems that are a missing skill file or required file, which an owner may waive.
    missing_evidence: tuple[Prose, ...] = ()
    # From the base's CODEOWNERS: each group that owns a changed path. One of each must accept, if policy says so.
    owners: tuple[tuple[str, ...], ...] = ()
    # The same checks, with the guarded paths as the base has them.
    as_base: CheckRun | None = None
    # The commits from base to commit are a person's own, and land as they are.
    adopted: bool = False
    # Only some of them are. Those land as they are, and each checkpoint among them lands as a commit of its own.
    keeps_commits: bool = False
    # They are someone else's, and came from a remote. So the signer, who adopted them, is no author.
    fetched: bool = False
    # One of its problems is a file that had to be left out of the checkpoint.
    withheld: bool = False
    # The sandbox seems to be why its checks failed, so the worker is not sent back.
    obstructed: bool = False
    delivered: tuple[Oid, ...] = ()

    @property
    def manifest(self) -> str:
        return digest(self.evidence)

    @property
    def has_own_commits(self) -> bool:
        """Some or all of the commits are a person's own, so the work does not land as one."""
        return self.adopted or self.keeps_commits

    @property
    def reason(self) -> str:
        unchecked = "no check is configured" if self.verdict == "needs-review" else ""
        return "; ".join(self.faults or self.test_changes) or unchecked

    def headline(self) -> str:
        return f"Checked {self.commit[:7]}: {self.verdict}" + (f" ({one_line(self.reason)})" if self.reason else "")


class Moved(OnCommit, kind="moved", role="verifier"):
    """The work now stands on another base. With a reason, a landing sent it back."""

    reason: Prose = ""
    conflicts: tuple[str, ...] = ()
    # It is another task's work, which an auditor sent back.
    rejected: bool = False

    def headline(self) -> str:
        return f"Moved onto {self.base[:7]}" + (f": {one_line(self.reason)}" if self.reason else "")


class Restarted(OnCommit, kind="restarted", role="supervisor"):
    def headline(self) -> str:
        return f"Restarted from {self.base[:7]}"


class Feedback(Event, kind="feedback"):
    text: Prose
    # Names the comment or the CI run on a forge that it quotes, so that each is brought over once.
    source: str | None = None

    def headline(self) -> str:
        return f"Feedback: {one_line(self.text)}"


class Halted(Event, kind="halted", role="verifier"):
    state: Halt
    reason: Prose

    def headline(self) -> str:
        return f"Halted as {self.state}: {one_line(self.reason)}"


class Advised(Event, kind="advised", role="verifier"):
    """An auditing agent's opinion. Only its REWORK has an effect: it goes to the worker."""

    agent: str
    decision: Decision
    commit: Oid
    reason: Prose
    usage: Usage

    def headline(self) -> str:
        return f"{self.agent} advises {self.decision} on {self.commit[:7]}"


class Decided(Event, kind="decided", role="auditor"):
    decision: Decision
    commit: Oid
    manifest: str
    reason: Prose = ""
    via: Via
    # It came from an agent's shell, and the user confirmed it.
    confirmed: bool = False
    # The auditor's address in git, which tells whether they wrote one of the commits.
    email: str | None = None
    # An override: the failing checks that an owner waives for `reason`, and perhaps review.RULES or EVIDENCE.
    waives: tuple[str, ...] = ()
    allow_test_changes: bool = False
    # The auditing agent that decided. Policy must name it, and the machine key signs for it.
    agent: str | None = None
    # The account that approved this very commit on the forge. A CI key signs as its witness.
    account: str | None = None
    # The message of the commit that it is to land as.
    message: Prose = ""

    @property
    def roles(self) -> tuple[Role, ...]:
        if self.waives:
            return ("owner",)
        if self.account:
            return ("ci",)
        return ("supervisor" if self.agent else "auditor",)

    def headline(self) -> str:
        override = f" with an override of {', '.join(self.waives)}" if self.waives else ""
        return f"{self.decision} {self.commit[:7]}{override}" + (f": {one_line(self.reason)}" if self.reason else "")


class MergeAccepted(Event, kind="merge-accepted", role="auditor"):
    """An auditor's word for a landing that content cannot prove, such as one that a merge driver made."""

    commit: Oid
    commits: tuple[Oid, ...]

    def headline(self) -> str:
        return f"Accepted {self.commit[:7]} as merged"


class Landing(Event, kind="landing", role="supervisor"):
    """A landing and its checks, written before the branch moves."""

    target: str
    # The commits that it adds, and the checked tip that holds them. The gate proves each commit by its content.
    commits: tuple[Oid, ...]
    tip: Oid
    trial: CheckRun
    acceptances: tuple[Oid, ...]

    @property
    def keeps(self) -> tuple[str, ...]:
        return (self.tip,)

    def headline(self) -> str:
        return f"Landing on {self.target} as {self.tip[:7]}"


class Proposed(Event, kind="proposed", role="supervisor"):
    url: str
    # The checkpoint that it shows before acceptance, as a draft.
    draft: Oid | None = None

    def headline(self) -> str:
        return f"Proposed as {one_line(self.url)}"


class Landed(Event, kind="landed", role="supervisor"):
    tip: Oid
    # What a forge made of the change. These help to find the task; the gate proves them by content.
    rewritten: tuple[Oid, ...] = ()
    # Of the rewritten tip, which tells whether the checks ever ran on it.
    tree: Oid | None = None

    def headline(self) -> str:
        return f"Landed: the branch is at {self.tip[:7]}"


class Collected(Event, kind="collected", role="supervisor"):
    """A feature's branch now has the checkpoint's change, checked as merged. Nobody accepted it: it covers nothing."""

    commit: Oid
    tip: Oid
    trial: CheckRun

    @property
    def keeps(self) -> tuple[str, ...]:
        return (self.tip,)

    def headline(self) -> str:
        return f"Collected on its feature's branch as {self.tip[:7]}"


class Rechecked(Event, kind="rechecked", role="verifier"):
    """The checks passed on a later tip that holds this task's change, as after a pull."""

    tip: Oid
    trial: CheckRun

    @property
    def keeps(self) -> tuple[str, ...]:
        return (self.tip,)

    def headline(self) -> str:
        return f"Checked again in {self.tip[:7]}"


class Shipped(Event, kind="shipped", role="supervisor"):
    tip: Oid
    command: str
    status: int

    def headline(self) -> str:
        return f"Shipped {self.tip[:7]}" + (f", which failed with exit {self.status}" if self.status else "")


class Cancelled(Event, kind="cancelled", role="supervisor"):
    reason: Prose = ""


class Purged(Event, kind="purged", role="owner"):
    paths: tuple[str, ...]
    checkpoints: tuple[Oid, ...] = ()
    reason: Prose

    def headline(self) -> str:
        return f"Purged {one_line(', '.join([*(each[:7] for each in self.checkpoints), *self.paths]))}"


class Repaired(Event, kind="repaired"):
    # Tips of bad records. One may also be a parent, so that a remote that holds it can advance without force.
    set_aside: tuple[Oid, ...] = ()
    lost: tuple[str, ...] = ()


class Joined(Event, kind="joined"):
    """Joins the lines of a ledger that two clones wrote at once."""

    def headline(self) -> str:
        return "Joined with another clone's records"


class Renamed(Event, kind="renamed"):
    name: str

    def headline(self) -> str:
        return f"Renamed to {self.name}"


def digest(manifest: Iterable[File]) -> str:
    lines = sorted(f"{file.sha256} {file.size} {file.path}\n" for file in manifest)
    return hashlib.sha256("".join(lines).encode()).hexdigest()
