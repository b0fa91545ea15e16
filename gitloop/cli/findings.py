"""Showing what `doctor` and `readiness` found."""

from collections.abc import Sequence
from typing import Any

from gitloop.base.errors import Refused
from gitloop.base.text import counted
from gitloop.cli.base import Reply
from gitloop.cli.output import Line
from gitloop.upkeep.finding import Finding

_STYLES = {"ok": "green", "fixed": "green", "note": "yellow", "problem": "red"}


def reply(findings: Sequence[Finding], data: dict[str, Any], good: str, bad: str) -> Reply:
    """Reply with the findings. End in the line `good`, or in an error that begins with `bad` if any is a problem."""
    lines: list[Line] = []
    for area, status, what, hint, _ in findings:
        lines.append([(f"{status:<8}", _STYLES[status]), (f"{area:<11}", "bold"), (what, "")])
        if hint:
            lines.append([(f"{'':<19}{hint}", "dim")])
    problems = [finding for finding in findings if finding.status == "problem"]
    rows = [
        {"area": finding.area, "status": finding.status, "what": finding.what, "hint": finding.hint}
        for finding in findings
    ]
    errors = [Refused(f"{bad}: {counted(len(problems), 'problem')}", problems[0].hint)] if problems else []
    if not problems:
        lines.append(good)
    return Reply({"ok": not problems, **data, "findings": rows}, lines, errors=errors)
