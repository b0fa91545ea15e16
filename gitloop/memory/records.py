"""The records of refs/loop/memory. docs/format.md describes each one."""

from typing import Literal

from gitloop.base.text import one_line
from gitloop.core.records.report import Proposal
from gitloop.core.records.task import Event, Via
from gitloop.core.stored import Oid, Prose

Page = Literal["brief", "context"]


class Begun(Event, kind="memory-begun"):
    opens = True

    def headline(self) -> str:
        return "Memory begun"


class Written(Event, kind="memory-written", role="supervisor"):
    page: Page
    text: Prose
    # The versions that its writer had. One that another clone wrote meanwhile stands beside this one.
    replaces: tuple[Oid, ...] = ()

    def headline(self) -> str:
        return f"Wrote the {self.page}: {one_line(self.text)}"


class Suggested(Event, kind="memory-proposed"):
    proposal: Proposal

    def headline(self) -> str:
        return f"Proposed {self.proposal.kind} {self.proposal.id}: {one_line(self.proposal.text)}"


class Ruled(Event, kind="memory-ruled", role="owner"):
    proposal: Proposal
    approved: bool
    # Who proposed it: a task, or a key's name.
    source: str
    reason: Prose = ""
    via: Via
    replaces: tuple[Oid, ...] = ()

    def headline(self) -> str:
        verb = "Approved" if self.approved else "Dropped"
        return f"{verb} {self.proposal.kind} {self.proposal.id}: {one_line(self.proposal.text)}"
