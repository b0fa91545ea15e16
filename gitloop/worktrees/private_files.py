"""The files in a worktree that we or setup put there. They enter no checkpoint, whatever .gitignore says.

A file that setup made, such as a lock file, becomes part of the change once it is edited.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from gitloop.core.paths import is_rebuilt
from gitloop.ledger.project import Project


class PrivateFiles:
    def __init__(self, project: Project, task: str, checkout: Path) -> None:
        self._project = project
        self._checkout = checkout
        self._always = f"run/{task}/private"
        self._made = f"run/{task}/made-by-setup"

    def add(self, paths: Iterable[str]) -> None:
        """Keep `paths` out of every checkpoint, even once they are edited."""
        if new := set(paths):
            self._project.remember(self._always, "\0".join(["", *(self._listed() | new), ""]))

    def add_from_setup(self, paths: list[str]) -> None:
        """Keep `paths` out until they are edited, or for good if they lie in a folder of dependencies or caches."""
        rebuilt = in_rebuilt_folders(self._checkout, paths)
        self.add(rebuilt)
        if stamps := {path: self._stamp(path) for path in paths if path not in rebuilt}:
            self._project.remember(self._made, json.dumps(self._stamps() | stamps))

    def paths(self) -> set[str]:
        return self._listed() | self.as_setup_left_them()

    def as_setup_left_them(self) -> set[str]:
        return {path for path, stamp in self._stamps().items() if self._stamp(path) == stamp}

    def perhaps_edited(self) -> set[str]:
        """Return the paths that stay out even when edited, and that no tool makes again."""
        listed = self._listed()
        return listed - in_rebuilt_folders(self._checkout, listed)

    def forget(self) -> None:
        for name in (self._always, self._made):
            self._project.remember(name, None)

    def _listed(self) -> set[str]:
        return set((self._project.recall(self._always) or "").split("\0")) - {""}

    def _stamps(self) -> dict[str, str]:
        stamps: dict[str, str] = json.loads(self._project.recall(self._made) or "{}")
        return stamps

    def _stamp(self, path: str) -> str:
        place = self._checkout / path
        if place.is_symlink():
            return f"link to {os.readlink(place)}"
        if not place.is_file():
            return "no file"
        with place.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def in_rebuilt_folders(checkout: Path, paths: Iterable[str]) -> set[str]:
    """Return those of `paths` that lie in a folder of dependencies or caches."""
    folders = {path: PurePosixPath(path).parents[:-1] for path in paths}
    rebuilt = {folder for folder in set().union(*folders.values()) if is_rebuilt_folder(checkout / folder)}
    return {path for path, above in folders.items() if not rebuilt.isdisjoint(above)}


def is_rebuilt_folder(folder: Path) -> bool:
    return is_rebuilt(folder.name, lambda tag: (folder / tag).exists())
