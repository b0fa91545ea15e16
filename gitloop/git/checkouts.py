"""What git's own files say of a checkout: its branch, its unfinished merge, and its link to the repository."""

import os
from collections.abc import Iterator
from pathlib import Path

from gitloop.base.files import read_line
from gitloop.git.program import Git


def checked_out(gitdir: Path) -> str | None:
    """Return the branch that a checkout is on, or None if its HEAD is detached."""
    head = read_line(gitdir / "HEAD")
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref: refs/heads/") else None


def merge_heads(git: Git) -> list[str]:
    """Return the commits that an unfinished merge in this checkout is bringing in."""
    return read_line(git.gitdir / "MERGE_HEAD").split()


def link_of(checkout: Path) -> Path | None:
    """Return the gitdir that a checkout's .git file names."""
    link = checkout / ".git"
    if link.is_symlink() or not link.is_file() or link.stat().st_size > 8192:
        return None
    text = os.fsdecode(link.read_bytes()).rstrip("\r\n")
    named = text.startswith("gitdir: ") and "\0" not in text
    return Path(os.path.realpath(checkout / text.removeprefix("gitdir: "))) if named else None


def linked(gitdir: Path) -> Iterator[Git]:
    """Yield the worktrees that the repository lists. A copy of a repository lists the original's."""
    for link in sorted(gitdir.glob("worktrees/*/gitdir")):
        dot_git = Path(os.path.normpath(link.parent / read_line(link)))
        yield Git(link.parent, dot_git.parent)


def is_attached(git: Git) -> bool:
    """Return True if the checkout's .git file points back to this gitdir."""
    return git.checkout is not None and link_of(git.checkout) == git.gitdir.resolve()
