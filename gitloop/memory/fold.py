"""The project's memory: a pure fold over its ledger.

A record names those that it replaces, so no order is needed. What two clones wrote at once both stands: a page has
two versions until someone writes it again, and a lesson that one owner dropped while another approved it is dropped.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from gitloop.core.records.envelope import Entry
from gitloop.core.records.report import Proposal
from gitloop.memory.records import Page, Ruled, Suggested, Written

# In characters: the most that a worker's prompt holds of each.
SIZES = {"brief": 3000, "context": 2000, "lessons": 3000}
LESSON_LIMIT = 1000
# Rules are never cut from a prompt, so the limit applies when one is approved.
RULES_LIMIT = 5000


@dataclass
class Memory:
    # Those that no other replaces, by record id.
    versions: dict[Page, dict[str, Written]] = field(default_factory=lambda: defaultdict(dict))
    rulings: dict[Proposal, dict[str, Ruled]] = field(default_factory=dict)
    # With the name of the key that proposed each.
    suggested: dict[Proposal, str] = field(default_factory=dict)
    # What is wrong with the ledger. Only its good records are folded.
    fault: str | None = None

    def page(self, name: Page) -> str:
        texts = dict.fromkeys(version.text for version in self.versions[name].values() if version.text)
        return "\n\n(Another clone wrote this at the same time:)\n\n".join(texts)

    def approved(self, kind: str | None = None) -> list[Proposal]:
        """Return the approved lessons and rules, or those of one kind, oldest first."""
        return [
            proposal
            for proposal, rulings in self.rulings.items()
            if kind in (None, proposal.kind) and all(ruling.approved for ruling in rulings.values())
        ]


def fold(entries: Iterable[Entry]) -> Memory:
    """Build the memory from its records, which come parents first."""
    memory = Memory()
    for entry in entries:
        match event := entry.event:
            case Written():
                versions = memory.versions[event.page]
                kept = {oid: version for oid, version in versions.items() if oid not in event.replaces}
                memory.versions[event.page] = kept | {entry.oid: event}
            case Ruled():
                earlier = memory.rulings.pop(event.proposal, {})
                in_force = {oid: ruling for oid, ruling in earlier.items() if oid not in event.replaces}
                memory.rulings[event.proposal] = in_force | {entry.oid: event}
            case Suggested():
                memory.suggested.setdefault(event.proposal, entry.signer.name)
    return memory


def bullet(proposal: Proposal) -> str:
    about = f" (for {', '.join(proposal.scope)})" if proposal.scope else ""
    return "- " + f"{proposal.text}{about}".replace("\n", "\n  ")
