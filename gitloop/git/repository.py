"""An opened repository: its objects, its checkouts, its git config, and this clone's own files and folders."""

import hashlib
import json
import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gitloop.base import places
from gitloop.base.errors import BadInput
from gitloop.base.files import replace
from gitloop.git import checkouts
from gitloop.git.opening import open_repository
from gitloop.git.program import Git
from gitloop.git.store import Store

# What the gitdir of a task's worktree is called, before the task's name.
PREFIX = "loop-"


class Place(NamedTuple):
    """Where the repository was when we last saw it."""

    gitdir: str
    identity: str
    # The name of its folder outside.
    folder: str


class Repository:
    def __init__(self, start: str | Path | None = None, *, say: Callable[[str], None] = lambda line: None) -> None:
        """Open the repository around `start`, or the one that git itself would use. `say` receives progress."""
        opened = open_repository(start)
        gitdir = Path(opened.path)
        # The checkout that the command was run in, which may be a linked worktree.
        self.here = Git(gitdir, Path(opened.workdir) if opened.workdir else None)
        if (gitdir / "commondir").exists():
            opened = open_repository(gitdir / os.fsdecode((gitdir / "commondir").read_bytes()).strip(), start or ".")
        self.store = Store(opened)
        # For a gitdir that is kept apart from its checkout, libgit2 guesses the folder above.
        known = opened.workdir and (gitdir == self.store.path or os.path.lexists(f"{opened.workdir}.git"))
        self.git = Git(self.store.path, Path(opened.workdir) if known else None)
        self.local = self.store.path / "loop"
        self.say = say

    @property
    def place(self) -> Place | None:
        try:
            return Place(*json.loads(self.recall("place") or ""))
        except (ValueError, TypeError):
            return None

    def recall(self, name: str) -> str | None:
        """Return the text of the file `name` under .git/loop, or None if it is missing or empty."""
        try:
            return os.fsdecode((self.local / name).read_bytes()).strip() or None
        except FileNotFoundError:
            return None

    def holds(self, name: str, text: str) -> bool:
        """Return True if the file `name` exists, and has just this text."""
        return (self.recall(name) or "") == text and (self.local / name).exists()

    def remember(self, name: str, text: str | None) -> None:
        """Write the file `name` under .git/loop or, for None, delete it."""
        if text is None:
            (self.local / name).unlink(missing_ok=True)
        else:
            replace(self.local / name, os.fsencode(f"{text}\n"))

    @cached_property
    def clone(self) -> str:
        """This clone's id, which tells its tasks from those that another one runs."""
        return self.recall("clone") or "unknown"

    @cached_property
    def config(self) -> dict[str, list[str]]:
        settings: dict[str, list[str]] = {}
        for setting in self.git.run("config", "-z", "--list", as_user=True).split("\0")[:-1]:
            name, has_value, value = setting.partition("\n")
            settings.setdefault(name, []).append(value if has_value else "true")
        return settings

    def setting(self, name: str) -> str | None:
        return self.config.get(name, [None])[-1]

    def configure(self, *args: str) -> None:
        self.git.run("config", "--local", *args, as_user=True, finish=True, ok=(0, 5))
        for stale in ("config", "included"):
            self.__dict__.pop(stale, None)

    def identity(self) -> str:
        """Return the user's email, as git would put it in a commit."""
        done = self.git.call("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT")
        email = done.stdout.decode(errors="replace").partition("<")[2].partition(">")[0]
        if done.returncode or not email:
            hint = 'git config --global user.name "Your Name" && git config --global user.email you@example.com'
            raise BadInput("git does not know who you are", hint)
        return email

    @cached_property
    def user_checkout(self) -> Git:
        """The checkout with the user's untracked files. In a bare repository: a worktree of theirs, never a task's."""
        if self.git.checkout:
            return self.git
        if self.here.checkout and not self.here.gitdir.name.startswith(PREFIX):
            return self.here

        own = (git for git in checkouts.linked(self.store.path) if not git.gitdir.name.startswith(PREFIX))
        return next((git for git in own if checkouts.is_attached(git)), self.git)

    @cached_property
    def included(self) -> dict[str, Path]:
        """The untracked files and links that every checkout gets, by `.worktreeinclude` and `loop.include`."""
        root = self.user_checkout.checkout
        if not root:
            return {}
        patterns = list(self.config.get("loop.include", ()))
        if (root / ".worktreeinclude").is_file():
            patterns += (root / ".worktreeinclude").read_text("utf-8-sig", "surrogateescape").splitlines()
        wanted = [f"--exclude={line}" for line in map(str.rstrip, patterns) if line and not line.startswith("#")]
        listed = self.user_checkout.items("ls-files", "-z", "--others", "--ignored", *wanted) if wanted else []
        return {path: root / path for path in listed if (root / path).is_file() or (root / path).is_symlink()}

    @cached_property
    def outside(self) -> Path:
        """This clone's folder for worktrees, check rooms and caches."""
        if place := self.place:
            return places.checkouts_folder() / place.folder
        return places.checkouts_folder() / f"{self.name}-{hashlib.sha256(bytes(self.store.path)).hexdigest()[:8]}"

    @property
    def tasks_folder(self) -> Path:
        """Where new worktrees go: under `loop.worktrees`, if the user has set it."""
        chosen = self.setting("loop.worktrees")
        if not chosen:
            return self.outside / "tasks"
        root = self.user_checkout.checkout or self.store.path
        folder = (root / Path(chosen).expanduser()).resolve()
        if folder.is_relative_to(root.resolve()):
            message = f"loop.worktrees lies inside {root}, where tools would find your own files"
            raise BadInput(message, "git config loop.worktrees ../worktrees")
        return folder / self.outside.name

    @property
    def checkout_name(self) -> str:
        """The name of the user's folder, which every checkout of ours has too. Tools name things after it."""
        return (self.user_checkout.checkout or self.store.path).name.removesuffix(".git") or "checkout"

    @property
    def name(self) -> str:
        return (self.git.checkout or self.store.path).name.lstrip(".")

    def branch_tip(self, branch: str) -> str:
        tip = self.store.ref(f"refs/heads/{branch}")
        if tip is None:
            raise BadInput(f"there is no branch {branch}, or it has no commit yet", "git branch --list")
        return tip
