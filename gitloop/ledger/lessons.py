"""What a task's records add to the project's memory: decisions, failures and proposals."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from gitloop.core.records import task as r
from gitloop.core.records.report import Proposal
from gitloop.core.task import Task

_PATH = re.compile(r"[\w@+./-]*\w[./]\w[\w@+./-]*")


class Note(NamedTuple):
    """A line of the decision log or the failure ledger."""

    time: str
    task: str
    what: str
    by: str
    why: str


def decisions(task: Task) -> Iterator[Note]:
    for entry, _, _ in task.history:
        match event := entry.event:
            case r.Decided():
                override = f", waiving {', '.join(event.waives)}" if event.waives else ""
                by = f"agent {event.agent}" if event.agent else entry.signer.name
                what = f"{event.decision} {event.commit[:7]}{override}"
                yield Note(entry.record.time, task.name, what, by, event.reason)
            case r.Cancelled():
                yield Note(entry.record.time, task.name, "cancelled", entry.signer.name, event.reason)


def failures(task: Task) -> Iterator[Note]:
    for entry, _, _ in task.history:
        match event := entry.event:
            case r.Checked(verdict="verify-failed"):
                what, why = f"{event.commit[:7]} failed verification", event.reason
            case r.Halted() if event.state != "stopped":
                what, why = f"halted as {event.state}", event.reason
            case r.Moved() if event.reason:
                what, why = "sent back from landing", event.reason
            case r.Decided() if event.decision != "ACCEPTED":
                what, why = f"{event.decision} {event.commit[:7]}", event.reason
            case _:
                continue
        yield Note(entry.record.time, task.name, what, entry.signer.name, why)


def proposals(task: Task) -> list[Proposal]:
    events = (step.entry.event for step in task.history)
    reports = (event.report for event in events if isinstance(event, r.RoundEnded) and event.report)
    return list(dict.fromkeys(proposal for report in reports for proposal in report.proposals))


class Objection(NamedTuple):
    """An auditor's REWORK or BLOCKED, by what it is about."""

    record: str
    base: str
    commit: str
    # Words of its reason that look like paths.
    named: list[str]


def objections(task: Task) -> Iterator[Objection]:
    base = task.started.base
    for entry, _, _ in task.history:
        event = entry.event
        if isinstance(event, r.OnCommit):
            base = event.base
        elif isinstance(event, r.Decided) and event.decision != "ACCEPTED":
            yield Objection(entry.oid, base, event.commit, paths_in(event.reason)[:30])


def paths_in(text: str) -> list[str]:
    words = (word for word in re.split(r"[^\w@+./-]+", text) if len(word) < 200 and _PATH.fullmatch(word))
    return list(dict.fromkeys(word.removeprefix("./").rstrip(".") for word in words))


def marks(task: Task) -> dict[str, Any]:
    """Return what the index needs to tell which tasks are worth loading. It is empty if the task went smoothly."""
    found = {
        "objections": [list(objection) for objection in objections(task)],
        "failed": any(failures(task)),
        "proposes": [proposal.id for proposal in proposals(task)],
    }
    return {key: value for key, value in found.items() if value}


def clipped(text: str, size: int) -> str:
    mark = "\n[cut here]"
    return text if len(text) <= size else text[: size - len(mark)] + mark
