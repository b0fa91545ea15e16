"""Which other processes work in a folder."""

import os
from collections.abc import Iterator
from pathlib import Path


def _working_in(folders: tuple[Path, ...]) -> Iterator[list[str]]:
    import psutil

    real = [folder.resolve() for folder in folders]
    for process in psutil.process_iter(["cwd", "cmdline"]):
        if (cwd := process.info["cwd"]) and any(map(Path(cwd).is_relative_to, real)):
            yield process.info["cmdline"] or ["?"]


def anyone(folder: Path) -> str | None:
    """The name of a program whose working folder is inside `folder`."""
    return next((os.path.basename(words[0]) for words in _working_in((folder,))), None)


def git_runs(*folders: Path) -> bool:
    """The git that only waits for `git loop` holds no lock, and does not count."""
    return any(_is_git(words[0]) and not _is_launcher(words) for words in _working_in(folders))


def _is_git(program: str) -> bool:
    return os.path.basename(program) in ("git", "git.exe")


def _is_launcher(words: list[str]) -> bool:
    rest = words[1:]
    while rest[:1] in (["-C"], ["-c"]):
        rest = rest[2:]
    return rest[:1] == ["loop"]
