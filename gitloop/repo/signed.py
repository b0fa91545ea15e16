"""Commits that carry an SSH signature, exactly as stock git makes and checks them."""

import re
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pygit2.enums import ObjectType

from gitloop.model.records import RECORD_LIMIT
from gitloop.repo.store import Store
from gitloop.trust import sshsig

if TYPE_CHECKING:
    from gitloop.trust.keys import Signer

_HEADER = re.compile(rb"tree ([0-9a-f]{40})\n((?:parent [0-9a-f]{40}\n)*)")
_SIGNATURE = re.compile(rb"\ngpgsig (.*(?:\n .*)*)")


def write(store: Store, signer: "Signer", name: str, tree: str, parents: Sequence[str], message: str) -> str:
    who = f"git loop <{re.sub('[<>]', '', name)}> {int(time.time())} {time.strftime('%z')}"
    head = "\n".join([f"tree {tree}", *(f"parent {each}" for each in parents), f"author {who}", f"committer {who}"])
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
        """The public key that signed it. Raises ValueError."""
        found = _SIGNATURE.search(self.raw, 0, self.raw.find(b"\n\n"))
        if not found:
            raise ValueError("it is not signed")
        return sshsig.verify(found[1], self.raw[: found.start()] + self.raw[found.end() :])


Ancestry = list[tuple[str, Signed | ValueError]]


def bounded(store: Store, oid: str) -> bytes:
    """An object that may have come from anywhere. Raises ValueError if it is missing, damaged or too large."""
    try:
        if store.size(oid) > RECORD_LIMIT:
            raise ValueError(f"object {oid[:7]} is larger than {RECORD_LIMIT >> 20} MiB")
        return store.read(oid)
    except ValueError:
        raise
    except Exception as error:
        raise ValueError(f"object {oid[:7]} is missing or damaged") from error


def ancestry(store: Store, tip: str) -> Ancestry:
    """`tip` and its ancestors, parents first, and a first parent before the others."""
    order: Ancestry = []
    opened: dict[str, Signed | ValueError] = {}
    stack = [(tip, False)]
    while stack:
        oid, parents_done = stack.pop()
        if parents_done:
            order.append((oid, opened[oid]))
        elif oid not in opened:
            stack.append((oid, True))
            try:
                opened[oid] = commit = Signed(store, oid)
                stack += [(parent, False) for parent in reversed(commit.parents)]
            except ValueError as error:
                opened[oid] = error
    return order
