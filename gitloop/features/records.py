"""The facts that a feature's ledger holds. docs/format.md says who signs each one."""

import hashlib
from typing import Any, Literal

from pydantic import Field

from gitloop.base.text import counted, one_line
from gitloop.core.policy import Role
from gitloop.core.records.task import Event, File, Via, Worker
from gitloop.core.stored import Oid, Prose, Stored

Need = Literal["must", "should", "could", "wont"]
Priority = Literal["P0", "P1", "P2", "P3"]
FailureClass = Literal[
    "ProductBug", "TestBug", "FlakyTest", "DependencyFailure", "EnvFailure",
    "SpecUnclear", "ContractMismatch", "RiskyChange", "NeedsHuman", "Unknown",
]  # fmt: skip
Remedy = Literal["retry", "draft", "card"]


class Criterion(Stored):
    id: str
    title: Prose
    priority: Need
    # Given, when and then.
    scenario: Prose = ""


class FinalCommand(Stored):
    id: str
    line: str
    required: bool = True
    seconds: float | None = None


class Node(Stored):
    """One task of the graph, as a person approved it."""

    id: str
    title: Prose
    description: Prose = ""
    priority: Priority = "P2"
    depends_on: tuple[str, ...] = ()
    criteria: tuple[str, ...] = ()
    allowed: tuple[str, ...] = ()
    forbidden: tuple[str, ...] = ()
    commands: tuple[FinalCommand, ...] = ()
    # Which of the packet's documents its worker is given.
    sources: tuple[str, ...] = ()

    @property
    def checks(self) -> list[FinalCommand]:
        return [command for command in self.commands if command.required]


class Packet(Stored):
    title: Prose
    criteria: tuple[Criterion, ...]
    nodes: tuple[Node, ...]
    most_at_once: int | None = None
    # The fields that we have no use for, as JSON.
    kept: Prose = ""
    # The text of each source document, by its path in the packet.
    documents: dict[str, Prose] = Field(default_factory=dict)

    @property
    def digest(self) -> str:
        # Approvals that were signed without these two fields must still match their packets.
        unused: Any = None if self.documents else {"documents": True, "nodes": {"__all__": {"sources"}}}
        return hashlib.sha256(self.model_dump_json(exclude=unused).encode()).hexdigest()


class Opened(Event, kind="feature-opened", role="supervisor"):
    opens = True

    name: str
    target: str
    folder: str

    def headline(self) -> str:
        return f"Opened feature {self.name}"


class PacketApproved(Event, kind="feature-approved", role="auditor"):
    packet: Packet
    # Of the packet as it was read. The one above has had any secret taken out.
    digest: str
    folder: str
    # The name of the task that does each node, in their order.
    tasks: tuple[str, ...]
    via: Via
    # Lines that the command policy denies, and that may run all the same.
    unlocked: tuple[str, ...] = ()

    @property
    def roles(self) -> tuple[Role, ...]:
        return ("owner" if self.unlocked else "auditor",)

    def headline(self) -> str:
        return f"Approved packet {self.digest[:12]}: {counted(len(self.tasks), 'task')}"


class Staffed(Event, kind="feature-staffed", role="supervisor"):
    worker: Worker

    def headline(self) -> str:
        return "Worker chosen"


class Failed(Event, kind="feature-failed", role="verifier"):
    # Empty for the feature's head.
    node: str
    task: str
    # The task's newest record. Whatever is done to the task afterwards makes this failure history.
    at: Oid
    failure: FailureClass
    facts: tuple[Prose, ...]
    remedy: Remedy
    draft: Node | None = None

    def headline(self) -> str:
        return f"{self.task} failed: {self.failure}"


class FollowedUp(Event, kind="feature-followed-up", role="auditor"):
    # The record whose draft is approved.
    failed: Oid
    task: str
    via: Via

    def headline(self) -> str:
        return f"Approved follow-up {self.failed[:7]} as {self.task}"


class Retried(Event, kind="feature-retried", role="supervisor"):
    task: str
    # A cancelled task cannot go on, so this one does its node.
    successor: str | None = None

    def headline(self) -> str:
        return f"Retried {self.task}"


class Submitted(Event, kind="feature-submitted", role="supervisor"):
    """The branch's tip goes to final verification, as the checkpoint of `task`."""

    task: str
    tip: Oid
    # What each check that is not required did on that tip, by its line.
    optional: tuple[tuple[str, str], ...] = ()

    def headline(self) -> str:
        return f"Submitted {self.tip[:7]} as task {self.task}"


class Waived(Event, kind="feature-waived", role="owner"):
    criterion: Criterion
    reason: Prose

    def headline(self) -> str:
        return f"Waived {self.criterion.id}: {one_line(self.reason)}"


class Delivered(Event, kind="feature-delivered", role="supervisor"):
    commit: Oid
    files: tuple[File, ...]

    def headline(self) -> str:
        return f"Delivered {self.commit[:7]}"


class Closed(Event, kind="feature-closed", role="owner"):
    commit: Oid
    landed_as: Oid | None = None

    def headline(self) -> str:
        return f"Closed at {self.commit[:7]}"
