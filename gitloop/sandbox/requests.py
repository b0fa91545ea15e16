"""How a job asks its driver for a verdict: through two folders, since files pass through every client's sandbox.

The job makes an empty file in the one that it may write. The driver only lists that folder, and answers under the same
name in the other, which the job may only read.
"""

import json
import os
import re
import shlex
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from gitloop.base.errors import Refused
from gitloop.base.files import delete, replace
from gitloop.base.programs import own_command
from gitloop.git.filters import with_setting
from gitloop.sandbox.jobs import Confinement

VARIABLE = "GIT_LOOP_CHECK"
_POLL_SECONDS = 0.05


class Desk:
    """The driver's side."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._asked, self._answers = folder / "asked", folder / "answers"
        self._answered: set[str] = set()

    def open(self, confinement: Confinement | None) -> Confinement | None:
        """Make the folders anew, and return `confinement` with them."""
        delete(self.folder)
        for folder in (self._asked, self._answers):
            folder.mkdir(0o700, parents=True)
        if confinement is None:
            return None
        return confinement._replace(
            writable=(*confinement.writable, self._asked), readable=(*confinement.readable, self._answers)
        )

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return `env` with the way to this desk. The alias finds us even where a login shell has reset PATH."""
        alias = with_setting(env, "alias.loop=!" + shlex.join(own_command()))
        return {**env, **alias, VARIABLE: str(self.folder)}

    def close(self) -> None:
        delete(self.folder)

    def waiting(self) -> list[str]:
        with suppress(OSError):
            names = set(os.listdir(self._asked)) - self._answered
            return [name for name in names if re.fullmatch(r"[0-9a-f]{16}", name)][:100]
        return []

    def answer(self, names: list[str], reply: dict[str, Any]) -> None:
        self._answered.update(names)
        for name in names:
            replace(self._answers / name, json.dumps(reply).encode())

    @contextmanager
    def job_paused(self) -> Iterator[None]:
        """Stop every process of the job that was given this desk, so that its files hold still."""
        import psutil

        def is_the_jobs(process: psutil.Process) -> bool:
            with suppress(psutil.Error):
                return process.environ().get(VARIABLE) == str(self.folder)
            return False

        def members(root: psutil.Process) -> list[psutil.Process]:
            with suppress(psutil.Error):
                return [*([root] if is_the_jobs(root) else []), *root.children(recursive=True)]
            return []

        keepers = [child for child in psutil.Process().children() if any(map(is_the_jobs, members(child)))]
        if not keepers:
            raise Refused("the job that asked is gone", "git loop check")
        paused: set[psutil.Process] = set()
        try:
            while more := {process for keeper in keepers for process in members(keeper)} - paused:
                paused |= more
                for process in more:
                    with suppress(psutil.Error):
                        process.suspend()
            yield
        finally:
            # The youngest first, so that no parent wakes to find its child stopped.
            for process in sorted(paused, key=lambda process: -process.pid):
                with suppress(psutil.Error):
                    process.resume()


def ask() -> dict[str, Any]:
    """Ask from inside a job, and wait for the answer."""
    folder, name = Path(os.environ.get(VARIABLE, "")), os.urandom(8).hex()
    answers = folder / "answers"
    if not (os.environ.get(VARIABLE) and answers.is_dir()):
        raise Refused("this is for a worker, during a round of a task that has no steps", "git loop verify NAME")
    (folder / "asked" / name).touch()
    while not (answers / name).exists():
        if not answers.is_dir():
            raise Refused("the round is over", "git loop status")
        time.sleep(_POLL_SECONDS)
    return dict(json.loads((answers / name).read_bytes()))
