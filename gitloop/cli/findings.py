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
    lines: list[Line] = []
    for area, status, what, hint, _ in findings:
        lines.append([(f"{status:<8}", _STYLES[status]), (f"{area:<11}", "bold"), (what, "")])
        if hint:
            lines.append([(f"{'':<19}{hint}", "dim")])
    problems = [each for each in findings if each.status == "problem"]
    rows = [{"area": each.area, "status": each.status, "what": each.what, "hint": each.hint} for each in findings]
    errors = [Refused(f"{bad}: {counted(len(problems), 'problem')}", problems[0].hint)] if problems else []
    return Reply({"ok": not problems, **data, "findings": rows}, lines if problems else [*lines, good], errors=errors)
