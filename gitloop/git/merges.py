"""Merges made aside, with no checkout, by git itself, so that the user's merge drivers apply."""

import os
from typing import NamedTuple

from gitloop.base.errors import Refused
from gitloop.git.repository import Repository


class Merge(NamedTuple):
    # With conflicts, it holds git's conflict markers.
    tree: str
    conflicts: tuple[str, ...] = ()


def merge(repository: Repository, base: str, ours: str, theirs: str) -> Merge:
    """Apply the change from `base` to `theirs` on top of `ours`."""
    store = repository.store
    base_tree, our_tree, their_tree = map(store.tree, (base, ours, theirs))
    if base_tree in (our_tree, their_tree):
        return Merge(their_tree if base_tree == our_tree else our_tree)
    # git 2.39 has no --merge-base, so give the two sides a history in which `base` is the only choice.
    root = store.scratch_commit(base_tree)
    sides = store.scratch_commit(our_tree, root), store.scratch_commit(their_tree, root)
    done = repository.user_checkout.call("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", *sides)
    tree, *conflicts = os.fsdecode(done.stdout).rstrip("\0").split("\0")
    # Some failures have the status of a conflict, and give no tree.
    if done.returncode not in (0, 1) or not tree:
        why = done.stderr.decode(errors="replace").strip()
        raise Refused(f"git could not merge: {why}", "fix that, then run the same command again")
    return Merge(tree, tuple(conflicts))


def commit_as_user(repository: Repository, tree: str, parents: list[str], message: str) -> str:
    """Write a commit that is authored and signed as the user's git config says, and return its id."""
    options = [word for parent in parents for word in ("-p", parent)]
    # commit-tree, being plumbing, does not read this setting by itself.
    if (repository.setting("commit.gpgsign") or "false").lower() not in ("false", "no", "off", "0"):
        options.append("-S")
    return repository.user_checkout.run("commit-tree", *options, tree, stdin=message.encode()).strip()
