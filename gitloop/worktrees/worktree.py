"""A task's worktree: made, repaired, moved, and removed without losing anything."""

import os
import re
import shutil
from pathlib import Path

from pygit2.enums import ObjectType

from gitloop.base import locks
from gitloop.base.errors import Refused
from gitloop.base.files import delete, read_line, replace
from gitloop.base.text import listing
from gitloop.git import branches, checkouts
from gitloop.git.program import Git
from gitloop.ledger.tasks import RESCUE
from gitloop.worktrees import build_output, neighbours, salvage, submodules
from gitloop.worktrees.checkout import Checkout
from gitloop.worktrees.included import copy_into

# What git keeps while a merge, cherry-pick, revert or rebase is unfinished.
_UNDER_WAY = ("MERGE_HEAD", "MERGE_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD", "sequencer", *branches.REBASES)
_SCAFFOLD = "refs/heads/loop/-scaffold"


class Worktree(Checkout):
    def set_stale_folder_aside(self) -> None:
        """Move aside the folder of a task that the repository has forgotten, as after a restored backup."""
        if self._holds_files() and not self.gitdir.exists():
            own = self.path.parent if self.has_own_parent else self.path
            aside = own.with_name(f"{self.name}.before-{os.urandom(3).hex()}")
            if checkouts.link_of(self.path):
                (self.path / ".git").unlink()  # It would lead to the new task's git folder.
            self.path.rename(aside)
            self.project.say(f"{self.name}: the files of an earlier task of this name are now in {aside}")

    def ensure(self, commit: str) -> None:
        """Make or repair the worktree, keeping every file in it, and bring it to the task's checkpoint."""
        unfilled = self.local.placed == "nothing" or not self.path.is_dir()
        staged = self.rescue_staged() if self._was_deleted else None
        if unfilled:
            self.local.placed = "nothing"
            self.local.setup = None
            self.path.mkdir(parents=True, exist_ok=True)
        unregistered = self._attach(commit)
        if unfilled and self._holds_files():
            salvage.finish_filling(self)
            self.local.worktree = str(self.path)
        elif unfilled or unregistered or not (self.gitdir / "index").exists():
            mode = "--hard" if unfilled else "--mixed"
            self.git.run("reset", "--quiet", mode, "--no-recurse-submodules", finish=True)
            self.local.worktree = str(self.path)
        if unfilled:
            head = self.head() or commit
            submodules.fill(self.project, self.git, head, afresh=True)
            self.include()
            self.local.placed = commit if self.store.contains(head, commit) else head
        if self.local.placed != commit and self.local.taken == commit and not unfilled:
            self.local.placed = commit  # It was made here, so whatever differs now is newer work.
        if self.local.placed != commit:
            self.move(commit)
        if staged and self.git.call("read-tree", "-m", "-u", *staged, finish=True).returncode:
            self.project.say(f"{self.name}: it no longer fits the task's files, so that is the only copy")

    @property
    def _was_deleted(self) -> bool:
        return not self.path.is_dir() and self.local.placed not in (None, "nothing")

    def rescue_staged(self) -> tuple[str, str] | None:
        """Save what is staged, and return HEAD and the staged tree. Return None if nothing is staged.

        Call it before the index is reset, since that may be the last copy.
        """
        head = self.head() if (self.gitdir / "index").exists() else None
        if not head:
            return None
        tree = Git(self.gitdir).call("write-tree").stdout.decode().strip()
        if not tree or tree == self.store.tree(head):
            return None
        self.rescue(self.store.scratch_commit(tree, head, message="Staged files"))
        self.project.say(f"{self.name}: what was staged in its worktree is saved in {RESCUE}{self.name}")
        return head, tree

    def _holds_files(self) -> bool:
        return self.path.is_dir() and any(name != ".git" for name in os.listdir(self.path))

    def _attach(self, commit: str) -> bool:
        """Make the folder one that git knows. Return True if that took a new git folder."""
        registration = [read_line(self.gitdir / name) for name in ("HEAD", "commondir", "gitdir")]
        unregistered = not all(registration) or registration[0].endswith(_SCAFFOLD)
        if unregistered:
            self._register()
        if self._modules_aside.exists():
            self._modules_aside.rename(self.gitdir / "modules")
        self.link()
        if self.head() is None:
            self.store.update(self.branch, lambda tip: tip or commit)
            replace(self.gitdir / "HEAD", f"ref: {self.branch}\n".encode())
        return unregistered

    def _register(self) -> None:
        for _ in range(2):
            try:
                return self._scaffold()
            except (FileNotFoundError, KeyError):
                continue  # `git gc` pruned the git folder while it was still half made.
        return self._scaffold()

    def _scaffold(self) -> None:
        """Make the worktree's git folder anew.

        libgit2 gets filters wrong, so it checks out only the empty tree, somewhere else; git does the real one.
        """
        spare = self.path.with_name(f".{self.name}.scaffold")
        with locks.hold(self.project.local / "worktrees.lock"):
            if (self.gitdir / "modules").is_dir():
                self._modules_aside.parent.mkdir(parents=True, exist_ok=True)
                (self.gitdir / "modules").rename(self._modules_aside)
            for leftover in (spare, self.gitdir):
                delete(leftover)
            empty = self.store.scratch_commit(self.store.write(b"", ObjectType.TREE))
            for stale in self.store.path.glob("worktrees/*/HEAD"):
                if read_line(stale).endswith(_SCAFFOLD):
                    delete(stale.parent)
            self.store.update(_SCAFFOLD, lambda tip: empty)
            try:
                repository = self.store.repository
                repository.add_worktree(self.gitdir.name, str(spare), repository.references[_SCAFFOLD])
                replace(self.gitdir / "gitdir", os.fsencode(f"{self.path.as_posix()}/.git\n"))
                replace(self.gitdir / "commondir", b"../..\n")
            finally:
                self.store.update(_SCAFFOLD, lambda tip: None)
                delete(spare)
            # Last, since a registration whose HEAD is the scaffold is made anew.
            replace(self.gitdir / "HEAD", f"ref: {self.branch}\n".encode())

    @property
    def _modules_aside(self) -> Path:
        """Where the submodules' repositories, which may hold commits, wait while the gitdir is made anew."""
        return self.local.folder / "modules"

    def link(self) -> None:
        """Point the folder's .git, and each submodule's, at the repository that we made for it."""
        if checkouts.link_of(self.path) != self.gitdir.resolve():
            self.evict(self.path)
            for draft in self.path.glob("..git." + "[0-9a-f]" * 8):
                draft.unlink()  # Left by a crash in the next line. It would pass for the worker's file.
            replace(self.path / ".git", b"gitdir: %s\n" % bytes(self.gitdir))
        if (self.gitdir / "modules").is_dir() and (head := self.head()):
            for module in submodules.walk(self.project, self.git, head):
                ours = module.in_place and (module.gitdir / "index").exists() and any(module.folder.iterdir())
                if ours and not (module.folder / ".git").is_dir():
                    module.link()

    def evict(self, folder: Path) -> None:
        """Take away a .git that is not ours, under whose config the user's own `git status` would run."""
        link = folder / ".git"
        if link.is_dir() and not link.is_symlink():
            aside = shutil.move(link, self.local.folder / f"foreign-git-{os.urandom(2).hex()}")
            self.project.say(f"{self.name}: a repository that was made in {folder} is now in {aside}")
        link.unlink(missing_ok=True)

    def include(self) -> None:
        """Add what the user's own checkout has, and this one still lacks."""
        if head := self.head():
            submodules.fill(self.project, self.git, head, afresh=False)
        if self.has_own_parent:
            neighbours.link(self.project, self.path)
        included = self.project.included
        self.private.add(included)
        copy_into(self.path, {path: file for path, file in included.items() if not os.path.lexists(self.path / path)})

    def newer_edits(self, commit: str) -> list[str]:
        """Return the paths that differ here from the checkpoint `commit`."""
        if not self.path.is_dir() and self.store.ref(self.branch) is None:
            return []
        self.ensure(commit)
        committed = self.store.changes(self.store.tree(commit), self.store.tree(self.head() or commit))
        return sorted({*committed, *(edit.path for edit in self.status()), *self.submodule_edits()})

    def point(self, commit: str) -> None:
        """Put the branch and HEAD at `commit`, leaving the files. Commits that this strands are rescued."""
        self.rescue(*filter(None, (self.head(), self.store.ref(self.branch))), unless=commit)
        self.store.update(self.branch, lambda tip: commit)
        if checkouts.checked_out(self.gitdir) != f"loop/{self.name}":
            replace(self.gitdir / "HEAD", f"ref: {self.branch}\n".encode())
        for name in _UNDER_WAY:
            delete(self.gitdir / name)

    def move(self, commit: str) -> None:
        """Carry uncommitted edits over to `commit`, or refuse."""
        head = self.head()
        if head and self.store.tree(head) != self.store.tree(commit):
            for dropped in reversed(submodules.follow(self.project, self.git, head, commit)):
                if not dropped.edits() and not dropped.untracked():
                    delete(dropped.folder)
                    dropped.folder.mkdir()
            rows = self.git.items(*branches.STATUS)  # It also refreshes the index, as read-tree needs.
            changes = self.store.changes(self.store.tree(head), self.store.tree(commit)) if rows else {}
            branches.add_to_index(self.git, branches.already_written(self.git, changes, rows))
            done = self.git.call("read-tree", "-m", "-u", head, commit, finish=True)
            if done.returncode:
                self.git.require_sound(done)
                said = done.stderr.decode(errors="replace").strip()
                raise Refused(
                    f"the task moved to {commit[:7]}, and uncommitted edits in {self.path} are in the way: {said}",
                    branches.making_way(self.git, [row[3:] for row in rows if row[3:] in changes]),
                )
            submodules.fill(self.project, self.git, commit, afresh=False)
        self.point(commit)
        self.local.taken = None
        self.local.placed = commit

    def forget_visits(self, commits: set[str]) -> None:
        """Take `commits` out of the reflogs, which would keep them from `git gc` and have them rescued."""
        for log in (self.gitdir / "logs" / "HEAD", self.store.path / "logs" / self.branch):
            if commits and log.is_file():
                rows = log.read_bytes().splitlines(keepends=True)
                replace(log, b"".join(row for row in rows if commits.isdisjoint(row[:81].decode().split())))

    def remove(self, commit: str) -> str:
        """Remove the worktree, after saving what exists only in it. Nothing else removes one.

        Return what the user should know: what was saved, or why it stays.
        """
        saved = False
        files = ""
        filled = self.path.is_dir() and self.local.placed != "nothing"
        if filled:
            self.ensure(self.local.placed or commit)
        elif self._was_deleted:
            self.rescue_staged()
        elif self._holds_files():
            self._attach(commit)  # Not filled first: what stopped that may stop it again.
            salvage.rebuild_index(self)
        if obstacle := submodules.stranded(self.project, self.git, self.head() or commit, f"loop/{self.name}"):
            return f"{self.path} was kept, because {obstacle}"
        if filled or self._holds_files():
            edits = [edit for edit in salvage.unsaved(self) if filled or not salvage.is_unwritten(self, edit)]
            edits = build_output.set_aside(self, edits)
            if obstacle := salvage.obstacle(self, edits):
                return f"{self.path} was kept, because {obstacle}"
            if edits:
                saved = self.rescue(salvage.snapshot(self, edits))
                files = f" ({listing((edit.path for edit in edits), 3)})"
        reflog = read_line(self.gitdir / "logs" / "HEAD")
        visited = dict.fromkeys(re.findall(r"(?m)^\w{40} (\w{40})", reflog))
        # Whoever amends a commit means to replace it, so it is saved without a word.
        amended = re.findall(r"(?m)^(\w{40}) [^\t\n]*\tcommit \(amend\)", reflog)
        tips = [self.head(), self.store.ref(self.branch), *(oid for oid in visited if oid not in amended)]
        if self.rescue(*filter(None, tips)):
            saved = True
        self.rescue(*amended)
        # It goes in one step, so that a crash leaves nothing that looks like an edit, and no place to make one.
        remains = self.path.with_name(f".{self.name}.removed")
        delete(remains)
        if os.path.lexists(self.path):
            self.path.rename(remains)
        self.local.placed = "nothing"
        delete(remains)
        if self.has_own_parent:
            neighbours.unlink(self.path)
        with locks.hold(self.project.local / "worktrees.lock"):
            delete(self.gitdir)
        if branches.holder(self.project, f"loop/{self.name}") is None:
            self.store.update(self.branch, lambda tip: None)
        self.private.forget()
        self.local.port = None
        self.local.worktree = self.local.setup = self.local.taken = self.local.placed = None
        return f"what its worktree held beside the change{files} is saved in {RESCUE}{self.name}" if saved else ""
