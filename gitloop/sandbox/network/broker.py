"""A loopback and a list of ports for a job that has no network of its own, as under Landlock alone.

The kernel stops the job at each `connect`, `bind` and `listen`, and asks us (seccomp_unotify(2)). We make the socket
ourselves, from our own copy of the address, and put it in place of the job's. So what the job does to its memory
meanwhile changes nothing, and Landlock refuses any TCP that we let the job make for itself.
"""

import errno
import fcntl
import os
import select
import socket
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from gitloop.base import hosts
from gitloop.base.posix_only import refuse_windows
from gitloop.sandbox import landlock, seccomp
from gitloop.sandbox.network import proxy
from gitloop.sandbox.network.gateway import Gateway

if sys.platform == "win32":
    refuse_windows()

_RECEIVE, _SEND, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
_CONTINUE = _REPLACE = 1
_NOTICE = struct.Struct("QIIiIQ6Q")


class Call(NamedTuple):
    """A system call at which the job is stopped."""

    id: int
    pid: int
    name: str
    descriptor: int
    pointer: int

    @property
    def path(self) -> str:
        return f"/proc/{self.pid}/fd/{self.descriptor}"


class Broker:
    def __init__(self, gateway: Gateway, notices: int) -> None:
        self._gateway = gateway
        self._notices = notices
        # For each port that the job has bound: its socket's inode, and where that really is.
        self._own: dict[int, tuple[int, hosts.Address]] = {}
        self._bound: set[int] = set()

    def serve(self) -> None:
        """Answer the job's calls until its last process is gone."""
        watched = select.poll()
        watched.register(self._notices, select.POLLIN)
        while watched.poll()[0][1] & select.POLLIN:
            with suppress(OSError):  # The caller was killed or interrupted.
                notice = bytearray(_NOTICE.size)
                fcntl.ioctl(self._notices, _RECEIVE, notice)
                identity, pid, _, number, _, _, descriptor, pointer, *_ = _NOTICE.unpack(notice)
                call = Call(identity, pid, seccomp.brokered()[number], descriptor & 0xFFFFFFFF, pointer)
                fcntl.ioctl(self._notices, _SEND, struct.pack("QqiI", identity, 0, *self._outcome(call)))
        os.close(self._notices)

    def _outcome(self, call: Call) -> tuple[int, int]:
        """Return the call's error, and whether the kernel is to go on with it."""
        if sys.platform != "linux":
            return -errno.EACCES, 0
        try:
            if not os.getxattr(call.path, "system.sockprotoname").startswith(b"TCP"):
                # The job could swap the socket now, so this is safe only where Landlock refuses TCP.
                return (0, _CONTINUE) if landlock.version() >= landlock.TCP else (-errno.EACCES, 0)
            if call.name == "listen":
                # Without a bind, it would listen to the whole network.
                return (0, _CONTINUE) if os.stat(call.path).st_ino in self._bound else (-errno.EACCES, 0)
            family, host, port = _address(call)
            with self._bind(family, port) if call.name == "bind" else self._connect(host, port) as made:
                self._put_in_place(call, made)
            return 0, 0
        except OSError as error:
            return -(error.errno or errno.ECONNREFUSED), 0
        except ValueError:
            return -errno.EINVAL, 0

    def _bind(self, family: int, port: int) -> socket.socket:
        """Bind to loopback, whatever was asked. A port that the host uses is played by another."""
        made = socket.socket(family)
        made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        loopback = "::1" if family == socket.AF_INET6 else "127.0.0.1"
        taken = self._own_address(port)
        try:
            made.bind((loopback, taken[1] if taken else port))
        except OSError:
            if taken:  # By the job itself.
                made.close()
                raise
            made.bind((loopback, 0))
        inode, address = os.fstat(made.fileno()).st_ino, made.getsockname()[:2]
        self._bound.add(inode)
        for known_as in (port or address[1], address[1]):
            self._own[known_as] = (inode, address)
        return made

    def _own_address(self, port: int) -> hosts.Address | None:
        """Return where the job listens on this port, if it still does."""
        if port not in self._own:
            return None
        inode, address = self._own[port]
        with open("/proc/net/tcp6" if ":" in address[0] else "/proc/net/tcp") as table:
            return address if any(line.split()[9] == str(inode) for line in table) else None

    def _connect(self, host: str, port: int) -> socket.socket:
        host = hosts.canonical(host)
        if hosts.is_local(host) and (own := self._own_address(port)):
            return socket.create_connection(own, 5)
        if (host, port) == ("localhost", proxy.PORT):
            return self._pair(lambda near: proxy.answer(self._gateway, "", near))
        if hosts.is_local(host):
            # A closed port is refused as it would be anywhere: tests look for those, and we name none of them.
            if not hosts.matching(self._gateway.allowed or (), host, port):
                raise ConnectionRefusedError(errno.ECONNREFUSED, "nothing of the job's listens there")
            return self._gateway.connect(host, port)
        self._gateway.require_listed(host, port)
        return self._pair(lambda near: self._gateway.join(near, self._gateway.connect(host, port)))

    def _pair(self, handle: Callable[[socket.socket], None]) -> socket.socket:
        """Return one end of a TCP connection, whose other end `handle` serves."""
        with socket.create_server(("127.0.0.1", 0)) as listener:
            theirs = socket.create_connection(listener.getsockname(), 5)
            ours, peer = listener.accept()
        if peer != theirs.getsockname():
            raise ConnectionError("another program got in first")
        self._gateway.attend(ours, handle)
        return theirs

    def _put_in_place(self, call: Call, made: socket.socket) -> None:
        with open(f"/proc/{call.pid}/fdinfo/{call.descriptor}") as file:
            flags = next(int(line.split()[1], 8) for line in file if line.startswith("flags:"))
        made.setblocking(not flags & os.O_NONBLOCK)
        made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        request = struct.pack("QIIII", call.id, _REPLACE, made.fileno(), call.descriptor, flags & os.O_CLOEXEC)
        fcntl.ioctl(self._notices, _ADD_DESCRIPTOR, request)


def _address(call: Call) -> tuple[int, str, int]:
    """Read the family, host and port of the call's `struct sockaddr`."""
    with open(f"/proc/{call.pid}/mem", "rb", buffering=0) as memory:
        raw = os.pread(memory.fileno(), 24, call.pointer & (1 << 63) - 1)
    family = int.from_bytes(raw[:2], sys.byteorder)
    packed = {socket.AF_INET.value: raw[4:8], socket.AF_INET6.value: raw[8:24]}.get(family)
    if packed is None or len(raw) < 16:
        raise OSError(errno.EAFNOSUPPORT, "that is no internet address")
    return family, socket.inet_ntop(family, packed), int.from_bytes(raw[2:4])
