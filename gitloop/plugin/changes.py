"""A change that can be shown before it is made."""

import shlex
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from gitloop.base.errors import Refused
from gitloop.base.files import replace
from gitloop.base.programs import call
from gitloop.base.text import tail
from gitloop.plugin import contents


class PlannedChange(NamedTuple):
    what: str
    do: Callable[[], object]


def complaint(*argv: str) -> str | None:
    """Run a client's command. Returns the end of what it said, if it failed."""
    done = call(argv)
    return tail((done.stdout + done.stderr).decode(errors="replace"), 10) if done.returncode else None


def running(*argv: str) -> PlannedChange:
    def run() -> None:
        if (said := complaint(*argv)) is not None:
            raise Refused(f"{shlex.join(argv)} failed:\n{said}", "fix that, then run the same command again")

    return PlannedChange(f"run {shlex.join(argv)}", run)


def writing_plugin(folder: Path) -> list[PlannedChange]:
    def write() -> None:
        wanted = {folder / path: data for path, data in contents.files().items()}
        for path, data in wanted.items():
            replace(path, data)
        for path in [path for path in folder.rglob("*") if path.is_file() and path not in wanted]:
            path.unlink()

    return [] if contents.is_current(folder) else [PlannedChange(f"write the plugin to {folder}", write)]


def removing(path: Path) -> list[PlannedChange]:
    def remove() -> None:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()

    return [PlannedChange(f"remove {path}", remove)] if path.exists() or path.is_symlink() else []
