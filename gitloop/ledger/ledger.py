"""A ledger: a ref over a graph of signed records. This is the one place that reads or appends one."""

import json
import time
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from gitloop import __version__
from gitloop.base.errors import BadInput
from gitloop.base.text import one_line
from gitloop.core import chain
from gitloop.core.chain import Link, Reading
from gitloop.core.records import envelope
from gitloop.core.records.envelope import RECORD_LIMIT, Entry
from gitloop.core.records.task import Event
from gitloop.core.stored import FORMAT
from gitloop.git.store import FILE, Item
from gitloop.ledger import signed_commits
from gitloop.ledger.policies import Trust
from gitloop.ledger.project import Project

if TYPE_CHECKING:
    from gitloop.base.redact import Redactor

RECORD = "record.json"
# Its id is the root of trust, so that clones which each began it before they met hold one ledger.
MEMORY = "refs/loop/memory"
_RECORD_TREE = f"{FILE} {RECORD}\0".encode()


class Ledger:
    def __init__(self, project: Project, ref: str, trust: Trust | None = None) -> None:
        """Open the ledger at `ref`. With `trust`, it is judged by that policy, not by the repository's newest."""
        self.project = project
        self.ref = ref
        self._trust = trust
        self._verified: dict[str, Entry] = {}

    def read(self) -> Reading:
        seen = self.project.seen(self.ref)
        reading = self.read_at(self.project.store.ref(self.ref))
        if seen and not reading.bad and not any(entry.oid == seen for entry in reading.good):
            reading.bad[seen] = ValueError("this clone had it, but the ledger was rewound, replaced or deleted")
        return reading

    def read_at(self, tip: str | None) -> Reading:
        trust = self._trust or self.project.trust
        commits = signed_commits.ancestry(self.project.store, tip, trust.knows) if tip else []
        links = [self._link(oid, commit, trust) for oid, commit in commits]
        return chain.read(links, trust, is_memory=self.ref == MEMORY)

    def _link(self, oid: str, commit: signed_commits.Signed | ValueError, trust: Trust) -> Link:
        if isinstance(commit, ValueError):
            return Link(oid, (), commit)
        try:
            if oid not in self._verified:
                read = partial(self._record_in, commit.tree)
                self._verified[oid] = chain.entry_of(oid, commit.parents, commit.signer(), read, trust)
            return Link(oid, commit.parents, self._verified[oid])
        except ValueError as error:
            return Link(oid, commit.parents, error)

    def _record_in(self, tree: str) -> bytes:
        listed = signed_commits.bounded(self.project.store, tree)
        if listed[:-20] != _RECORD_TREE:
            raise ValueError(f"it must hold {RECORD} and nothing else")
        return signed_commits.bounded(self.project.store, listed[-20:].hex())

    def sign(self, event: Event, ledger_id: str, parents: Sequence[str]) -> str:
        """Return a record commit, not yet published. A secret is taken out of its prose, and refused elsewhere."""
        project = self.project
        signer, key = project.signer(*event.roles)
        trust = project.trust  # Looking for the key may have brought a newer one.
        _require_no_secret(event.model_dump(mode="json", context=lambda prose: ""), event.kind, project.redactor)
        fields = {
            "format": FORMAT,
            "tool": __version__,
            "root": trust.root,
            "policy": trust.tip,
            "task": ledger_id,
            "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            "kind": event.kind,
            "event": event.model_dump(mode="json", exclude_none=True, context=project.redactor.text),
        }
        data = json.dumps(fields, indent=1, ensure_ascii=False).encode(errors="replace") + b"\n"
        if len(data) > RECORD_LIMIT:
            raise BadInput(f"a record may not be larger than {RECORD_LIMIT >> 20} MiB", "split the task")
        headline = one_line(envelope.parse(data)[1].headline(), 160)
        tree = project.store.edit(None, {RECORD: Item(FILE, project.store.write(data))})
        return signed_commits.write(project.store, signer, key.name, tree, parents, headline)

    def publish(self, old: str | None, new: str | None) -> bool:
        """Move the ledger from `old` to `new`. Return False if another writer moved it first."""
        if published := self.project.store.swap(self.ref, old, new):
            self.project.see(self.ref, new)
        return published


def _require_no_secret(value: object, field: str, redactor: "Redactor") -> None:
    """Raise if `value` holds a secret. Redacting a name, a path or a command would change what the record means."""
    if isinstance(value, dict):
        for name, item in value.items():
            _require_no_secret([name, item], name, redactor)
    elif isinstance(value, list):
        for item in value:
            _require_no_secret(item, field, redactor)
    elif isinstance(value, str) and (clean := redactor.text(value)) != value:
        kind = next((secret.kind for secret in redactor.find(value)), "a password")
        raise BadInput(
            f"a secret ({kind}) would be stored, in {redactor.text(field)}: {one_line(clean)}",
            "keep it in a variable, and let that through: git config --add loop.passEnv NAME",
        )
