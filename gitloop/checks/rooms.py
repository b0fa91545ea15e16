"""Clean rooms: a small pool of checkouts in which checks run, and which no worker writes to.

A room is reused, but nothing that a check leaves in it survives. After setup we note the change time of every file
that setup made; no program can set that time back. Before each use, all other untracked files are deleted, and if
a noted file was touched, setup starts over.
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from posixpath import basename

from gitloop.base import locks
from gitloop.base.errors import Refused
from gitloop.base.files import delete, replace
from gitloop.git import filters
from gitloop.git.program import THOROUGH, Git
from gitloop.git.store import GITLINK
from gitloop.ledger.project import Project
from gitloop.worktrees import neighbours, submodules
from gitloop.worktrees.included import copy_into

MOST = 8
# Up to this many rooms are made before one with another setup is given up.
SPARE = 3

_BUILD_MARKERS = ("pyproject.toml", "setup.py", "setup.cfg")

Stamps = dict[str, int]


class Room:
    def __init__(self, project: Project, number: int) -> None:
        self.project, self.number = project, number
        self.folder = project.outside / "rooms" / str(number)
        self.path = self.folder / project.checkout_name
        # A linked worktree that git does not list, since the user has no business in it.
        self.gitdir = project.local / "rooms" / str(number)
        self.lock = self.gitdir.with_suffix(".lock")
        self.job_lock = self.gitdir.with_suffix(".job")
        # Where a runner leaves its report.
        self.report = self.folder.with_suffix(".report")
        self.log = project.local / "run" / f".room-{number}.log"

    @cached_property
    def git(self) -> Git:
        return Git(self.gitdir, self.path, (*THOROUGH, *filters.settings(self.project)))

    @property
    def setup_key(self) -> str | None:
        return self.project.recall(f"rooms/{self.number}/setup-key")

    @property
    def cache(self) -> str | None:
        """The name of the package cache that it was set up with."""
        return self.project.recall(f"rooms/{self.number}/cache")

    @property
    def warm_for(self) -> list[str]:
        """The checks that have had a warm-up in it, since its setup."""
        return list(json.loads(self.project.recall(f"rooms/{self.number}/warm") or "[]"))

    def note_warm(self, command: str) -> None:
        self.project.remember(f"rooms/{self.number}/warm", json.dumps([*self.warm_for, command]))

    @property
    def last_used(self) -> float:
        holds = self.gitdir / "holds"
        return holds.stat().st_mtime if holds.exists() else 0

    @property
    def parts(self) -> tuple[Path, ...]:
        """What it consists of. Its notes come first: without them, whatever is left of it is built anew."""
        return self.gitdir, self.folder, self.report, self.log

    def prepare(self, commit: str, setup_key: str) -> bool:
        """Make the room hold exactly `commit`. Return True if what setup made, under this key, is still there."""
        with locks.hold(self.job_lock):
            pass  # A killed check is being ended.
        try:
            return self._reuse(commit, setup_key)
        except (OSError, ValueError, KeyError, Refused):
            # It is new, or a check or a crash left it in a state that is not worth repairing.
            self._build()
            self.check_out(commit)
            return False

    def _reuse(self, commit: str, setup_key: str) -> bool:
        if sys.platform == "win32":
            raise ValueError("a file's ctime there is when it was made, so a check's edit could go unseen")
        if not (self.path / ".git").is_file():
            raise ValueError("its folder was deleted, or lies elsewhere")
        store = self.project.store
        held = (self.gitdir / "holds").read_text()
        changed = store.changes(store.tree(held), store.tree(commit))
        if any(basename(path) == ".gitattributes" for path in changed):
            raise ValueError("files that did not change may now be checked out differently")
        modes = {side.mode for change in changed.values() for side in change if side}
        if ".gitmodules" in changed or GITLINK in modes:
            raise ValueError("a submodule's files are kept as setup's are, so they must be those that setup saw")
        tracked = set(self.git.items("ls-files", "-z"))
        warm = self.setup_key == setup_key and self._sweep(tracked, json.loads(self._stamps.read_bytes()))
        if not warm:
            (self.gitdir / "setup-key").unlink(missing_ok=True)
            self._sweep(tracked, {})
            # uv rebuilds a package only if one of these is newer than its cached build.
            for path in tracked:
                if path.endswith(_BUILD_MARKERS):
                    delete(self.path / path)
        self.check_out(commit)
        return warm

    def check_out(self, commit: str) -> None:
        store = self.project.store
        holds = self.gitdir / "holds"
        holds.unlink(missing_ok=True)  # So that a checkout that is cut short is not built on.
        replace(self.path / ".git", b"gitdir: %s\n" % bytes(self.gitdir))
        replace(self.gitdir / "HEAD", f"{commit}\n".encode())
        self.git.run("read-tree", "--reset", "-u", commit)
        submodules.fill_room(self.project, self.git, commit)
        neighbours.link(self.project, self.path)
        tree = store.tree(commit)
        copy_into(self.path, {path: file for path, file in self.project.included.items() if not store.item(tree, path)})
        replace(holds, commit.encode())

    def note_setup(self, setup_key: str, cache: str) -> None:
        tracked = set(self.git.items("ls-files", "-z"))
        stamps = {
            path: _stamp(entry)
            for path, entry in self._untracked(tracked, descend=None)
            if path not in self.project.included and not _is_bytecode_of(tracked, path)
        }
        replace(self._stamps, json.dumps(stamps).encode())
        self.project.remember(f"rooms/{self.number}/warm", None)
        self.project.remember(f"rooms/{self.number}/cache", cache)
        self.project.remember(f"rooms/{self.number}/setup-key", setup_key)
        if stamps:
            time.sleep(0.02)  # File times tick coarsely; a check's first write must get a later one.

    @property
    def _stamps(self) -> Path:
        return self.gitdir / "setup-files"

    def _build(self) -> None:
        delete(self.gitdir)
        delete(self.folder)
        for folder in (self.path, self.gitdir):
            folder.mkdir(parents=True)
        replace(self.gitdir / "commondir", b"../../..\n")
        replace(self.gitdir / "gitdir", bytes(self.path / ".git") + b"\n")

    def _sweep(self, tracked: set[str], stamps: Stamps) -> bool:
        """Delete every untracked file but setup's. Return True if all of those are as setup left them."""
        intact = 0
        for path, entry in self._untracked(tracked, descend=stamps):
            if path not in stamps:
                delete(Path(entry.path))
            elif stamps[path] == _stamp(entry):
                intact += 1
        return intact == len(stamps)

    def _untracked(self, tracked: set[str], descend: Stamps | None) -> Iterator[tuple[str, os.DirEntry[str]]]:
        """Yield each untracked entry. Asking git would miss a nested .git, a pipe or an empty folder."""
        folders = {path.rpartition("/")[0] for path in tracked}
        folders |= {folder[:end] for folder in folders for end, letter in enumerate(folder) if letter == "/"}
        todo = [""]
        while todo:
            prefix = todo.pop()
            for entry in list(os.scandir(self.path / prefix)):
                path = prefix + entry.name
                if not entry.is_dir(follow_symlinks=False):
                    if path not in tracked and path != ".git":
                        yield path, entry
                    continue
                if path not in folders:
                    yield path, entry
                if path in folders or descend is None or path in descend:
                    todo.append(f"{path}/")


def _is_bytecode_of(tracked: set[str], path: str) -> bool:
    """Return True if `path` is the cached bytecode of a tracked file.

    Python would trust it for another version of the source that has the same size and time.
    """
    folder, cache, name = path.rpartition("__pycache__/")
    return bool(cache) and f"{folder}{name.partition('.')[0]}.py" in tracked


def _stamp(entry: os.DirEntry[str]) -> int:
    # A folder's time changes with every cache file that comes and goes in it.
    info = entry.stat(follow_symlinks=False)
    return -info.st_mode if entry.is_dir(follow_symlinks=False) else info.st_ctime_ns


@contextmanager
def take(project: Project, setup_key: str, command: str = "") -> Iterator[Room]:
    """Lock and yield a free room, preferring one that is already set up this way, and warm for this command."""
    rooms = [Room(project, number) for number in range(MOST)]

    def preference(room: Room) -> int:
        if room.setup_key == setup_key:
            if command in room.warm_for:
                return -2
            return 0 if room.warm_for else -1  # One that is warm for another command is left for that.
        if room.gitdir.exists():
            return 2
        return 1 if room.number < SPARE else 3

    with ExitStack() as held:
        while True:
            for room in sorted(rooms, key=preference):
                try:
                    held.enter_context(locks.hold(room.lock, wait=0))
                except locks.Busy:
                    continue
                yield room
                return
            time.sleep(0.02)
