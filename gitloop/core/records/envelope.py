"""record.json: the envelope around one event, and how it is read."""

import json
from importlib import import_module
from typing import Any, NamedTuple

from pydantic import ValidationError

from gitloop.base.errors import NewerFormat
from gitloop.core.policy import Key
from gitloop.core.records.task import EVENTS, Event
from gitloop.core.stored import Oid, Stored, explain, require_known_format

RECORD_LIMIT = 4 * 2**20
# Where the kinds named FAMILY-... are defined. Each module is imported only when one of its kinds is met.
FAMILIES = {
    "plan": "gitloop.core.records.steps",
    "stage": "gitloop.core.records.steps",
    "feature": "gitloop.features.records",
    "memory": "gitloop.memory.records",
}


class Record(Stored):
    """record.json. Everything but the event ties it to one task, under one policy, in one repository."""

    format: int
    tool: str
    root: Oid
    policy: Oid
    task: str
    time: str
    kind: str
    event: dict[str, Any]


class Entry(NamedTuple):
    """A record that has been verified, and its place in the ledger."""

    oid: str
    parents: tuple[str, ...]
    signer: Key
    record: Record
    event: Event
    # It is of format 1, and still has the meaning that it had then. chain.py says when.
    old_rules: bool = False


def parse(data: bytes) -> tuple[Record, Event]:
    """Raises ValueError. Call it only on bytes whose signer is known."""
    try:
        fields = json.loads(data)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    require_known_format(fields.get("format") if isinstance(fields, dict) else None)
    try:
        record = Record.model_validate(fields)
        if record.kind not in EVENTS and (family := record.kind.partition("-")[0]) in FAMILIES:
            import_module(FAMILIES[family])
        if record.kind not in EVENTS:
            raise NewerFormat(f"the record kind {record.kind!r}")
        return record, EVENTS[record.kind].model_validate(record.event)
    except ValidationError as error:
        raise ValueError(explain(error)) from error
