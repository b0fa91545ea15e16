"""Ten ports for each task, so that the dev servers of two tasks can run side by side."""

import zlib

from gitloop.base import locks
from gitloop.git.repository import PREFIX
from gitloop.ledger.local_state import LocalState
from gitloop.worktrees.checkout import Checkout

# Above the ports that servers usually take, and below those that systems hand out.
_FIRST_PORTS = range(20_000, 30_000, 10)


def variables(checkout: Checkout) -> dict[str, str]:
    """Return the variables that name the task's first port. It keeps that port for as long as it has a worktree."""
    port = checkout.local.port or _assign(checkout)
    return {"PORT": port, "GIT_LOOP_PORT": port}


def _assign(checkout: Checkout) -> str:
    project = checkout.project
    with locks.hold(project.local / "worktrees.lock"):
        names = (gitdir.name.removeprefix(PREFIX) for gitdir in project.store.path.glob(f"worktrees/{PREFIX}*"))
        taken = {LocalState(project, name).port for name in names}
        # Beginning where its path says makes it unlikely to meet a task of another repository.
        start = zlib.crc32(bytes(checkout.path)) % len(_FIRST_PORTS)
        ports = [str(port) for port in (*_FIRST_PORTS[start:], *_FIRST_PORTS[:start])]
        port = next((port for port in ports if port not in taken), ports[0])
        checkout.local.port = port
    return port
