"""Reading a step's verdict: the words of an audit file, a `VERDICT:` line, or JSON. One in doubt is never ACCEPTED."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from gitloop.base.errors import BadInput
from gitloop.base.text import printable
from gitloop.core.records.task import Decision
from gitloop.review import audit_file

# How much of an objection its record holds, in characters. The evidence has all of it.
SUMMARY = 600

# loop-agent's words for each decision.
_WORDS = {
    **dict.fromkeys(("pass", "auto-approve", "approve-with-constraints"), "ACCEPTED"),
    **dict.fromkeys(("request-revision", "run-more-verification"), "REWORK"),
    **dict.fromkeys(("reject", "split-followup", "escalate-to-human", "pause-wait-external"), "BLOCKED"),
}
_LINE = re.compile(rf"(?im)^([*# ]*(?:verdict|decision)[*: ]+)({'|'.join(_WORDS)})(?![\w-])")
_FENCE = re.compile(r"(?ms)^[ \t]*(`{3,})[ \t]*(\w*)[ \t\r]*\n(.*?)\n[ \t]*\1[ \t\r]*$")
_ENVELOPE = "DECISION_ENVELOPE_JSON"


class Verdict(NamedTuple):
    decision: Decision
    reason: str = ""

    def as_result(self) -> dict[str, Any]:
        """Return the fields that it gives a step's result."""
        if self.decision == "ACCEPTED":
            return {"verdict": self.decision}
        lead = "it objects" if self.decision == "REWORK" else "it needs a person"
        reason = printable(" ".join(self.reason.split()))[:SUMMARY] or "it gave no reason"
        return {"verdict": self.decision, "problems": [f"{lead}: {reason}"]}


def read(text: str) -> Verdict:
    """Return the verdict that an answer gives, or raise BadInput."""
    text = text.removeprefix("\ufeff").strip()
    if len(text) > audit_file.MOST_CHARACTERS:
        raise BadInput(f"it is longer than {audit_file.MOST_CHARACTERS:,} characters", "shorten it")
    stated = []
    for label, found in json_objects(text):
        words = _as_audit(found)
        # JSON among other words may be a quotation, so it can object but not accept.
        if words and (label in (None, _ENVELOPE) or not words.startswith("Decision: ACCEPTED")):
            stated.append(words)
    prose = _LINE.sub(lambda line: line[1] + _WORDS[line[2].lower()], text)
    audit = audit_file.parse("\n\n".join([*stated, "" if stated and text.startswith("{") else f"# Answer\n\n{prose}"]))
    return Verdict(audit.decision, "; ".join(filter(None, [audit.reason, *(each.title for each in audit.findings)])))


def json_objects(text: str) -> Iterator[tuple[str | None, dict[str, Any]]]:
    """Yield each JSON object that is fenced, with its fence's label, or is the whole text, with None."""
    text = text.strip()
    blocks = [(None if fence[0] == text else fence[2], fence[3]) for fence in _FENCE.finditer(text)]
    for label, block in blocks or [(None, text)]:
        try:
            found = json.loads(block, object_pairs_hook=_without_repeats)
        except (ValueError, RecursionError):
            continue
        if isinstance(found, dict):
            yield label, found


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len({key.lower() for key, _ in pairs}) < len(pairs):
        raise ValueError("a field is given twice")
    return dict(pairs)


def _as_audit(found: dict[str, Any]) -> str:
    """Return a JSON verdict in the words of an audit file, or nothing if it is no verdict."""
    fields = {re.sub(r"[-_ ]", "", key).lower(): value for key, value in found.items()}
    words = [_text(fields[key]) for key in ("decision", "verdict") if key in fields]
    decisions = [_WORDS.get(word.lower(), word.upper()) for word in words]
    if not decisions:
        return ""
    if fields.get("requireshuman") or (fields.get("nextaction", "continue") != "continue" and "ACCEPTED" in decisions):
        decisions = ["BLOCKED"]
    lines = [f"Decision: {decision}" for decision in decisions]
    reasons = (fields.get(key) for key in ("humanescalation", "reason", "rationale", "summary", "rootcause"))
    lines += [f"Reason: {_text(reason)}" for reason in reasons if reason]
    for key in ("findings", "blockingfindings", "requiredrevisions"):
        listed = fields.get(key) or []
        for finding in listed if isinstance(listed, list) else [listed]:
            severity = finding.get("severity", "") if isinstance(finding, dict) else ""
            grave = "blocking" if key == "blockingfindings" else _text(severity)
            lines.append(f"Finding: {_text(finding)}\nSeverity: {grave}")
    return "\n\n".join(lines)


def _text(value: Any, depth: int = 4) -> str:
    """Return a JSON value on one line."""
    if isinstance(value, dict | list) and depth:
        return ", ".join(_text(item, depth - 1) for item in (value.values() if isinstance(value, dict) else value))
    return "" if isinstance(value, dict | list) else " ".join(str(value).split())
