"""Writing the project's memory, and ruling on what is proposed for it."""

import os
from collections.abc import Sequence
from typing import Literal

from gitloop.base.consent import origin
from gitloop.base.errors import BadInput, Refused
from gitloop.base.text import one_line, required
from gitloop.core.records.report import Proposal
from gitloop.ledger import index
from gitloop.ledger.project import Project
from gitloop.ledger.validation import patterns
from gitloop.memory.fold import LESSON_LIMIT, RULES_LIMIT, Memory, bullet
from gitloop.memory.handoff import pending
from gitloop.memory.ledger import MemoryLedger
from gitloop.memory.records import Page, Ruled, Suggested, Written

_PROPOSALS = "git loop memory proposals"


def write(project: Project, page: Page, text: str | None) -> None:
    """Replace the text of a page. None clears it."""
    if os.environ.get("GIT_LOOP_TASK"):
        raise Refused("a worker or a check may not write the memory", "propose a lesson in your report")
    text = "" if text is None else required(text, page, f"to empty it: git loop memory set {page} --clear")
    MemoryLedger(project).append(lambda memory: Written(page=page, text=text, replaces=tuple(memory.versions[page])))


def draft(project: Project, kind: Literal["lesson", "rule"], text: str, scope: Sequence[str]) -> Proposal:
    text = project.redactor.text(required(text, kind, 'git loop memory add "What later workers should know"'))
    return _sound(Proposal(kind=kind, text=text, scope=patterns(scope)))


def _sound(proposal: Proposal) -> Proposal:
    patterns(proposal.scope)
    if not proposal.text.strip() or len(bullet(proposal)) > LESSON_LIMIT:
        message = f"a {proposal.kind}, with its scope, is 1 to {LESSON_LIMIT:,} characters long"
        raise BadInput(message, "say it in other words: git loop memory add TEXT")
    return proposal


def propose(project: Project, proposal: Proposal) -> None:
    def suggestion(memory: Memory) -> Suggested:
        if proposal in memory.rulings:
            raise Refused(f"an owner has already ruled on {proposal.id}", "git loop memory show decisions")
        return Suggested(proposal=proposal)

    MemoryLedger(project).append(suggestion)


def add(project: Project, proposal: Proposal) -> None:
    """Approve an owner's own lesson or rule, which needs no proposal."""
    _rule(project, proposal, project.signer("owner")[1].name, approved=True)


def approve(project: Project, wanted: str) -> Proposal:
    proposal, source = _find(project, wanted)
    _rule(project, _sound(proposal), source, approved=True)
    return proposal


def drop(project: Project, wanted: str, reason: str = "") -> Proposal:
    """Turn down a proposal, or retire a lesson or rule."""
    proposal, source = _find(project, wanted)
    _rule(project, proposal, source, approved=False, reason=reason and required(reason, "reason", _PROPOSALS))
    return proposal


def _find(project: Project, wanted: str) -> tuple[Proposal, str]:
    """Return the proposal, lesson or rule with this id, and who proposed it."""
    memory = MemoryLedger(project).load()
    waiting = pending(project, index.summaries(project), memory)
    ruled = {proposal: next(iter(rulings.values())).source for proposal, rulings in memory.rulings.items()}
    # Only the whole id will do: a worker could match a short one with words that the owner has not read.
    found = [(proposal, source) for proposal, source in (waiting | ruled).items() if proposal.id == wanted.lower()]
    if not found:
        raise BadInput(f"no proposal, lesson or rule has the id {one_line(wanted)}", _PROPOSALS)
    if len(found) > 1:
        raise Refused(f"{len(found)} proposals have the id {wanted}", "add the one you mean: git loop memory add TEXT")
    return found[0]


def _rule(project: Project, proposal: Proposal, source: str, *, approved: bool, reason: str = "") -> None:
    def ruling(memory: Memory) -> Ruled:
        rules = {*memory.approved("rule"), proposal}
        if approved and proposal.kind == "rule" and sum(len(bullet(rule)) + 1 for rule in rules) > RULES_LIMIT:
            message = f"every worker is told every rule, and together they may be {RULES_LIMIT:,} characters long"
            raise Refused(message, "drop one of these first: git loop memory show rules")
        replaces = tuple(memory.rulings.get(proposal, ()))
        return Ruled(
            proposal=proposal, approved=approved, source=source, reason=reason, via=origin(), replaces=replaces
        )

    MemoryLedger(project).append(ruling)
