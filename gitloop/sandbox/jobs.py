"""A job, what it may reach and how it ended. A job is a program that we do not trust: a worker, setup or a check."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

Ending = Literal["exited", "timeout", "stopped"]
NOTHING_ENFORCED = "no sandbox: nothing was enforced"


class Confinement(NamedTuple):
    """What a job may reach. The rest of the machine is read-only, and the usual credentials are hidden."""

    writable: tuple[Path, ...]
    # The whole network. Without it, only `hosts`.
    network: bool
    hosts: tuple[str, ...] = ()
    # Inside a writable folder, yet not to be changed: a worktree's `.git` file, an agent's settings.
    read_only: tuple[Path, ...] = ()
    # Must be readable even when it lies under a hidden or private folder such as /tmp: the repository.
    readable: tuple[Path, ...] = ()
    # Unreadable, beyond the usual credentials: signing keys, other tasks' transcripts.
    hidden: tuple[Path, ...] = ()
    # Paths at which something else is shown, read-only, where the sandbox can mount.
    aliases: Mapping[Path, Path] = {}
    # Links among those aliases that show as the folder itself, for tools that would write down where a link leads.
    mounted_links: tuple[Path, ...] = ()
    # Settings that hold a credential, each with the text that the job reads in its place.
    stand_ins: Mapping[Path, str] = {}
    # Names or globs of credential variables that the job may see.
    variables: tuple[str, ...] = ()
    # Our own folder for package caches, and whether this job (setup) may fill it for later ones.
    cache: Path | None = None
    fills_cache: bool = False


class Job(NamedTuple):
    argv: tuple[str, ...]
    cwd: Path
    # Receives stdout and stderr as they come.
    log: Path
    timeout: float
    # None runs it with no sandbox.
    confinement: Confinement | None
    stdin: bytes = b""
    env: Mapping[str, str] = {}
    # Held until the job's last process is gone, even if we are killed first.
    lock: Path | None = None
    # Shell lines that start private services first.
    services: tuple[str, ...] = ()
    # Variables of ours that it does not get.
    without: tuple[str, ...] = ()
    # It gets a terminal that is relayed to the user's, in place of `stdin`.
    interactive: bool = False


class Outcome(NamedTuple):
    ending: Ending
    status: int
    seconds: float
    # One line for the evidence: the sandbox that ran it, what that enforced, and what it could not.
    enforced: str
    # The hosts that it asked for in vain.
    refused: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return self.ending == "exited" and self.status == 0


def shell(line: str) -> tuple[str, ...]:
    return ("/bin/sh", "-c", line)
