"""A ledger: a ref over a graph of signed records. This is the one place that reads or appends one."""

import json
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gitloop import __version__
from gitloop.base.errors import BadInput, NewerFormat
from gitloop.base.text import one_line
from gitloop.core import envelope
from gitloop.core.envelope import RECORD_LIMIT, Entry
from gitloop.core.records import Event, Repaired
from gitloop.core.stored import FORMAT
from gitloop.repo import signed
from gitloop.repo.policies import Trust
from gitloop.repo.project import Project
from gitloop.repo.store import FILE, Item

RECORD = "record.json"
# Its id is the root of trust, so that clones which each began it before they met hold one ledger.
MEMORY = "refs/loop/memory"
_RECORD_TREE = f"{FILE} {RECORD}\0".encode()


class Reading(NamedTuple):
    tip: str | None
    # Parents first. A record is good only if all its ancestors are.
    good: list[Entry]
    # What is wrong, by record id.
    bad: dict[str, ValueError]

    @property
    def fault(self) -> str | None:
        return next((f"record {oid[:7]}: {error}" for oid, error in self.bad.items()), None)

    @property
    def newer(self) -> bool:
        return any(isinstance(error, NewerFormat) for error in self.bad.values())


class Ledger:
    def __init__(self, project: Project, ref: str, trust: Trust | None = None) -> None:
        """With `trust`, it is judged by that policy, not by the repository's newest."""
        self.project, self.ref, self._trust = project, ref, trust
        self._verified: dict[str, Entry] = {}

    def read(self) -> Reading:
        seen = self.project.seen(self.ref)
        reading = self.read_at(self.project.store.ref(self.ref))
        if seen and not reading.bad and not any(entry.oid == seen for entry in reading.good):
            reading.bad[seen] = ValueError("this clone had it, but the ledger was rewound, replaced or deleted")
        return reading

    def read_at(self, tip: str | None) -> Reading:
        trust = self._trust or self.project.trust
        good: dict[str, Entry] = {}
        bad: dict[str, ValueError] = {}
        disowned: set[str] = set()
        commits = signed.ancestry(self.project.store, tip, trust.knows) if tip else []
        for oid, commit in commits:
            try:
                if isinstance(commit, ValueError):
                    raise commit
                entry = self._verified.get(oid) or self._verify(oid, commit, trust)
                self._verified[oid] = entry
                if isinstance(entry.event, Repaired):
                    aside = set(entry.event.set_aside) & bad.keys()
                    entry = entry._replace(parents=tuple(each for each in entry.parents if each not in aside))
                    disowned |= aside
                _fits(entry, good, trust, is_memory=self.ref == MEMORY)
                _require_standing(entry, trust, commits)
                good[oid] = entry
            except ValueError as error:
                bad[oid] = error
        # A bad record no longer breaks the ledger once a good one has set it aside.
        for oid in _with_ancestors(disowned, commits) if disowned and tip in good else ():
            if not isinstance(bad.get(oid), NewerFormat):
                bad.pop(oid, None)
        return Reading(tip, list(good.values()), bad)

    def _verify(self, oid: str, commit: signed.Signed, trust: Trust) -> Entry:
        public_key = commit.signer()
        if not trust.knows(public_key):
            raise ValueError("it is signed by a key that no policy lists")
        tree = signed.bounded(self.project.store, commit.tree)
        if tree[:-20] != _RECORD_TREE:
            raise ValueError(f"it must hold {RECORD} and nothing else")
        record, event = envelope.parse(signed.bounded(self.project.store, tree[-20:].hex()))
        if record.root != trust.root:
            raise ValueError("it belongs to another repository")
        if record.policy not in trust.policies:
            raise ValueError(f"it names policy {record.policy[:7]}, which this clone does not have")
        signer = trust.policies[record.policy].holder(public_key)
        if signer is None or set(signer.roles).isdisjoint(event.roles):
            raise ValueError(f"its signer does not have the role {event.roles[0]}")
        return Entry(oid, commit.parents, signer, record, event)

    def sign(self, event: Event, ledger_id: str, parents: Sequence[str]) -> str:
        """A record commit, not yet published. Secrets are taken out of every string in it."""
        project = self.project
        trust = project.trust
        signer, key = project.signer(*event.roles)
        fields = {
            "format": FORMAT,
            "tool": __version__,
            "root": trust.root,
            "policy": trust.tip,
            "task": ledger_id,
            "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            "kind": event.kind,
            "event": _scrub(event.model_dump(mode="json", exclude_none=True), project.redactor.text),
        }
        data = json.dumps(fields, indent=1, ensure_ascii=False).encode(errors="replace") + b"\n"
        if len(data) > RECORD_LIMIT:
            raise BadInput(f"a record may not be larger than {RECORD_LIMIT >> 20} MiB", "split the task")
        headline = one_line(envelope.parse(data)[1].headline(), 160)
        tree = project.store.edit(None, {RECORD: Item(FILE, project.store.write(data))})
        return signed.write(project.store, signer, key.name, tree, parents, headline)

    def publish(self, old: str | None, new: str | None) -> bool:
        if published := self.project.store.swap(self.ref, old, new):
            self.project.see(self.ref, new)
        return published


def _fits(entry: Entry, earlier: dict[str, Entry], trust: Trust, *, is_memory: bool) -> None:
    if is_memory != (entry.record.task == trust.root):
        raise ValueError("it belongs to another ledger")
    if entry.event.opens == bool(entry.parents) or (earlier and entry.event.opens and not is_memory):
        raise ValueError("a ledger begins once, with its opening record")
    for parent in entry.parents:
        if parent not in earlier:
            raise ValueError("it follows a bad record")
        if earlier[parent].record.task != entry.record.task:
            raise ValueError("it belongs to another task")
        if not trust.follows(entry.record.policy, earlier[parent].record.policy):
            raise ValueError("it claims an older policy than the record before it")


def _require_standing(entry: Entry, trust: Trust, commits: signed.Ancestry) -> None:
    """A key that lost a role keeps only the records under the tips that its revocation honours."""
    key, roles = entry.signer.key, entry.event.roles
    current = trust.policy.holder(key)
    if current is None or set(current.roles).isdisjoint(roles):
        tips = {oid for oid, _ in commits for role in roles if oid in trust.honoured(key, role)}
        if entry.oid not in _with_ancestors(tips, commits):
            raise ValueError(f"the key of {entry.signer.name} was revoked")


def _with_ancestors(tips: set[str], commits: signed.Ancestry) -> set[str]:
    found = set(tips)
    for oid, commit in reversed(commits):
        if oid in found and isinstance(commit, signed.Signed):
            found.update(commit.parents)
    return found


def _scrub(value: Any, redact: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {name: _scrub(item, redact) for name, item in value.items()}
    if isinstance(value, list):
        return [_scrub(item, redact) for item in value]
    return redact(value) if isinstance(value, str) else value
