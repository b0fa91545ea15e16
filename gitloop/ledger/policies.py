"""Reading and writing the signed chain of policies. core/trust.py has its rules."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from gitloop.base.errors import BadInput, NewerFormat, Refused, Untrusted
from gitloop.core import trust
from gitloop.core.policy import Policy, parse
from gitloop.git.store import FILE, Item, Store
from gitloop.ledger import signed_commits

if TYPE_CHECKING:
    from gitloop.ledger.keys import Signer

REF = "refs/loop/policy"
POLICY = "policy.toml"
UNMIGRATED = "landings of format 1 still count without proof by content, and a machine key can sign more"


class Trust(trust.Trust):
    """Every policy up to `tip`, verified."""

    def __init__(self, store: Store, tip: str, root: str | None) -> None:
        super().__init__(tip)
        self.store = store
        self.trees: dict[str, str] = {}
        self._lists: dict[str, frozenset[str] | None] = {}
        for oid, commit in signed_commits.ancestry(store, tip):
            try:
                if isinstance(commit, ValueError):
                    raise commit
                signer = commit.signer()
                same_lists = self._is_members(commit, signer) and self._has_same_lists(commit)
                self.admit(oid, commit.parents, signer, partial(self._read, commit.tree), same_lists=same_lists)
                self.trees[oid] = commit.tree
            except NewerFormat as error:
                raise Untrusted(f"the policy cannot be read: {error}", "upgrade git loop") from error
            except ValueError as error:
                raise Untrusted(f"policy {oid[:7]} cannot be trusted: {error}", "git loop fsck --repair") from error
        if root is not None and root != self.root:
            raise Untrusted(f"the policy's root of trust is {self.root}, not {root}", "git loop fsck --repair")

    def _is_members(self, commit: signed_commits.Signed, signer: str) -> bool:
        key = self.policies[commit.parents[0]].holder(signer) if len(commit.parents) == 1 else None
        return key is not None and "owner" not in key.roles

    def _has_same_lists(self, commit: signed_commits.Signed) -> bool:
        old, new = (signed_commits.entries(self.store, tree) for tree in (self.trees[commit.parents[0]], commit.tree))
        return {name for name, _ in old.items() ^ new.items()} <= {POLICY}

    def _read(self, tree: str) -> Policy:
        item = signed_commits.entries(self.store, tree).get(POLICY)
        return parse(signed_commits.bounded(self.store, item.oid).decode() if item else "")

    def require_root(self, given: str) -> None:
        """Raise unless the root of trust is the one that the user gave.

        A blank, as from a variable that CI does not set, is refused too: it must not switch the check off.
        """
        hint = "give all 40 digits from the first line of an owner's: git loop policy show"
        if not given.strip():
            raise BadInput("the root of trust is blank", hint)
        if given.strip().lower() != self.root:
            raise Untrusted(f"the root of trust is {self.root}, not {given}", hint)

    def item(self, path: str) -> Item | None:
        return self.store.item(self.trees[self.tip], path)

    def text(self, path: str = POLICY) -> str:
        return (self.store.content(self.item(path)) or b"").decode()

    def ids(self, name: str) -> frozenset[str] | None:
        if name not in self._lists:
            self._lists[name] = frozenset(self.text(name).split()) if self.item(name) else None
        return self._lists[name]

    @property
    def revocations(self) -> str | None:
        """An id that changes whenever a key loses a role."""
        item = self.item("honoured")
        return item.oid if item else None


def lines(oids: Iterable[str]) -> str:
    return "".join(f"{oid}\n" for oid in sorted(set(oids)))


def commit(
    store: Store, signer: "Signer", name: str, parents: Sequence[str], files: Mapping[str, str], message: str
) -> str:
    """Write a signed policy commit: its first parent's files, with `files` replaced. It is not yet published."""
    edits = {path: Item(FILE, store.write(text.encode())) for path, text in files.items()}
    tree = store.edit(store.tree(parents[0]) if parents else None, edits)
    oid = signed_commits.write(store, signer, name, tree, parents, message)
    for _, unread in signed_commits.ancestry(store, oid):
        if isinstance(unread, ValueError):
            raise Refused(f"the policy cannot take this change: {unread}", "git loop init --new-root")
    return oid
