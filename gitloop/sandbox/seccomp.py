"""A system call filter for what neither mounts nor Landlock can refuse. Imported by the keeper."""

import os
import struct
import sys

from gitloop.base.posix_only import refuse_windows
from gitloop.sandbox import linux

if sys.platform == "win32":
    refuse_windows()

# The audit number of each architecture, then socket, socketpair and the first of the three keyring calls.
_MACHINES = {"x86_64": (0xC000003E, 41, 53, 248), "aarch64": (0xC00000B7, 198, 199, 217)}
_IO_URING_SETUP = 425
_UNIX, _INET, _INET6, _NETLINK = 1, 2, 10, 16
_STREAM, _SEQPACKET = 1, 5
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24
_ALLOW, _DENY, _ABSENT = 0x7FFF0000, 0x50000 | 13, 0x50000 | 38


def works() -> bool:
    return os.uname().machine in _MACHINES and struct.calcsize("P") == 8


def install(*, internet: bool, unix: bool) -> None:
    """Refuse the kernel's keyrings, and sockets but of the kinds named. Others, such as vsock, ignore namespaces."""
    if not works():
        return
    architecture, socket, socketpair, keyring = _MACHINES[os.uname().machine]
    families = [_NETLINK]
    if unix:
        families += [_UNIX]
    if internet:
        families += [_INET, _INET6]
    # Another architecture's calls, and io_uring, would be ways around the rules that follow.
    steps = [_step(_LOAD, _ARCHITECTURE), _step(_IF_EQUAL, architecture, skip_if=1), _step(_RETURN, _ABSENT)]
    steps += [_step(_LOAD, _NUMBER), _step(_IF_AT_LEAST, 1 << 30, skip_unless=1), _step(_RETURN, _ABSENT)]
    for number in (_IO_URING_SETUP, keyring, keyring + 1, keyring + 2):
        steps += _when(number, [_step(_RETURN, _ABSENT)])
    steps += _when(socket, [_step(_LOAD, _FIRST_ARGUMENT), *_only(families)])
    if not unix:
        # One of a pair of datagram sockets can still send to any path.
        steps += _when(socketpair, [_step(_LOAD, _SECOND_ARGUMENT), _step(_AND, 15), *_only([_STREAM, _SEQPACKET])])
    program = b"".join([*steps, _step(_RETURN, _ALLOW)])
    linux.prctl(linux.SET_SECCOMP, 2, struct.pack("HP", len(steps) + 1, linux.address(program)))


def _step(code: int, value: int, skip_if: int = 0, skip_unless: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if, skip_unless, value)


def _when(value: int, steps: list[bytes]) -> list[bytes]:
    return [_step(_IF_EQUAL, value, skip_unless=len(steps)), *steps]


def _only(values: list[int]) -> list[bytes]:
    """Return steps that allow the call if the loaded value is one of `values`, and deny it otherwise."""
    steps = []
    for value in values:
        steps += _when(value, [_step(_RETURN, _ALLOW)])
    return [*steps, _step(_RETURN, _DENY)]
