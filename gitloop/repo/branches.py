"""Moving a user's branch, and the checkout that holds it, without harming uncommitted work."""

import os
import re
import shlex
from collections.abc import Container, Iterator
from pathlib import Path, PurePosixPath

from gitloop.model.errors import Refused
from gitloop.model.text import listing
from gitloop.repo.git import Git
from gitloop.repo.project import Project
from gitloop.repo.store import GITLINK

# The folders that git keeps while a rebase is unfinished.
REBASES = ("rebase-merge", "rebase-apply")
# With any other setting git would run `git status` inside a submodule, under config that a worker may have written.
STATUS = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty")


def read_line(path: Path) -> str:
    return path.read_text(errors="surrogateescape").strip() if path.is_file() else ""


def checked_out(gitdir: Path) -> str | None:
    """The branch that a checkout is on."""
    head = read_line(gitdir / "HEAD")
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref: refs/heads/") else None


def merge_heads(git: Git) -> list[str]:
    """What an unfinished merge in this checkout is bringing in."""
    return read_line(git.gitdir / "MERGE_HEAD").split()


def link_of(checkout: Path) -> Path | None:
    """The gitdir that a checkout's .git file names."""
    link = checkout / ".git"
    if link.is_symlink() or not link.is_file() or link.stat().st_size > 8192:
        return None
    text = os.fsdecode(link.read_bytes()).rstrip("\r\n")
    named = text.startswith("gitdir: ") and "\0" not in text
    return Path(os.path.realpath(checkout / text.removeprefix("gitdir: "))) if named else None


def linked(project: Project) -> Iterator[Git]:
    """The worktrees that the repository lists. A copy of a repository lists the original's."""
    for link in sorted(project.store.path.glob("worktrees/*/gitdir")):
        yield Git(link.parent, Path(os.path.normpath(link.parent / read_line(link))).parent)


def is_attached(git: Git) -> bool:
    return git.checkout is not None and link_of(git.checkout) == git.gitdir.resolve()


def holder(project: Project, branch: str) -> Git | None:
    """The checkout that is on `branch`."""
    for git in (project.git, *linked(project)):
        on_it = checked_out(git.gitdir) == branch
        rebasing = f"refs/heads/{branch}" in (read_line(git.gitdir / kind / "head-name") for kind in REBASES)
        if not ((on_it or rebasing) and git.checkout and git.checkout.is_dir()):
            continue
        if git is not project.git and (owner := link_of(git.checkout)) and not is_attached(git):
            if owner.is_dir():
                continue
            message = f"{branch} is checked out in {git.checkout}, which has lost its link to the repository"
            raise Refused(message, "git worktree repair")
        if not on_it:
            raise Refused(f"{branch} is being rebased in {git.checkout}", command(git, "rebase --continue"))
        return git
    return None


def pathspecs(paths: list[str], *, from_top: bool = False) -> str:
    """For a hint: these very files, whatever their names. With `from_top`, it works from any folder."""
    plain, literal = (":/", ":(top,literal)") if from_top else ("", ":(literal)")
    return shlex.join((literal if re.search(r"^[:!^]|[*?[\\]", path) else plain) + path for path in paths)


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
        stash = command(git, f"stash push --all -- {pathspecs(paths)}")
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
    dirty = [line[3:] for line in git.items(*STATUS)]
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
    if git and project.store.has_name(new, ".gitmodules"):
        changes = project.store.changes(project.store.tree(old), project.store.tree(new))
        if moved := [path for path, change in changes.items() if change.new and change.new.mode == GITLINK]:
            project.say(f"to bring {listing(moved)} along: {command(git, 'submodule update --init --recursive')}")
    return True


def remote_tips(project: Project, remote: str | None = None) -> list[str]:
    """Where the protected branches of a remote, or of every remote, were when we last fetched."""
    prefix = f"refs/remotes/{remote}/" if remote else "refs/remotes/"

    def branch(ref: str) -> str:
        return ref.removeprefix(prefix) if remote else ref.split("/", 3)[-1]

    return [tip for ref, tip in project.store.refs(prefix).items() if project.policy.protects(branch(ref))]
