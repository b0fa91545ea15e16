"""What is known of particular lines: whether a test holds them, a flag, or an agent auditor's finding."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from gitloop.base.errors import BadInput
from gitloop.base.text import listing
from gitloop.core.records.task import Advised, Piece
from gitloop.core.task import Task
from gitloop.review import audit_file
from gitloop.review.flags import BINARY


class Mark(NamedTuple):
    path: str
    # In the checkpoint. A mark on the whole file has line 0.
    line: int
    last_line: int
    tone: str
    label: str
    text: str = ""

    @property
    def needs_reading(self) -> bool:
        return self.tone in ("bad", "warn")


def of_task(task: Task, flags: Iterable[Mapping[str, Any]]) -> dict[str, list[Mark]]:
    """Return the checkpoint's marks by path. The files, and each one's marks, come most important first."""
    pieces = map(_of_piece, task.checked.pieces if task.checked else ())
    findings = _findings(task.advice) if task.advice else ()
    # A binary file says so in its heading, and has no lines to read first.
    flagged = (
        Mark(flag["path"], flag["line"] or 0, flag["line"] or 0, "warn", "Flag", flag["text"])
        for flag in flags
        if flag["text"] != BINARY
    )
    by_path = defaultdict(list)
    for mark in sorted([*findings, *flagged, *pieces], key=lambda mark: not mark.needs_reading):
        by_path[mark.path].append(mark)
    return dict(by_path)


def _of_piece(piece: Piece) -> Mark:
    undone = "with this function emptied" if piece.emptied else "with this undone"
    # One name for all the cases of a test that has parameters.
    tests = dict.fromkeys(re.sub(r"(?s)(?<=\w)\[.*\]$", "", test) for test in piece.tests)
    tone, label, text = {
        "held": ("good", "Held by a test", f"failing {undone}: {listing(tests) or 'a check'}"),
        "unnoticed": ("warn", "No test notices", f"the tests still pass {undone}"),
        "needed": ("idle", "Needed to load", "the tests cannot load or build without it, which shows no more"),
        "untried": ("idle", "Not tried", "it is not known whether a test holds it"),
    }[piece.outcome]
    return Mark(piece.path, piece.line, piece.last_line, tone, label, text)


def _findings(advice: Advised) -> Iterator[Mark]:
    try:
        findings = audit_file.parse(f"Decision: REWORK\n\n{advice.reason}").findings
    except BadInput:
        return  # All that it said still stands above the change.
    for finding in findings:
        text = "\n".join(filter(None, (finding.title, finding.required_fix)))
        for place in finding.files:
            path, _, lines = place.removeprefix("./").partition(":")
            numbers = [int(number) for number in re.findall(r"\d{1,9}", lines)[:2]] or [0]
            last = max(numbers) if "-" in lines else numbers[0]
            yield Mark(path, numbers[0], last, "bad", f"{advice.agent} finds", text)
