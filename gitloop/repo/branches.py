"""Moving a user's branch, and the checkout that holds it, without harming uncommitted work."""

import os
import shlex
from collections.abc import Container
from pathlib import Path, PurePosixPath

from gitloop.model.errors import Refused
from gitloop.model.text import listing
from gitloop.repo.git import Git
from gitloop.repo.project import Project

# The folders that git keeps while a rebase is unfinished.
REBASES = ("rebase-merge", "rebase-apply")


def read_line(path: Path) -> str:
    return path.read_text(errors="surrogateescape").strip() if path.is_file() else ""


def checked_out(gitdir: Path) -> str | None:
    """The branch that a checkout is on."""
    head = read_line(gitdir / "HEAD")
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref: refs/heads/") else None


def merge_heads(git: Git) -> list[str]:
    """What an unfinished merge in this checkout is bringing in."""
    return read_line(git.gitdir / "MERGE_HEAD").split()


def holder(project: Project, branch: str) -> Git | None:
    """The checkout that is on `branch`."""
    links = project.store.path.glob("worktrees/*/gitdir")
    linked = (Git(link.parent, (link.parent / read_line(link)).parent) for link in links)
    for git in (project.git, *linked):
        if git.checkout and git.checkout.is_dir():
            if checked_out(git.gitdir) == branch:
                return git
            if f"refs/heads/{branch}" in (read_line(git.gitdir / kind / "head-name") for kind in REBASES):
                raise Refused(f"{branch} is being rebased in {git.checkout}", command(git, "rebase --continue"))
    return None


def command(git: Git, words: str) -> str:
    """For a hint: a git command that acts on this checkout, from wherever it is typed."""
    return f"git {words}" if git.checkout == Path.cwd() else f"git -C {shlex.quote(str(git.checkout))} {words}"


def require_movable(project: Project, branch: str, old: str, new: str) -> Git | None:
    """Refuse if moving `branch` would touch an uncommitted edit. Returns the checkout that holds it."""
    git, store = holder(project, branch), project.store
    if git is None or git.checkout is None or old == new:
        return git
    if not all(store.contains(new, head) for head in merge_heads(git)):
        raise Refused(f"a merge is under way in {git.checkout}", f"finish it, or: {command(git, 'merge --abort')}")
    changes = store.changes(store.tree(old), store.tree(new))
    added = [path for path, change in changes.items() if change.old is None]
    if paths := _untracked_at(git, git.checkout, added) or _edits_in_the_way(git, old, new, changes):
        stash = command(git, f"stash push --all -- {shlex.join(paths)}")
        raise Refused(
            f"landing on {branch} would overwrite uncommitted work in {git.checkout}: {listing(paths)}",
            f"put it aside, land again, and take it back with `git stash pop`: {stash}",
        )
    return git


def _untracked_at(git: Git, checkout: Path, added: list[str]) -> list[str]:
    """Untracked files where new files or their folders must go. read-tree would overwrite those that are ignored."""
    folders = {str(folder) for path in added for folder in PurePosixPath(path).parents[:-1]}
    places = [*added, *(folder for folder in folders if not (checkout / folder).is_dir())]
    taken = [place for place in places if os.path.lexists(checkout / place)]
    return git.items("ls-files", "-z", "--others", "--", *taken) if taken else []


def _edits_in_the_way(git: Git, old: str, new: str, changed: Container[str]) -> list[str]:
    trial = ("read-tree", "--dry-run", "-m", "-u", old, new)
    if git.call(*trial).returncode == 0:
        return []
    dirty = [line[3:] for line in git.items("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")]
    if git.call(*trial).returncode == 0:
        return []  # The index was only stale, and `status` refreshed it.
    if not dirty:
        git.run(*trial)  # No edit explains it, so let git say why.
    return [path for path in dirty if path in changed] or dirty


def move(project: Project, branch: str, old: str, new: str) -> bool:
    """False if the branch is no longer at `old`. Files go first: repeating that step after a crash is harmless."""
    git = require_movable(project, branch, old, new)
    if project.store.ref(f"refs/heads/{branch}") != old:
        return False
    if old == new:
        return True
    if git:
        git.run("read-tree", "-m", "-u", old, new, finish=True)
    (git or project.git).run("update-ref", "-m", "git loop land", f"refs/heads/{branch}", new, old, finish=True)
    if git and (git.gitdir / "MERGE_HEAD").exists():
        git.run("merge", "--quit")
    return True


def remote_tips(project: Project, remote: str | None = None) -> list[str]:
    """Where the protected branches of a remote, or of every remote, were when we last fetched."""
    prefix = f"refs/remotes/{remote}/" if remote else "refs/remotes/"

    def branch(ref: str) -> str:
        return ref.removeprefix(prefix) if remote else ref.split("/", 3)[-1]

    return [tip for ref, tip in project.store.refs(prefix).items() if project.policy.protects(branch(ref))]
