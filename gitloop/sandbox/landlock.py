"""Landlock rules for a job. Imported by the keeper.

A rule can only grant, and grants on a whole tree. To leave a path out, we grant on each of its siblings instead.
"""

from __future__ import annotations

import os
import stat
import struct
import sys

from gitloop.sandbox import linux

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gitloop.sandbox.job_spec import Layer

# The version of Landlock that first controls each of these.
TRUNCATION, TCP, SCOPES, SOCKET_PATHS = 3, 4, 6, 9

_CREATE, _ADD_RULE, _RESTRICT = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _LIST = 1, 1 << 1, 1 << 2, 1 << 3
_MAKE_DEVICES = 1 << 6 | 1 << 11
_REFER, _TRUNCATE, _DEVICE_CONTROL, _CONNECT = 1 << 13, 1 << 14, 1 << 15, 1 << 16
_ON_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _DEVICE_CONTROL | _CONNECT
_ABSTRACT_SOCKETS, _SIGNALS = 1, 2
_BIND_AND_CONNECT = 3
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty")
# Shared with the host, unless we have mounted the job's own.
_MOUNTED_DEVICES = ("/dev/ptmx", "/dev/pts", "/dev/shm")


def version() -> int:
    """Return the kernel's version of Landlock, or 0 if it has none."""
    try:
        return linux.call("syscall", _CREATE, None, 0, 1)
    except OSError:
        return 0


def shut_abstract_sockets() -> None:
    """Cut this process off from the host's abstract sockets, where Landlock can.

    The ruleset has no rule about files, which would forbid bubblewrap its mounts.
    """
    if version() >= SCOPES:
        _apply(_ruleset(0, 0, _ABSTRACT_SOCKETS))


def restrict(layers: list[Layer], *, mounted: bool, without_tcp: bool) -> None:
    """Limit this process to the access that `layers` give.

    `mounted` says that the layers are in place as mounts, which already hide what is to be hidden.
    """
    known = version()
    later = ((2, _REFER), (TRUNCATION, _TRUNCATE), (5, _DEVICE_CONTROL), (SOCKET_PATHS, _CONNECT))
    handled = (_REFER - 1) | sum(right for since, right in later if known >= since)
    network = _BIND_AND_CONNECT if without_tcp and known >= TCP else 0
    ruleset = _ruleset(handled, network, _ABSTRACT_SOCKETS | _SIGNALS if known >= SCOPES else 0)
    read = _EXECUTE | _READ_FILE | _LIST
    write = handled & ~_MAKE_DEVICES

    devices = _DEVICES + _MOUNTED_DEVICES if mounted else _DEVICES
    rights = {"/": read, "/dev": 0} | dict.fromkeys(devices, write)
    for path, access, _ in layers:
        if access == "write" or (mounted and access in ("private", "copy")):
            rights[path] = write
        elif access == "read" and (not mounted or path.startswith("/dev/")):
            rights[path] = read
        elif access in ("hide", "private") and not mounted:
            rights[path] = 0

    def grant(path: str, allowed: int) -> None:
        below = path.rstrip("/") + "/"
        if not any(other.startswith(below) and allowed & ~less for other, less in rights.items()):
            _allow(ruleset, path, allowed)
            return
        _allow(ruleset, path, allowed & _LIST)
        if not (os.access(path, os.R_OK) and os.path.isdir(path)):
            return
        for name in os.listdir(path):
            if below + name not in rights:
                grant(below + name, allowed)

    for path, allowed in rights.items():
        if allowed:
            grant(path, allowed)
    _apply(ruleset)


def _ruleset(handled: int, network: int, scopes: int) -> int:
    return linux.call("syscall", _CREATE, struct.pack("3Q", handled, network, scopes), 24, 0)


def _allow(ruleset: int, path: str, allowed: int) -> None:
    if sys.platform != "linux":
        raise OSError("only Linux has Landlock")
    try:
        # A link is never followed: it may lead to something hidden.
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError:
        return
    mode = os.fstat(descriptor).st_mode
    if not stat.S_ISDIR(mode):
        allowed &= _ON_FILES
    if allowed and not stat.S_ISLNK(mode):
        linux.call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, descriptor), 0)
    os.close(descriptor)


def _apply(ruleset: int) -> None:
    linux.call("syscall", _RESTRICT, ruleset, 0)
    os.close(ruleset)
