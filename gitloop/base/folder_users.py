"""Which other processes work in a folder."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def _working_in(folders: tuple[Path, ...]) -> Iterator[list[str]]:
    """Yield the command line of each other process whose working folder is inside one of these."""
    real = [folder.resolve() for folder in folders]
    for pid, cwd in _working_folders():
        if cwd and pid != os.getpid() and any(Path(cwd).is_relative_to(folder) for folder in real):
            import psutil

            with suppress(psutil.NoSuchProcess):
                yield psutil.Process(pid).as_dict(["cmdline"])["cmdline"] or ["?"]


def _working_folders() -> Iterator[tuple[int, str | None]]:
    # Every landing asks, and psutil would take a tenth of its time.
    if sys.platform == "linux":
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError):
                yield int(pid), os.readlink(f"/proc/{pid}/cwd")
    else:
        import psutil

        yield from ((process.pid, process.info["cwd"]) for process in psutil.process_iter(["cwd"]))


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
