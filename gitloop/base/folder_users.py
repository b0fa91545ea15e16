"""Which other processes work in a folder."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def _working_in(folders: tuple[Path, ...]) -> Iterator[list[str]]:
    """Yield the command line of each other process whose working folder is inside one of these."""
    import psutil

    real = [folder.resolve() for folder in folders]
    for process in psutil.process_iter(["cwd"]):
        cwd = process.info["cwd"]
        if cwd and process.pid != os.getpid() and any(Path(cwd).is_relative_to(folder) for folder in real):
            with suppress(psutil.NoSuchProcess):
                yield process.as_dict(["cmdline"])["cmdline"] or ["?"]


def anyone(folder: Path) -> str | None:
    """Return the name of a program whose working folder is inside `folder`, other than this command."""
    others = (words for words in _working_in((folder,)) if not (_is_git(words[0]) and _is_launcher(words)))
    return next((os.path.basename(words[0]).lstrip("-") for words in others), None)


def git_runs(*folders: Path) -> bool:
    """Return True if git is running in one of these folders.

    The git that only waits for `git loop` holds no lock, and does not count.
    """
    return any(_is_git(words[0]) and not _is_launcher(words) for words in _working_in(folders))


def _is_git(program: str) -> bool:
    return os.path.basename(program) in ("git", "git.exe")


def _is_launcher(words: list[str]) -> bool:
    rest = words[1:]
    while rest[:1] in (["-C"], ["-c"]):
        rest = rest[2:]
    return rest[:1] == ["loop"]
