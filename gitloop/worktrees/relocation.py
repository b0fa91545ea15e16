"""Setting up a repository that was moved, renamed or copied. Its worktrees lie outside it, and did not come along.

Only the very folder that made them takes them over. A copy gets its own, and never touches the original's.
"""

import json
import os
import shutil
from pathlib import Path

from gitloop.base import locks, places
from gitloop.base.errors import Refused
from gitloop.base.files import read_line, replace
from gitloop.git import checkouts, hooks
from gitloop.git.repository import PREFIX, Place
from gitloop.ledger.project import Project
from gitloop.worktrees.worktree import Worktree


def mark(project: Project, folder: str | None = None) -> None:
    """Note where the repository is. A new folder's name is random, so that a later clone at this path has another."""
    place = Place(str(project.store.path), _identity(project), folder or _new_folder(project))
    project.remember("place", json.dumps(place))


def _identity(project: Project) -> str:
    """Return the device and inode of our local folder. A rename keeps them, and no copy has them."""
    info = project.local.stat()
    return f"{info.st_dev}:{info.st_ino}"


def _new_folder(project: Project) -> str:
    return f"{project.name}-{os.urandom(4).hex()}"


def settle(project: Project) -> None:
    """Bring the worktrees and hooks in line with where the repository now is.

    The new place is noted last, so after a crash all of this is repeated.
    """
    if not os.access(project.local, os.W_OK):
        return  # Then no command can lock a task, which comes before touching its worktree.
    try:
        with locks.hold(project.local / "place.lock"):
            if project.place is None:
                _retrace(project)
            if (old := project.place) and old.gitdir != str(project.store.path):
                _settle(project, old)
    except OSError as error:
        hint = "fix that, then run the same command again"
        raise Refused(f"this repository was moved or copied, and cannot be set up here: {error}", hint) from error


def _retrace(project: Project) -> None:
    """Rebuild a damaged note of the repository's place.

    A worktree or a room tells the folder, and its link tells where the repository was.
    """
    root = project.store.path
    for gitdir in (*root.glob(f"worktrees/{PREFIX}*"), *project.local.glob("rooms/*/")):
        checkout = (gitdir / read_line(gitdir / "gitdir")).parent
        folder = next((above for above in checkout.parents if above.parent == places.checkouts_folder()), checkout)
        inside = gitdir.relative_to(root)
        link = checkouts.link_of(checkout)
        if link and link.match(inside.as_posix()) and folder.parent.resolve() == places.checkouts_folder().resolve():
            if link == gitdir.resolve():
                mark(project, folder.name)
            else:
                old_root = link.parents[len(inside.parts) - 1]
                project.remember("place", json.dumps(Place(str(old_root), "", folder.name)))
            return
    mark(project)


def _settle(project: Project, old: Place) -> None:
    before = Path(old.gitdir, "loop", "place")
    twin = before.is_file() and json.dumps(old.folder).encode() in before.read_bytes()
    if twin and before.parent.samefile(project.local):
        return  # One repository, mounted in two places.
    renamed = not twin and old.identity == _identity(project)
    folder = old.folder if renamed else _new_folder(project)
    names = {path.name.removeprefix(PREFIX) for path in project.store.path.glob(f"worktrees/{PREFIX}*")}
    for state in project.local.glob("run/*"):
        name = state.name
        if name not in names and not (state / "worktree").exists():
            continue
        worktree = Worktree(project, name)
        if not twin and not worktree.path.is_dir() and worktree.usual_path.is_dir():
            worktree = _placed_at(worktree, worktree.usual_path)  # It was moved along with the repository.
        if not renamed:
            theirs = worktree.path
            ours = project.outside.with_name(folder) / "tasks" / name / project.checkout_name
            # With no original in sight this may be a move to another disk, and the edits are needed here.
            if not twin and theirs.is_dir():
                shutil.copytree(theirs, ours, symlinks=True, ignore=_special_files)
            worktree = _placed_at(worktree, ours)
        if worktree.path.is_dir() and worktree.gitdir.is_dir():
            worktree.link()
    if twin:
        project.remember("clone", os.urandom(8).hex())
    hooks.follow_move(project)
    mark(project, folder)
    project.__dict__.pop("outside", None)


def _placed_at(worktree: Worktree, path: Path) -> Worktree:
    worktree.local.worktree = str(path)
    if worktree.gitdir.is_dir():
        replace(worktree.gitdir / "gitdir", bytes(path / ".git") + b"\n")
    return Worktree(worktree.project, worktree.name)


def _special_files(folder: str, names: list[str]) -> list[str]:
    """Return the sockets and pipes among `names`, which cannot be copied."""
    return [name for name in names if Path(folder, name).is_socket() or Path(folder, name).is_fifo()]
