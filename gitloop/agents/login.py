"""Keep a task's copy of a login in step with the user's.

A refresh can void the old token, so new tokens go back to the user and on to other tasks. Nothing else goes back:
some login files can name a command, which would then run outside the sandbox.
"""

import getpass
import json
import re
import shlex
import time
from base64 import urlsafe_b64decode
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from gitloop.agents import files
from gitloop.base import locks
from gitloop.base.places import checkouts_folder
from gitloop.base.programs import call

_TOKEN = re.compile(r"(access|refresh|id)(_?token)?(_?expires_?at)?|expir\w+|last_refresh", re.IGNORECASE)
# Clients refresh this long before a token expires.
_EARLY_SECONDS = 300
# One that has not refreshed by then is not going to.
_PATIENCE_SECONDS = 20


def take_back(users: Path, ours: Path) -> None:
    """Give the user any tokens that are newer in our copy."""
    # The client may be half way through writing it; the next call will see the rest.
    with suppress(OSError, ValueError, RecursionError):
        changed = ours.lstat().st_mtime_ns
        if changed > users.stat().st_mtime_ns:
            old = json.loads(users.read_bytes())
            new = _with_tokens(old, json.loads(files.tail(ours)))
            if new != old:
                files.replace(users.resolve(), json.dumps(new, indent=2).encode(), min(changed, time.time_ns()))


def hand_over(users: Path, ours: Path) -> None:
    """Copy the user's login, unless our copy is as new."""
    # With no login file, the client uses its variables, or says that it is not logged in.
    with suppress(OSError):
        changed = users.stat().st_mtime_ns
        if not ours.exists() or changed > ours.lstat().st_mtime_ns:
            files.replace(ours, users.read_bytes(), changed)


def match_keychain(item: str, ours: Path) -> None:
    """Bring our copy and an item of macOS's keychain in step. A job can reach neither the keychain nor its files."""
    account = ["-s", item, "-a", getpass.getuser()]
    theirs = call(["security", "find-generic-password", *account, "-w"]).stdout.strip()
    mine = files.tail(ours)
    with suppress(OSError, ValueError, RecursionError):
        if _expiry(mine) > _expiry(theirs) > 0:
            new = json.dumps(_with_tokens(json.loads(theirs), json.loads(mine))).encode()
            # On its command line, other users could see it.
            line = shlex.join(["add-generic-password", "-U", *account, "-X", new.hex()])
            call(["security", "-i"], stdin=f"{line}\n".encode())
        elif _expiry(theirs) > _expiry(mine):
            files.replace(ours, theirs, 0)


def _expiry(login: bytes) -> float:
    """Return when a login's access token expires, in seconds since the epoch, or 0 if it does not say."""
    if token := re.search(rb'"access_?token"\s*:\s*"ey[\w-]+\.([\w-]+)\.', login, re.IGNORECASE):
        with suppress(ValueError):
            login = urlsafe_b64decode(token[1] + b"==")
    stated = re.search(rb'"(?:exp|expires|expires_?at|expiry_date)"\s*:\s*(\d{1,15})', login, re.IGNORECASE)
    moment = int(stated[1]) if stated else 0
    return moment / 1000 if moment > 10**11 else moment


class Queue:
    """Lets clients that would all refresh one expired login start one at a time. A refresh token works once."""

    def __init__(self, folder: Path, names: Sequence[str], share: Callable[[], None]) -> None:
        self._logins = [folder / name for name in names]
        self._lock = checkouts_folder() / "turns" / f"login-{folder.name}"
        self._share = share
        self._held = ExitStack()
        self._since = 0.0

    def _is_due(self) -> bool:
        return any(0 < _expiry(files.tail(path)) < time.time() + _EARLY_SECONDS for path in self._logins)

    def wait(self, should_stop: Callable[[], bool]) -> None:
        """Return once the login is fresh, or it is this client's turn to refresh it."""
        while self._is_due() and not should_stop():
            with suppress(locks.Busy):
                self._held.enter_context(locks.hold(self._lock, wait=0.2))
                self._since = time.monotonic()
            self._share()
            if self._since:
                break
        self.leave_once_refreshed()

    def leave_once_refreshed(self) -> None:
        if self._since and (not self._is_due() or time.monotonic() - self._since > _PATIENCE_SECONDS):
            self.leave()

    def leave(self) -> None:
        self._since = 0
        self._held.close()


def _with_tokens(old: object, new: object, key: str = "") -> object:
    """Return the JSON value `old` with its tokens and their times taken from `new`, and nothing else."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: _with_tokens(value, new.get(name), name) for name, value in old.items()}
    alike = any(isinstance(old, kind) and isinstance(new, kind) for kind in (str, int | float))
    return new if new and alike and _TOKEN.fullmatch(key) else old
