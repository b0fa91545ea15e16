"""Commits that carry an SSH signature, exactly as stock git makes and checks them."""

import re
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from pygit2.enums import ObjectType

from gitloop.base.errors import Refused
from gitloop.core import sshsig
from gitloop.core.records.envelope import RECORD_LIMIT
from gitloop.git.store import EMPTY_TREE, Item, Store

if TYPE_CHECKING:
    from gitloop.ledger.keys import Signer

# How much of a chain is read before each further commit must be signed by a known key.
CHAIN_COMMITS = 10_000
CHAIN_BYTES = 16 * 2**20

_HEADER = re.compile(rb"tree ([0-9a-f]{40})\n((?:parent [0-9a-f]{40}\n)*)")
_SIGNATURE = re.compile(rb"\ngpgsig (.*(?:\n .*)*)")


def write(store: Store, signer: "Signer", name: str, tree: str, parents: Sequence[str], message: str) -> str:
    who = f"git loop <{re.sub('[<>]', '', name)}> {int(time.time())} {time.strftime('%z')}"
    head = "\n".join([f"tree {tree}", *(f"parent {oid}" for oid in parents), f"author {who}", f"committer {who}"])
    body = f"\n\n{message.strip()}\n".encode()
    signature = signer.sign(head.encode() + body, "git").strip().replace(b"\n", b"\n ")
    return store.write(head.encode() + b"\ngpgsig " + signature + body, ObjectType.COMMIT)


class Signed:
    """A commit's raw bytes. Tree and parents come from those, so no graft or replacement changes them."""

    def __init__(self, store: Store, oid: str) -> None:
        self.raw = bounded(store, oid)
        header = _HEADER.match(self.raw)
        if not header:
            raise ValueError("it is not a commit")
        self.tree = header[1].decode()
        self.parents = tuple(header[2].decode().split()[1::2])

    def signer(self) -> str:
        """Return the public key that signed it. Raise ValueError if it has no valid signature."""
        found = _SIGNATURE.search(self.raw, 0, self.raw.find(b"\n\n"))
        if not found:
            raise ValueError("it is not signed")
        return sshsig.verify(found[1], self.raw[: found.start()] + self.raw[found.end() :])


Ancestry = list[tuple[str, Signed | ValueError]]


def bounded(store: Store, oid: str) -> bytes:
    """Read an object that may have come from anywhere. Raise ValueError if it is missing, damaged or too large."""
    try:
        if store.size(oid) > RECORD_LIMIT:
            raise ValueError(f"object {oid[:7]} is larger than {RECORD_LIMIT >> 20} MiB")
        return store.read(oid)
    except ValueError:
        raise
    except Exception as error:
        raise ValueError(f"object {oid[:7]} is missing or damaged") from error


def entries(store: Store, tree: str) -> dict[str, Item]:
    """Return the entries of a tree that may have come from anywhere. Raise ValueError if it cannot be read."""
    if tree != EMPTY_TREE:
        bounded(store, tree)
    try:
        return store.entries(tree)
    except Refused as error:
        raise ValueError(error.message) from error


def ancestry(store: Store, tip: str, knows: Callable[[str], bool] = lambda public_key: False) -> Ancestry:
    """Return `tip` and its ancestors, parents first, and a first parent before the others.

    Past the limits, only commits signed by a key that it `knows` are followed. So a flood from a stranger is cut
    short, and cannot push a good record out of reach.
    """
    order: Ancestry = []
    opened: dict[str, Signed | ValueError] = {}
    stack = [(tip, False)]
    named = size = 0
    while stack:
        oid, parents_done = stack.pop()
        if parents_done:
            order.append((oid, opened[oid]))
        elif oid not in opened:
            stack.append((oid, True))
            try:
                commit = Signed(store, oid)
                named += len(commit.parents)
                size += len(commit.raw)
                if (named >= CHAIN_COMMITS or size > CHAIN_BYTES) and not _is_vouched_for(commit, knows):
                    raise ValueError(
                        f"its chain is past the limit of {CHAIN_COMMITS:,} commits or {CHAIN_BYTES >> 20} MiB"
                    )
                opened[oid] = commit
                stack += [(parent, False) for parent in reversed(commit.parents)]
            except ValueError as error:
                opened[oid] = ValueError(str(error))  # The first one's traceback holds the whole object.
    return order


def _is_vouched_for(commit: Signed, knows: Callable[[str], bool]) -> bool:
    try:
        return knows(commit.signer())
    except ValueError:
        return False
