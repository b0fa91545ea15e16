"""Keeping the user's own checkout out of a check, by whatever road the check gets there.

Inside the sandbox, the checkout's path shows the room's files, read-only. Only the repository and the user's
installed dependencies stay as they are. A sandbox that cannot mount just hides the checkout.
"""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from gitloop.checks.rooms import Room
from gitloop.core.checks import Check
from gitloop.git import checkouts
from gitloop.git.repository import PREFIX
from gitloop.ledger.project import Project
from gitloop.sandbox.jobs import Confinement

# Each is a mount. A checkout with more entries at its top shows as empty.
_MOST_ENTRIES = 1000


def in_place_of_checkouts(project: Project, room: Room, check: Check, confinement: Confinement) -> Confinement:
    """Return `confinement`, with the room in place of each of the user's checkouts."""
    named = "\n".join([check.command, *check.runs, *os.environ.values()])
    needed = [project.store.path, project.outside, *confinement.writable, *map(Path, check.files)]
    emptied, kept = [], []
    aliases: dict[Path, Path] = {}
    for checkout in _checkouts(project):
        own = [path for path in needed if checkout in path.parents]
        own += _dependencies(checkout, room.path, named)
        entries = dict(_entries(checkout, room.path, own))
        if len(entries) <= _MOST_ENTRIES:
            aliases |= entries
        emptied.append(checkout)
        kept += own
    if project.git.checkout in emptied:
        # There, git is to list the checkpoint's files, and not the user's.
        aliases |= {project.store.path / name: room.gitdir / name for name in ("HEAD", "index")}
    # A secret that is out of sight anyway must not get a mount point in the room.
    hidden = (path for path in confinement.hidden if _is_under(path, kept) or not _is_under(path, emptied))
    return confinement._replace(
        readable=(*confinement.readable, *kept), hidden=(*hidden, *emptied), aliases={**confinement.aliases, **aliases}
    )


def _checkouts(project: Project) -> list[Path]:
    """Return the user's checkouts. One that holds the home folder holds their tools too, and is left alone."""
    own = (
        git
        for git in (project.git, project.here, *checkouts.linked(project.store.path))
        if not git.gitdir.name.startswith(PREFIX)
    )
    found = {git.checkout.resolve() for git in own if git.checkout and git.checkout.is_dir()}
    found = {path for path in found if not Path.home().resolve().is_relative_to(path)}
    return [path for path in found if found.isdisjoint(path.parents)]


def _dependencies(checkout: Path, room: Path, named: str) -> set[Path]:
    """Return the checkout's dependency folders that the check or a variable names, or that the room lacks."""
    paths = [checkout / path for path in re.findall(rf"{re.escape(str(checkout))}/([^\s:;'\"]+)", named)]
    folders = {folder for path in paths for folder in (path, *path.parents) if checkout in folder.parents}
    folders |= {checkout / name for name in set(os.listdir(checkout)) - set(os.listdir(room))}
    return {folder for folder in folders if _holds_dependencies(folder)}


def _holds_dependencies(folder: Path) -> bool:
    return folder.name == "node_modules" or any(os.path.exists(folder / tag) for tag in ("pyvenv.cfg", "conda-meta"))


def _entries(place: Path, source: Path, kept: list[Path]) -> Iterator[tuple[Path, Path]]:
    """Yield each path under `place` with the room's entry to show there, going round the kept paths."""
    for name in os.listdir(source):
        if place / name in kept:
            continue
        if not any(place / name in path.parents for path in kept):
            yield place / name, source / name
        elif (source / name).is_dir() and not (source / name).is_symlink():
            yield from _entries(place / name, source / name, kept)


def _is_under(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)
