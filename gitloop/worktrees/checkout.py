"""A task's checkout as it is: where it lies, what differs in it, and saving commits from it."""

import os
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gitloop.base.files import read_line
from gitloop.git import branches, filters
from gitloop.git.program import Git, nul_separated
from gitloop.git.repository import PREFIX
from gitloop.ledger.local_state import LocalState
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import RESCUE, WORK
from gitloop.worktrees import submodules
from gitloop.worktrees.private_files import PrivateFiles


class Edit(NamedTuple):
    # As `git status --porcelain` gives it: the index, then the file.
    code: str
    path: str

    @property
    def staged(self) -> bool:
        return self.code[0] not in " ?"

    @property
    def deleted(self) -> bool:
        return self.code in (" D", "MD", "AD", "TD")


class Checkout:
    def __init__(self, project: Project, name: str) -> None:
        self.project = project
        self.store = project.store
        self.name = name
        self.local = LocalState(project, name)
        self.branch = f"refs/heads/loop/{name}"
        self.gitdir = self.store.path / "worktrees" / f"{PREFIX}{name}"
        # The folder's place is remembered in two ways, since either may be deleted.
        registered = read_line(self.gitdir / "gitdir")
        if registered.endswith(f"/.{name}.scaffold/.git"):
            registered = ""
        known = os.path.dirname(registered) or self.local.worktree
        self.path = Path(os.path.normpath(self.gitdir / known)) if known else self.usual_path
        self.private = PrivateFiles(project, name, self.path)

    @property
    def usual_path(self) -> Path:
        """Where it would be made now."""
        own = self.project.tasks_folder / self.name
        return own if (own / ".git").is_file() else own / self.project.checkout_name

    @property
    def has_own_parent(self) -> bool:
        """Whether it has a folder to itself, with room for its neighbours. One that format 1 made has not."""
        shared = (self.project.outside / "tasks", self.project.tasks_folder)
        return self.path.parent.name == self.name and self.path.parent not in shared

    @cached_property
    def git(self) -> Git:
        return Git(self.gitdir, self.path, filters.settings(self.project))

    def modules(self) -> list[submodules.Submodule]:
        head = self.head()
        return list(submodules.walk(self.project, self.git, head)) if head else []

    @property
    def exists(self) -> bool:
        return self.path.is_dir() or self.gitdir.is_dir()

    def head(self) -> str | None:
        head = read_line(self.gitdir / "HEAD")
        return self.store.ref(head.removeprefix("ref: ")) if head.startswith("ref: ") else head or None

    def status(self, *options: str, refresh: bool = True) -> list[Edit]:
        """Return the edits, without untracked private files. With `refresh`, git may rewrite the index."""
        private = self.private.paths()
        git_options = [] if refresh else ["--no-optional-locks"]
        rows = self.git.items(*git_options, *branches.STATUS, *options)
        edits = (Edit(row[:2], row[3:]) for row in rows)
        return [edit for edit in edits if edit.code != "??" or edit.path not in private]

    def submodule_edits(self) -> list[str]:
        """Return the uncommitted changes inside submodules, which no checkpoint can hold."""
        return [f"{module.path}/{path}" for module in self.modules() if module.filled for path in module.edits()]

    def stage(self, edits: list[Edit], env: dict[str, str] | None = None) -> None:
        gone = [edit.path for edit in edits if edit.deleted]
        there = [edit.path for edit in edits if not edit.deleted and edit.code[1] != " "]
        self.update_index(gone, "--force-remove", env=env)
        self.update_index(there, "--add", "--remove", "--replace", env=env)

    def update_index(self, paths: list[str], *options: str, env: dict[str, str] | None = None) -> None:
        if paths:
            self.git.run("update-index", *options, "-z", "--stdin", stdin=nul_separated(paths), env=env, finish=True)

    def rescue(self, *commits: str, unless: str | None = None) -> bool:
        """Keep under the rescue ref those `commits` that neither `unless` nor the task's work ref contains.

        Return True if there were any.
        """
        kept = [tip for tip in (unless, self.store.ref(WORK + self.name)) if tip]
        present = filter(self.store.peel, commits)
        lost = [commit for commit in present if not any(self.store.contains(tip, commit) for tip in kept)]
        if lost:
            self.store.keep(RESCUE + self.name, *lost)
        return bool(lost)
