"""A change file by file, for a reader who takes one at a time. No file is left out, however large another is."""

import tempfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import pygit2
from pygit2.enums import DiffOption

from gitloop.base.errors import Refused
from gitloop.git.diffs import CUT, diff
from gitloop.git.program import Git, nul_separated
from gitloop.git.repository import Repository
from gitloop.git.store import FILE, Item


class ChangedFile(NamedTuple):
    path: str
    # It differs from `path` only if the file was renamed.
    old_path: str
    old: Item | None
    new: Item | None
    added: int
    removed: int
    is_binary: bool


class Edit(NamedTuple):
    """Lines of the old text, and those that take their place. They count from 0, and either range may be empty."""

    old: range
    new: range


def files(repository: Repository, old: str, new: str) -> list[ChangedFile]:
    """Return the files that differ between two commits or trees, in git's order."""
    listed = diff(repository, old, new, "--raw", "--numstat", "-z")
    if listed.endswith(CUT):
        raise Refused("this change has too many files to list", f"git diff --stat {old[:12]} {new[:12]}")
    fields = iter(listed.split("\0")[:-1])
    found: list[ChangedFile] = []
    counted = 0
    for field in fields:
        if field.startswith(":"):
            old_mode, new_mode, old_oid, new_oid, status = field[1:].split()
            old_path = next(fields)
            path = next(fields) if status.startswith("R") else old_path
            found.append(ChangedFile(path, old_path, _item(old_mode, old_oid), _item(new_mode, new_oid), 0, 0, False))
            continue
        added, removed, path = field.split("\t", 2)
        if not path:  # A rename's two names follow.
            next(fields)
            next(fields)
        if added == "-":
            found[counted] = found[counted]._replace(is_binary=True)
        else:
            found[counted] = found[counted]._replace(added=int(added), removed=int(removed))
        counted += 1
    return found


def _item(mode: str, oid: str) -> Item | None:
    return Item(mode, oid) if int(mode) else None


def edits(old: bytes, new: bytes, *, ignore_space: bool = False) -> list[Edit]:
    """Return the hunks as a reader is shown them: always as text, and cut where the indentation suggests."""
    options = DiffOption.FORCE_TEXT | DiffOption.INDENT_HEURISTIC
    if ignore_space:
        options |= DiffOption.IGNORE_WHITESPACE
    return hunks(old, new, options)


def hunks(old: bytes, new: bytes, options: DiffOption = DiffOption.NORMAL) -> list[Edit]:
    patch = pygit2.Patch.create_from(old, new, flag=options, context_lines=0)
    return [
        Edit(_lines(hunk.old_start, hunk.old_lines), _lines(hunk.new_start, hunk.new_lines)) for hunk in patch.hunks
    ]


def _lines(start: int, count: int) -> range:
    """Convert a hunk's numbers. One with no lines names the line before it."""
    first = start - 1 if count else start
    return range(first, first + count)


def attributes(repository: Repository, commit: str, paths: Sequence[str], name: str) -> dict[str, str]:
    """Return an attribute of each path that has it, as `commit` sets it: "set", "unset" or its value.

    git 2.39 reads attributes only from a checkout or an index, so it is given an index of just those files.
    """
    store = repository.store
    tree = store.tree(commit)
    places = sorted(
        {(folder / ".gitattributes").as_posix() for path in paths for folder in PurePosixPath(path).parents}
    )
    items = {place: store.item(tree, place) for place in places}
    entries = [f"{FILE} {item.oid}\t{place}" for place, item in items.items() if item and store.content(item)]
    if not any(name.encode() in (store.content(item) or b"") for item in items.values()):
        return {}
    with tempfile.TemporaryDirectory() as scratch:
        git = Git(store.path, Path(scratch), ("core.splitIndex=false",), {"GIT_INDEX_FILE": f"{scratch}/index"})
        git.run("update-index", "-z", "--index-info", stdin=nul_separated(entries))
        fields = git.run("check-attr", "--cached", "-z", "--stdin", name, stdin=nul_separated(list(paths))).split("\0")
    return {path: value for path, value in zip(fields[::3], fields[2::3], strict=False) if value != "unspecified"}
