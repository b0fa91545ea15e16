"""record.json: the envelope around one event, and how it is read."""

import json
from importlib import import_module
from typing import Any, NamedTuple

from pydantic import ValidationError

from gitloop.model.errors import NewerFormat
from gitloop.model.policy import Key
from gitloop.model.records import EVENTS, Event
from gitloop.model.stored import Oid, Stored, explain, require_known_format

RECORD_LIMIT = 4 * 2**20
# A kind named FAMILY-... is defined in FAMILY_records.py, which is imported only when one is met.
_FAMILIES = ("feature", "memory", "plan", "stage")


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


def parse(data: bytes) -> tuple[Record, Event]:
    """Raises ValueError. Call it only on bytes whose signer is known."""
    try:
        fields = json.loads(data)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    require_known_format(fields.get("format") if isinstance(fields, dict) else None)
    try:
        record = Record.model_validate(fields)
        if record.kind not in EVENTS and (family := record.kind.partition("-")[0]) in _FAMILIES:
            import_module(f"gitloop.model.{family}_records")
        if record.kind not in EVENTS:
            raise NewerFormat(f"the record kind {record.kind!r}")
        return record, EVENTS[record.kind].model_validate(record.event)
    except ValidationError as error:
        raise ValueError(explain(error)) from error
