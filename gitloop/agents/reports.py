"""Find the report in an agent's last message. In doubt, the work is not done."""

import json
import re
from typing import Any

from pydantic import ValidationError

from gitloop.core.records.report import Report

LIMIT = 65_536

_OPENING = re.compile(r'\{\s*"')
_STATUS = re.compile(r'"status"\s*:\s*"?(\w*)')


def read_report(text: str) -> Report | None:
    """Return the last JSON object in `text` that has a `status`. One that cannot be read counts as `in_progress`."""
    if len(text) > LIMIT:
        return _unread(_STATUS.findall(text), f"The report's message is over the limit of {LIMIT:,} characters.")
    objects, debris = _split(text)
    reports = [fields for fields in objects if "status" in fields]
    broken_statuses = _STATUS.findall(debris)
    # What looks whole may be only a part of a broken report, so a status in the debris comes first.
    if not reports or {"blocked", "in_progress"}.intersection(broken_statuses):
        return _unread(broken_statuses, "The report is not valid JSON.")
    return _salvage(reports[-1])


def _split(text: str) -> tuple[list[dict[str, Any]], str]:
    """Return the JSON objects in `text`, and what else it holds from the first broken object on."""
    objects: list[dict[str, Any]] = []
    debris = ""
    position = 0
    while opening := _OPENING.search(text, position):
        if debris:
            debris += text[position : opening.start()]
        try:
            fields, position = json.JSONDecoder().raw_decode(text, opening.start())
            objects.append(fields)
        except (ValueError, RecursionError) as error:
            position = max(error.pos, opening.end()) if isinstance(error, json.JSONDecodeError) else len(text)
            debris += text[opening.start() : position]
    if debris:
        debris += text[position:]
    return objects, debris


def _unread(statuses: list[str], why: str) -> Report | None:
    """Return a report of unfinished work in place of one that cannot be read, or None if no status was seen."""
    if not statuses:
        return None
    return Report(status="blocked" if "blocked" in statuses else "in_progress", summary=why, unfinished=(why,))


def _salvage(fields: dict[str, Any]) -> Report:
    """Keep each field that is well formed, so that a bad one cannot take the status with it."""
    kept = {name: fields[name] for name in Report.model_fields if name in fields and _fits(name, fields[name])}
    if "status" not in kept:
        why = f"The report's status is {ascii(fields['status'])[:80]}, not done, in_progress or blocked."
        kept |= {"status": "in_progress", "unfinished": [why, *kept.get("unfinished", ())]}
    return Report.model_validate(kept)


def _fits(name: str, value: object) -> bool:
    try:
        Report.model_validate_json(json.dumps({"status": "done", name: value}))
    except (ValidationError, RecursionError):
        return False
    return True
