"""Objects and refs, through libgit2. Ids are hex strings everywhere."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import pygit2
from pygit2.enums import ObjectType, Option, SortMode

from gitloop.base import locks
from gitloop.base.errors import Refused
from gitloop.core.proof import Commit
from gitloop.git.program import Git

EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
TREE, FILE, LINK, GITLINK = "40000", "100644", "120000", "160000"

# The message of a commit that only keeps its parents reachable.
KEEPING = "Keep both lines of work"
_TREE_ENTRY = re.compile(rb"(\d+) ([^\0]+)\0(.{20})", re.DOTALL)


class Item(NamedTuple):
    mode: str
    oid: str


class Change(NamedTuple):
    old: Item | None
    new: Item | None


def tree_bytes(entries: Mapping[str, Item]) -> bytes:
    """Return a tree object's content, as git stores it."""
    # git sorts a folder as if its name ended in a slash.
    rows = sorted((os.fsencode(f"{name}/" if item.mode == TREE else name), item) for name, item in entries.items())
    return b"".join(b"%s %s\0%s" % (mode.encode(), name.rstrip(b"/"), bytes.fromhex(oid)) for name, (mode, oid) in rows)


class Store:
    def __init__(self, repository: pygit2.Repository) -> None:
        pygit2.option(Option.ENABLE_FSYNC_GITDIR, True)
        pygit2.option(Option.SET_CACHE_MAX_SIZE, 16 << 20)
        self.repository = repository
        self.odb = repository.odb
        self.path = Path(repository.path)
        # Many paths are looked up under the same few folders.
        self._listed = lru_cache(16)(self.entries)

    @property
    def is_partial(self) -> bool:
        return any(self.path.glob("objects/pack/*.promisor"))

    def has(self, oid: str) -> bool:
        return self.odb.exists(oid)

    def read(self, oid: str) -> bytes:
        """Return an object's content. Raise KeyError if it is missing."""
        try:
            return self.odb.read(oid)[1]
        except KeyError:
            self.fetch(oid)
            return self.odb.read(oid)[1]

    def size(self, oid: str) -> int:
        try:
            return self.odb.read_header(oid)[1]
        except KeyError:
            self.fetch(oid)
            return self.odb.read_header(oid)[1]

    def fetch(self, oid: str) -> None:
        """Fetch an object that a partial clone lacks, which only git can do."""
        if not self.has(oid) and self.is_partial:
            done = Git(self.path).call("cat-file", "-t", oid)
            if done.returncode:
                why = done.stderr.decode(errors="replace").strip().partition("\n")[0]
                raise Refused(f"this partial clone lacks {oid[:7]}, and cannot fetch it: {why}", "git fetch")

    def write(self, data: bytes, kind: ObjectType = ObjectType.BLOB) -> str:
        for _ in range(5):
            try:
                return str(self.odb.write(kind, data))
            except (OSError, KeyError, pygit2.GitError) as error:
                # `git gc` removes an object folder that is empty, as ours is until the object is renamed into it.
                if "No such file" not in str(error):
                    raise
        return str(self.odb.write(kind, data))

    def commit(self, oid: str) -> Commit:
        commit = self.repository[oid].peel(pygit2.Commit)
        message = commit.raw_message.decode(errors="replace")
        return Commit(str(commit.id), str(commit.tree_id), tuple(map(str, commit.parent_ids)), message)

    def addresses(self, oid: str) -> tuple[str, str]:
        """Return the email addresses of a commit's author and committer."""
        commit = self.repository[oid].peel(pygit2.Commit)
        return commit.author.raw_email.decode(errors="replace"), commit.committer.raw_email.decode(errors="replace")

    def is_by_the_tool(self, oid: str) -> bool:
        return self.repository[oid].peel(pygit2.Commit).author.raw_name == b"git loop"

    def tree(self, commit: str) -> str:
        found = self.repository[commit]
        return str(found.id if isinstance(found, pygit2.Tree) else found.peel(pygit2.Commit).tree_id)

    def has_name(self, commit: str, name: str) -> bool:
        """Return True if the commit's top folder has this entry, without parsing the others."""
        tree = self.tree(commit)
        self.fetch(tree)
        return name in self.repository[tree].peel(pygit2.Tree)

    def peel(self, oid: str) -> str | None:
        """Return the commit that `oid` is or tags, if we have one."""
        try:
            return str(self.repository[oid].peel(pygit2.Commit).id)
        except (KeyError, ValueError):
            return None

    def scratch_commit(self, tree: str, *parents: str, message: str = "git loop") -> str:
        """Write an unsigned commit that only holds a tree or keeps its parents reachable."""
        self.fetch(tree)
        nobody = pygit2.Signature("git loop", "git-loop@localhost")
        # Not create_commit, which on a full disk returns the id of a commit that it did not write.
        text = self.repository.create_commit_string(nobody, nobody, message, tree, list(parents))
        return self.write(str(text).encode(), ObjectType.COMMIT)

    def contains(self, tip: str, commit: str) -> bool:
        """Return True if `commit` is `tip` or one of its ancestors."""
        return tip == commit or (self.has(commit) and self.repository.descendant_of(tip, commit))

    def merge_base(self, one: str, other: str) -> str | None:
        base = self.repository.merge_base(one, other)
        return str(base) if base else None

    def between(self, tip: str, hidden: Iterable[str]) -> list[str]:
        """Return the commits that `tip` has and none of `hidden` has, children first."""
        walker = self.repository.walk(tip, SortMode.TOPOLOGICAL)
        for oid in hidden:
            if commit := self.peel(oid):
                walker.hide(commit)
        return [str(commit.id) for commit in walker]

    def entries(self, tree: str | None) -> dict[str, Item]:
        if tree in (None, EMPTY_TREE):
            return {}
        rows = _TREE_ENTRY.findall(self.read(str(tree)))
        entries = {os.fsdecode(name): Item(mode.decode().lstrip("0"), oid.hex()) for mode, name, oid in rows}
        if len(entries) < len(rows):
            raise Refused(f"tree {tree} names a file twice", "git fsck")
        return entries

    def item(self, tree: str, path: str) -> Item | None:
        found: Item | None = Item(TREE, tree)
        for name in path.split("/"):
            found = self._listed(found.oid).get(name) if found and found.mode == TREE else None
        return found

    def content(self, item: Item | None) -> bytes | None:
        return self.read(item.oid) if item and item.mode not in (TREE, GITLINK) else None

    def changes(self, old: str | None, new: str | None) -> dict[str, Change]:
        return dict(self.differences(old, new))

    def differences(self, old: str | None, new: str | None, prefix: str = "") -> Iterator[tuple[str, Change]]:
        """Yield the files that differ between two trees. Unlike libgit2's diff, it never opens an unchanged folder."""
        if old == new:
            return
        before, after = self.entries(old), self.entries(new)
        for name in sorted({name for name, _ in before.items() ^ after.items()}):
            sides = before.get(name), after.get(name)
            files = [side if side and side.mode != TREE else None for side in sides]
            folders = [side.oid if side and side.mode == TREE else None for side in sides]
            if any(files):
                yield prefix + name, Change(*files)
            yield from self.differences(folders[0], folders[1], f"{prefix}{name}/")

    def files(self, tree: str) -> dict[str, Item]:
        return {path: change.new for path, change in self.changes(None, tree).items() if change.new}

    def edit(self, tree: str | None, edits: Mapping[str, Item | None]) -> str:
        """Write a copy of `tree` with these paths set or, for None, removed. Return its id."""
        entries = self.entries(tree)
        folders: dict[str, dict[str, Item | None]] = {}
        for path, item in edits.items():
            name, _, rest = path.partition("/")
            if rest:
                folders.setdefault(name, {})[rest] = item
            elif item:
                entries[name] = item
            else:
                entries.pop(name, None)
        for name, inner in folders.items():
            old = entries.get(name)
            folder = old.oid if old and old.mode == TREE else None
            new = self.edit(folder, inner)
            if new != EMPTY_TREE:
                entries[name] = Item(TREE, new)
            elif folder:
                del entries[name]
        return self.write(tree_bytes(entries), ObjectType.TREE)

    def ref(self, name: str) -> str | None:
        try:
            return str(self.repository.lookup_reference(name).resolve().target)
        except (KeyError, ValueError):
            return None

    def real_name(self, name: str) -> str:
        """Return the ref that a write to `name` changes: itself, unless it is symbolic."""
        for _ in range(5):  # git follows no further.
            found = self.repository.references.get(name) if pygit2.reference_is_valid_name(name) else None
            if found is None or not isinstance(found.target, str):
                break
            name = found.target
        return name

    def refs(self, *prefixes: str) -> dict[str, str]:
        """Return the direct refs under these prefixes, which end in a slash. Read no object and no other ref."""
        found: dict[str, str] = {}
        # Loose before packed, as git reads them: `git pack-refs` packs a ref before it deletes the loose one.
        for name in (name for prefix in prefixes for name in self._loose(prefix)):
            try:
                with open(f"{self.path}/{name}", "rb", buffering=0) as file:
                    value = file.read(64).strip()
            except FileNotFoundError:
                continue
            if len(value) == 40 and not value.startswith(b"ref:"):
                found[name] = value.decode(errors="replace")
        return self._packed(prefixes) | found

    def names(self, prefix: str) -> set[str]:
        """Return the names of the refs under `prefix`."""
        return {*self._loose(prefix), *self._packed((prefix,))}

    def _packed(self, prefixes: tuple[str, ...]) -> dict[str, str]:
        packed = self.path / "packed-refs"
        data = packed.read_bytes() if packed.exists() else b""
        found: dict[str, str] = {}
        for prefix in prefixes:
            # git sorts the file, so little but the wanted rows lies between the first of them and the last.
            mark = b" " + os.fsencode(prefix)
            first = data.find(mark)
            if first >= 40:  # A row is 40 hex digits, a space and the name.
                last_newline = data.find(b"\n", data.rfind(mark))
                end = last_newline + 1 if last_newline >= 0 else len(data)
                rows = os.fsdecode(data[first - 40 : end]).split("\n")
                found |= {row[41:]: row[:40] for row in rows if row.startswith(prefix, 41)}
        return found

    def _loose(self, prefix: str) -> Iterator[str]:
        for folder, _, names in os.walk(self.path / prefix):
            inside = Path(folder).relative_to(self.path).as_posix()
            yield from (f"{inside}/{name}" for name in names if not name.endswith(".lock"))

    def swap(self, name: str, old: str | None, new: str | None) -> bool:
        """Move, create or delete one of our refs, if it still is at `old`. Only a transaction creates safely."""
        deadline = time.monotonic() + 10
        while True:
            try:
                with self.repository.transaction() as transaction:
                    transaction.lock_ref(name)
                    if self.ref(name) != old:
                        return False
                    if new:
                        transaction.set_target(name, new, message="git loop")
                    elif old:
                        transaction.remove(name)
                return True
            except (OSError, KeyError, pygit2.GitError) as error:
                if time.monotonic() > deadline or "No space" in str(error):
                    raise Refused(f"cannot update {name}: {error}", "git loop doctor --fix") from error
                self._break_stale_lock(self.path / f"{name}.lock")
                time.sleep(0.005)

    def update(self, name: str, change: Callable[[str | None], str | None]) -> str | None:
        """Apply `change` to a ref's value until no other writer gets in between."""
        while True:
            old = self.ref(name)
            new = change(old)
            if new == old or self.swap(name, old, new):
                return new

    def _break_stale_lock(self, lock: Path) -> None:
        # Writers hold a ref's lock for milliseconds, so an old one belongs to a process that was killed.
        with locks.hold(self.path / "loop" / "stale.lock"):
            try:
                if time.time() - lock.stat().st_mtime > 5:
                    lock.unlink()
            except OSError:
                pass

    def keep(self, name: str, *commits: str) -> None:
        """Make `commits` reachable from the ref `name`, along with all that already is."""

        def joined(tip: str | None) -> str | None:
            for commit in commits:
                if tip is None or self.contains(commit, tip):
                    tip = commit
                elif not self.contains(tip, commit):
                    tip = self.scratch_commit(self.tree(commit), commit, tip, message=KEEPING)
            return tip

        self.update(name, joined)
