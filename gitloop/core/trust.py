"""The chain of policies: who may change the policy, and what a key that lost a role still stands for.

The first policy is the root of trust, and is signed by one of its own owners. Each later one is signed by an owner of
every parent, or by a member who only adds keys of their own. Beside its settings, a policy holds the lists of ids that
are named below."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from operator import or_

from gitloop.core.policy import Key, Policy, Role

# Tips of the history that no gate judges: what the protected branches and tags had at `init`.
BASELINE = "baseline"
# Single commits that an owner has since let pass.
ACKNOWLEDGED = "acknowledged"
# The ledger tips under which format 1 records keep their old meaning. Until this file exists, all of them do.
PINNED = "pinned"


def honoured_path(public_key: str, role: Role) -> str:
    """Return the name of the list of ledger tips whose records stay good after this key lost this role."""
    return f"honoured/{role}-{hashlib.sha256(public_key.encode()).hexdigest()[:32]}"


def approvals_path(account: str) -> str:
    """Return the name of the list of ledger tips whose approvals stay good after this account was revoked."""
    return honoured_path(f"@{account.lower()}", "auditor")


def lost_roles(old: Policy, new: Policy) -> list[tuple[str, Role]]:
    return [(key.key, role) for key in old.keys for role in key.roles if not new.holder(key.key, role)]


def adds_own_keys(old: Policy, new: Policy, signer: str) -> bool:
    """Return True if all that `new` changes is to give an auditor more keys, with no role that they lack."""
    member = old.holder(signer, "auditor")
    if member is None or new.model_copy(update={"keys": old.keys}) != old or new.keys[: len(old.keys)] != old.keys:
        return False
    roles = {role for key in old.keys if key.person == member.person for role in key.roles} - {"owner", "ci"}
    return all(key.person == member.person and roles.issuperset(key.roles) for key in new.keys[len(old.keys) :])


class Trust(ABC):
    """Every policy up to `tip`. A subclass reads them, and hands each to `admit`, parents first."""

    def __init__(self, tip: str) -> None:
        self.tip = tip
        self.policies: dict[str, Policy] = {}
        # The keys that members gave themselves, by policy, each with the key that signed for it.
        self.self_added: dict[str, dict[str, str]] = {}
        # For each policy, a bit of its own, and the bits of its ancestors.
        self._earlier: dict[str, int] = {}

    @abstractmethod
    def ids(self, name: str) -> frozenset[str] | None:
        """Return one of the newest policy's lists, or None if it has no such file."""

    def admit(
        self, oid: str, parents: Sequence[str], signer: str, read: Callable[[], Policy], *, same_lists: bool = False
    ) -> None:
        """Add a policy that `signer` signed, or raise ValueError. A stranger's text is never parsed.

        `same_lists`: it has one parent, and holds the very lists of ids that this does.
        """
        if self.policies and not parents:
            raise ValueError("it is a second root")
        before = [self.policies[parent] for parent in parents]
        by_member = not all(earlier.holder(signer, "owner") for earlier in before)
        if by_member and not (same_lists and len(before) == 1 and before[0].holder(signer, "auditor")):
            raise ValueError("it is not signed by an owner")
        policy = read()
        if by_member:
            if not adds_own_keys(before[0], policy, signer):
                raise ValueError("it is not signed by an owner")
            added = [key.key for key in policy.keys[len(before[0].keys) :]]
            past = (old for name, old in self.policies.items() if self.follows(parents[0], name))
            if any(old.holder(key) for old in past for key in added):
                # That would make good whatever the key signed after it was revoked.
                raise ValueError("only an owner may bring back a key that was revoked")
            self.self_added[oid] = dict.fromkeys(added, signer)
        if not parents and not policy.holder(signer, "owner"):
            raise ValueError("it is not signed by an owner")
        self.policies[oid] = policy
        self._earlier[oid] = reduce(or_, (self._earlier[parent] for parent in parents), 1 << len(self._earlier))

    @property
    def root(self) -> str:
        return next(iter(self.policies))

    @property
    def policy(self) -> Policy:
        return self.policies[self.tip]

    @property
    def baseline(self) -> frozenset[str]:
        return self.ids(BASELINE) or frozenset()

    @property
    def acknowledged(self) -> frozenset[str]:
        return self.ids(ACKNOWLEDGED) or frozenset()

    @property
    def migrated(self) -> bool:
        """Whether an owner has pinned the format 1 records. A ledger begun since is so from its start."""
        return self.ids(PINNED) is not None

    @property
    def keys(self) -> list[Key]:
        """Every key that ever signed here, as it was last described."""
        return list({key.key: key for policy in self.policies.values() for key in policy.keys}.values())

    def with_offspring(self, public_keys: Iterable[str]) -> set[str]:
        """Return these keys, and those that they added with no word from an owner, directly or not."""
        found = set(public_keys)
        for added in self.self_added.values():
            found.update([key for key, signer in added.items() if signer in found])
        return found

    def knows(self, public_key: str) -> bool:
        return any(policy.holder(public_key) for policy in reversed(self.policies.values()))

    def follows(self, policy: str, earlier: str) -> bool:
        """Return True if `policy` is `earlier`, or descends from it."""
        return self._earlier[policy] & self._earlier[earlier] == self._earlier[earlier]
