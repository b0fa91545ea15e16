"""Keeping build output out of the rescue ref, where it would stay for ever."""

import os
import shutil
from pathlib import Path, PurePosixPath

from gitloop.base.files import delete
from gitloop.base.text import listing
from gitloop.git.program import nul_separated
from gitloop.worktrees.checkout import Checkout, Edit

FOLDER = "build-output"
_NAMES = (
    "build",
    "_build",
    "dist",
    "target",
    "coverage",
    "htmlcov",
    ".next",
    ".nuxt",
    ".svelte-kit",
    ".turbo",
    ".yarn",
)
# A folder with less in it is rescued all the same: it costs little, and someone may have written it.
_LEAST_BYTES = 256 << 10


def set_aside(worktree: Checkout, edits: list[Edit]) -> list[Edit]:
    """Move the ignored folders of build output away, in place of the last worktree's. Return the other edits."""
    sizes: dict[str, int] = {}
    for edit in edits:
        if edit.code == "??" and (folder := _output_folder(worktree.path, edit.path)):
            sizes[folder] = sizes.get(folder, 0) + (worktree.path / edit.path).lstat().st_size
    large = [folder for folder, size in sizes.items() if size > _LEAST_BYTES]
    if large:
        asked = nul_separated([f"{folder}/" for folder in large])
        found = worktree.git.run("--no-literal-pathspecs", "check-ignore", "-z", "--stdin", stdin=asked, ok=(0, 1))
        large = [folder for folder in large if f"{folder}/" in found.split("\0")]
    if not large:
        return edits
    aside = worktree.project.outside / FOLDER
    delete(aside)
    for folder in large:
        (aside / folder).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(worktree.path / folder, aside / folder)
    worktree.project.say(f"{worktree.name}: its build output ({listing(large)}) is in {aside}, until another's comes")
    return [edit for edit in edits if not edit.path.startswith(tuple(f"{folder}/" for folder in large))]


def _output_folder(root: Path, path: str) -> str | None:
    outermost_first = reversed(PurePosixPath(path).parents[:-1])
    for folder in outermost_first:
        if folder.name in _NAMES or os.path.exists(root / folder / "CMakeCache.txt"):
            return str(folder)
    return None
