"""Which of a ledger's records are good.

A record is good when all of these hold:
  - its key had the role for its kind, in the policy that it names;
  - that key still has the role, or the record is under a tip that the key's revocation honours;
  - if it witnesses an approval, the same holds of the account that gave it;
  - it names this root of trust, and a policy no older than its parents';
  - its parents are good, and belong to the same ledger.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gitloop.base.errors import NewerFormat
from gitloop.core.records import envelope
from gitloop.core.records.envelope import Entry
from gitloop.core.records.task import Decided, Repaired
from gitloop.core.trust import PINNED, Trust, approvals_path, honoured_path


class Link(NamedTuple):
    """One commit of a ledger, with its record or what is wrong with that."""

    oid: str
    parents: tuple[str, ...]
    entry: Entry | ValueError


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


def entry_of(oid: str, parents: tuple[str, ...], public_key: str, read: Callable[[], bytes], trust: Trust) -> Entry:
    """Parse a record that `public_key` signed, or raise ValueError. A stranger's bytes are never parsed."""
    if not trust.knows(public_key):
        raise ValueError("it is signed by a key that no policy lists")
    record, event = envelope.parse(read())
    if record.root != trust.root:
        raise ValueError("it belongs to another repository")
    if record.policy not in trust.policies:
        raise ValueError(f"it names policy {record.policy[:7]}, which this clone does not have")
    signer = trust.policies[record.policy].holder(public_key)
    if signer is None or set(signer.roles).isdisjoint(event.roles):
        raise ValueError(f"its signer does not have the role {event.roles[0]}")
    return Entry(oid, parents, signer, record, event)


def read(links: Sequence[Link], trust: Trust, *, is_memory: bool) -> Reading:
    """Sort a ledger's commits, which come parents first and end with its tip, into good and bad."""
    good: dict[str, Entry] = {}
    bad: dict[str, ValueError] = {}
    disowned: set[str] = set()
    pinned = _under(trust.ids(PINNED) or frozenset(), links)
    for oid, _, entry in links:
        if isinstance(entry, ValueError):
            bad[oid] = entry
            continue
        if isinstance(entry.event, Repaired):
            aside = set(entry.event.set_aside) & bad.keys()
            entry = entry._replace(parents=tuple(parent for parent in entry.parents if parent not in aside))
            disowned |= aside
        if entry.record.format == 1 and (oid in pinned or not trust.migrated):
            entry = entry._replace(old_rules=True)
        if fault := _misfit(entry, good, trust, is_memory) or _revocation(entry, links, trust):
            bad[oid] = ValueError(fault)
        else:
            good[oid] = entry
    tip = links[-1].oid if links else None
    if tip in good:
        # A bad record no longer breaks the ledger once a good one has set it aside.
        for oid in _under(frozenset(disowned), links):
            if not isinstance(bad.get(oid), NewerFormat):
                bad.pop(oid, None)
    return Reading(tip, list(good.values()), bad)


def _misfit(entry: Entry, earlier: dict[str, Entry], trust: Trust, is_memory: bool) -> str | None:
    """Return why the record cannot stand at this place, if it cannot."""
    if is_memory != (entry.record.task == trust.root):
        return "it belongs to another ledger"
    if entry.event.opens == bool(entry.parents) or (earlier and entry.event.opens and not is_memory):
        return "a ledger begins once, with its opening record"
    for parent in entry.parents:
        if parent not in earlier:
            return "it follows a bad record"
        if earlier[parent].record.task != entry.record.task:
            return "it belongs to another task"
        if not trust.follows(entry.record.policy, earlier[parent].record.policy):
            return "it claims an older policy than the record before it"
    return None


def _revocation(entry: Entry, links: Sequence[Link], trust: Trust) -> str | None:
    """Return a fault if the signer or approver was revoked, and the revocation does not honour this record."""
    account = entry.event.account if isinstance(entry.event, Decided) else None
    if account and account.lower() in trust.policy.revoked_accounts:
        honoured = trust.ids(approvals_path(account)) or frozenset()
        if entry.oid not in _under(honoured, links):
            return f"the account {account.lower()} was revoked"
    key, roles = entry.signer.key, entry.event.roles
    if any(trust.policy.holder(key, role) for role in roles):
        return None
    for role in roles:
        if entry.oid in _under(trust.ids(honoured_path(key, role)) or frozenset(), links):
            return None
    return f"the key of {entry.signer.name} was revoked"


def _under(tips: frozenset[str], links: Sequence[Link]) -> set[str]:
    """Return the commits of this ledger that are among `tips`, or are ancestors of one."""
    found: set[str] = set()
    for link in reversed(links):
        if link.oid in tips or link.oid in found:
            found.update((link.oid, *link.parents))
    return found
