"""The signed chain of policies. Its first commit is the root of trust; an owner of each one signs the next."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, reduce
from operator import or_
from typing import TYPE_CHECKING

from gitloop.base.errors import BadInput, NewerFormat, Refused, Untrusted
from gitloop.core.policy import Key, Policy, Role, parse
from gitloop.repo import signed
from gitloop.repo.store import FILE, Item, Store

if TYPE_CHECKING:
    from gitloop.trust.keys import Signer

REF = "refs/loop/policy"
POLICY = "policy.toml"
# Tips of the history that no gate judges: what the repository had at `init`.
BASELINE = "baseline"
# Single commits that an owner has since let pass.
ACKNOWLEDGED = "acknowledged"
# honoured/ROLE-KEYHASH lists the ledger tips whose records stay good after that key lost that role.
HONOURED = "honoured"


class Trust:
    """Every policy up to `tip`, verified."""

    def __init__(self, store: Store, tip: str, root: str | None) -> None:
        self.store, self.tip = store, tip
        self.policies: dict[str, Policy] = {}
        self.trees: dict[str, str] = {}
        # For each policy, a bit of its own, and the bits of its ancestors.
        self._earlier: dict[str, int] = {}
        self._honoured: dict[tuple[str, Role], frozenset[str]] = {}
        for oid, commit in signed.ancestry(store, tip):
            try:
                self._admit(oid, commit)
            except NewerFormat as error:
                raise Untrusted(f"the policy cannot be read: {error}", "upgrade git loop") from error
            except ValueError as error:
                raise Untrusted(f"policy {oid[:7]} cannot be trusted: {error}", "git loop fsck --repair") from error
        self.root = next(iter(self.policies))
        self.policy = self.policies[tip]
        if root is not None and root != self.root:
            raise Untrusted(f"the policy's root of trust is {self.root}, not {root}", "git loop fsck --repair")

    def require_root(self, given: str) -> None:
        """`given` comes from the user. A blank, as from a variable that CI does not set, must pin nothing less."""
        hint = "give all 40 digits from the first line of an owner's: git loop policy show"
        if not given.strip():
            raise BadInput("the root of trust is blank", hint)
        if given.strip().lower() != self.root:
            raise Untrusted(f"the root of trust is {self.root}, not {given}", hint)

    def _admit(self, oid: str, commit: signed.Signed | ValueError) -> None:
        if isinstance(commit, ValueError):
            raise commit
        signer = commit.signer()
        if self.policies and not commit.parents:
            raise ValueError("it is a second root")
        if not all(self.policies[parent].holder(signer, "owner") for parent in commit.parents):
            raise ValueError("it is not signed by an owner")
        item = signed.entries(self.store, commit.tree).get(POLICY)
        policy = parse(signed.bounded(self.store, item.oid).decode() if item else "")
        if not commit.parents and not policy.holder(signer, "owner"):
            raise ValueError("it is not signed by an owner")
        self.policies[oid], self.trees[oid] = policy, commit.tree
        self._earlier[oid] = reduce(or_, (self._earlier[parent] for parent in commit.parents), 1 << len(self._earlier))

    def knows(self, public_key: str) -> bool:
        return any(policy.holder(public_key) for policy in reversed(self.policies.values()))

    def follows(self, policy: str, earlier: str) -> bool:
        return self._earlier[policy] & self._earlier[earlier] == self._earlier[earlier]

    def text(self, path: str = POLICY) -> str:
        return (self.store.content(self.store.item(self.trees[self.tip], path)) or b"").decode()

    @cached_property
    def baseline(self) -> list[str]:
        return self.text(BASELINE).split()

    @cached_property
    def acknowledged(self) -> frozenset[str]:
        return frozenset(self.text(ACKNOWLEDGED).split())

    @property
    def revocations(self) -> str | None:
        """Changes whenever a key loses a role."""
        item = self.store.item(self.trees[self.tip], HONOURED)
        return item.oid if item else None

    def honoured(self, public_key: str, role: Role) -> frozenset[str]:
        if (public_key, role) not in self._honoured:
            self._honoured[public_key, role] = frozenset(self.text(honoured_path(public_key, role)).split())
        return self._honoured[public_key, role]

    @property
    def keys(self) -> list[Key]:
        """Every key that ever signed here, as it was last described."""
        return list({key.key: key for policy in self.policies.values() for key in policy.keys}.values())


def honoured_path(public_key: str, role: Role) -> str:
    return f"{HONOURED}/{role}-{hashlib.sha256(public_key.encode()).hexdigest()[:32]}"


def lines(oids: Iterable[str]) -> str:
    return "".join(f"{oid}\n" for oid in sorted(set(oids)))


def commit(
    store: Store, signer: "Signer", name: str, parents: Sequence[str], files: Mapping[str, str], message: str
) -> str:
    """A signed policy commit: its first parent's files, with `files` replaced. It is not yet published."""
    edits = {path: Item(FILE, store.write(text.encode())) for path, text in files.items()}
    tree = store.edit(store.tree(parents[0]) if parents else None, edits)
    oid = signed.write(store, signer, name, tree, parents, message)
    for _, unread in signed.ancestry(store, oid):
        if isinstance(unread, ValueError):
            raise Refused(f"the policy cannot take this change: {unread}", "git loop init --new-root")
    return oid
