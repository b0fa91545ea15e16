"""Merges made aside, with no checkout, by git itself, so that the user's merge drivers apply."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import pygit2

from gitloop.base.errors import Refused
from gitloop.git.repository import Repository
from gitloop.git.store import FILE, Item, Store

_CHANGELOG = re.compile(r"(?i)(^|/)(change-?log|changes|history|news|release[-_]?notes)(\.(md|rst|txt|adoc))?$")


class Merge(NamedTuple):
    # With conflicts, it holds git's conflict markers.
    tree: str
    conflicts: tuple[str, ...] = ()


def merge(repository: Repository, base: str, ours: str, theirs: str, labels: tuple[str, str] | None = None) -> Merge:
    """Apply the change from `base` to `theirs` on top of `ours`. `labels` name those two in conflict markers."""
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
    if labels and conflicts:
        tree = _relabelled(store, tree, conflicts, dict(zip(sides, labels, strict=True)))
    return Merge(tree, tuple(conflicts))


def _relabelled(store: Store, tree: str, paths: list[str], labels: Mapping[str, str]) -> str:
    """Return `tree` with a label in place of each commit id that git wrote in the markers of `paths`."""
    edits = {}
    for path in paths:
        item = store.item(tree, path)
        if item and item.mode.startswith("100") and (content := store.content(item)):
            for oid, label in labels.items():
                content = content.replace(oid.encode(), os.fsencode(label))
            edits[path] = Item(item.mode, store.write(content))
    return store.edit(tree, edits)


def replay(
    repository: Repository, base: str, tip: str, onto: str, reword: Callable[[str, str, str], str | None]
) -> list[str] | None:
    """Rebase a line of commits, and return the new ones, children first. Return None if one conflicts.

    `reword(commit, tree, parent)` may make a commit's replacement itself. Any other keeps its author and message,
    and its id too if it can. One whose change is already there is dropped.
    """
    store = repository.store
    made: list[str] = []
    for commit in map(store.commit, reversed(store.between(tip, [base]))):
        (parent,) = commit.parents
        merged = merge(repository, parent, onto, commit.oid)
        if merged.conflicts:
            return None
        was_empty = commit.tree == store.tree(parent) and not store.is_by_the_tool(commit.oid)
        if merged.tree == store.tree(onto) and not was_empty:
            continue
        if reworded := reword(commit.oid, merged.tree, onto):
            onto = reworded
        elif onto == parent:
            onto = commit.oid
        else:
            message = store.repository[commit.oid].peel(pygit2.Commit).message
            onto = commit_as_user(repository, merged.tree, [onto], message, _author_of(repository, commit.oid))
        made.append(onto)
    return made[::-1]


def _author_of(repository: Repository, oid: str) -> dict[str, str]:
    author = repository.store.repository[oid].peel(pygit2.Commit).author
    hours, minutes = divmod(abs(author.offset), 60)
    date = f"@{author.time} {'-' if author.offset < 0 else '+'}{hours:02}{minutes:02}"
    return {"GIT_AUTHOR_NAME": author.name, "GIT_AUTHOR_EMAIL": author.email, "GIT_AUTHOR_DATE": date}


def join_entries(repository: Repository, base: str, ours: str, theirs: str, merged: Merge) -> Merge:
    """Resolve each conflict in a changelog where both sides only added lines, by keeping the lines of both."""
    store = repository.store
    joined = {}
    for path in filter(_CHANGELOG.search, merged.conflicts):
        sides = [store.item(store.tree(commit), path) for commit in (ours, base, theirs)]
        if all(side and side.mode == FILE for side in sides):
            text = _both_additions(repository, [store.content(side) or b"" for side in sides])
            if text is not None:
                joined[path] = Item(FILE, store.write(text))
    left = tuple(path for path in merged.conflicts if path not in joined)
    return Merge(store.edit(merged.tree, joined), left) if joined else merged


def _both_additions(repository: Repository, sides: list[bytes]) -> bytes | None:
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for file, content in zip(files, sides, strict=True):
            file.write_bytes(content)
        marked = repository.git.call("merge-file", "-p", "--diff3", "--marker-size=31", *map(str, files))
        if re.search(rb"(?m)^\|{31} .*\n(?!={31})", marked.stdout):
            return None  # Both sides changed a line of the base.
        both = repository.git.call("merge-file", "-p", "--union", *map(str, files))
    return None if both.returncode else both.stdout


def commit_as_user(
    repository: Repository, tree: str, parents: list[str], message: str, author: Mapping[str, str] | None = None
) -> str:
    """Write a commit that is authored and signed as the user's git config says, and return its id.

    `author` has git's variables for another author.
    """
    options = [word for parent in parents for word in ("-p", parent)]
    # commit-tree, being plumbing, does not read this setting by itself.
    if (repository.setting("commit.gpgsign") or "false").lower() not in ("false", "no", "off", "0"):
        options.append("-S")
    return repository.user_checkout.run("commit-tree", *options, tree, stdin=os.fsencode(message), env=author).strip()
