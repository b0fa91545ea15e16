"""A system call filter for what neither mounts nor Landlock can refuse. Imported by the keeper."""

import os
import struct
import sys

from gitloop.base.posix_only import refuse_windows
from gitloop.sandbox import linux

if sys.platform == "win32":
    refuse_windows()

# The audit number of each architecture, and its numbers for the calls that we filter.
_CALLS = "socket socketpair add_key connect bind listen sendto sendmsg sendmmsg prctl seccomp".split()  # noqa: SIM905
_MACHINES = {
    "x86_64": (0xC000003E, (41, 53, 248, 42, 49, 50, 44, 46, 307, 157, 317)),
    "aarch64": (0xC00000B7, (198, 199, 217, 203, 200, 201, 206, 211, 269, 167, 277)),
}
_IO_URING_SETUP = 425
_UNIX, _INET, _INET6, _NETLINK = 1, 2, 10, 16
_STREAM, _SEQPACKET = 1, 5
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE = 0, 4
_ALLOW, _ASK, _PRETEND, _DENY, _ABSENT = 0x7FFF0000, 0x7FC00000, 0x50000, 0x50000 | 13, 0x50000 | 38
_TCP, _FAST_OPEN, _SET_DUMPABLE = 6, 0x20000000, 4
_SET_FILTER, _NEW_LISTENER = 1, 8


def works() -> bool:
    return os.uname().machine in _MACHINES and struct.calcsize("P") == 8


def _numbers() -> dict[str, int]:
    return dict(zip(_CALLS, _MACHINES[os.uname().machine][1], strict=True))


def brokered() -> dict[int, str]:
    """Return the calls that network/broker.py answers, by number."""
    return {_numbers()[name]: name for name in ("connect", "bind", "listen")}


def install(*, unix: bool, broker: bool = False) -> int:
    """Refuse the kernel's keyrings, and sockets but IP, netlink and perhaps Unix. Others ignore namespaces.

    With `broker`, IP means TCP alone, and the descriptor is returned on which the job's calls are to be answered.
    """
    if not works():
        return -1
    calls = _numbers()
    # Another architecture's calls, and io_uring, would be ways around the rules that follow.
    architecture = _MACHINES[os.uname().machine][0]
    steps = [_step(_LOAD, _ARCHITECTURE), _step(_IF_EQUAL, architecture, skip_if=1), _step(_RETURN, _ABSENT)]
    steps += [_step(_LOAD, _NUMBER), _step(_IF_AT_LEAST, 1 << 30, skip_unless=1), _step(_RETURN, _ABSENT)]
    for number in (_IO_URING_SETUP, *range(calls["add_key"], calls["add_key"] + 3)):
        steps += _when(number, [_step(_RETURN, _ABSENT)])
    internet = [_step(_RETURN, _ALLOW)]
    if broker:
        stream = _when(_STREAM, [_argument(2), *_only([0, _TCP])])
        internet = [_argument(1), _step(_AND, 15), *stream, _step(_RETURN, _DENY)]
        steps += _for_the_broker(calls)
    others = _only([_NETLINK, _UNIX] if unix else [_NETLINK])
    steps += _when(calls["socket"], [_argument(0), *_when(_INET, internet), *_when(_INET6, internet), *others])
    if not unix:
        # One of a pair of datagram sockets can still send to any path.
        steps += _when(calls["socketpair"], [_argument(1), _step(_AND, 15), *_only([_STREAM, _SEQPACKET])])
    program = b"".join([*steps, _step(_RETURN, _ALLOW)])
    described = struct.pack("HP", len(steps) + 1, linux.address(program))
    return linux.call("syscall", calls["seccomp"], _SET_FILTER, _NEW_LISTENER if broker else 0, described)


def _for_the_broker(calls: dict[str, int]) -> list[bytes]:
    steps = []
    for number in brokered():
        steps += _when(number, [_step(_RETURN, _ASK)])
    # With this flag, sending connects.
    for name, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):
        steps += _when(calls[name], [_argument(flags), _step(_AND, _FAST_OPEN), *_only([0])])
    # The broker must be able to read an address from the job's memory.
    stays_readable = _when(_SET_DUMPABLE, [_step(_RETURN, _PRETEND)])
    return steps + _when(calls["prctl"], [_argument(0), *stays_readable, _step(_RETURN, _ALLOW)])


def _argument(index: int) -> bytes:
    return _step(_LOAD, 16 + 8 * index)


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
