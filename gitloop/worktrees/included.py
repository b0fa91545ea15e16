"""Giving a checkout the untracked files that the user wants in every one."""

import hashlib
import os
import shutil
from collections.abc import Mapping
from pathlib import Path


def copy_into(root: Path, files: Mapping[str, Path]) -> None:
    """Copy each of `files` to its path under `root`. A link stays a link, if it then leads to something here."""
    links = {}
    for path, source in files.items():
        place = root / path
        # A link in the checkout must not lead the copy somewhere else.
        if place.resolve() != root.resolve() / path:
            continue
        place.parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink():
            place.unlink(missing_ok=True)
            place.symlink_to(os.readlink(source))
            links[place] = source
        else:
            shutil.copy(source, place)
    for place, source in links.items():
        is_here = place.exists() and place.resolve().is_relative_to(root.resolve())
        if source.exists() and not is_here:
            place.unlink()
            if source.is_file():
                shutil.copy(source, place)
            else:
                place.symlink_to(source.resolve())


def stamp(file: Path) -> str:
    """Return what changes whenever this file or link does."""
    return hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else f"link to {os.readlink(file)}"
