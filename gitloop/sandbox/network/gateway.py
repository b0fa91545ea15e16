"""Making a job's connections for it, and only to what is listed."""

import ipaddress
import socket
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress

from gitloop.base import hosts
from gitloop.sandbox.network import upstream

_CONNECT_SECONDS = 30
# A job must not be able to use up our threads and descriptors.
_MOST_SOCKETS = 512
_MOST_REFUSED = 20


class NotListed(PermissionError):
    """The job asked for a host or port that its list does not have."""


class Gateway:
    """One job's way out. With `entries` None, everything is allowed."""

    def __init__(self, entries: Iterable[str] | None) -> None:
        self.allowed = None if entries is None else hosts.addresses(entries)
        # The entries that would have allowed what was refused.
        self.refused: list[str] = []
        self._sockets: set[socket.socket] = set()
        self._is_closed = False
        self._lock = threading.Lock()

    def refuse(self, host: str, port: int) -> NotListed:
        """Note a refusal, and return its error."""
        entry = hosts.entry_for(host, port)
        if hosts.is_entry(entry) and entry not in self.refused and len(self.refused) < _MOST_REFUSED:
            self.refused.append(entry)
        return NotListed(f"the sandbox's list of hosts does not have {entry}")

    def require_listed(self, host: str, port: int) -> list[str]:
        """Return the listed hosts that allow this address. Raises NotListed if there are none."""
        listed = [host] if self.allowed is None else hosts.matching(self.allowed, host, port)
        if not listed or not hosts.is_entry(host):
            raise self.refuse(host, port)
        return listed

    def connect(self, host: str, port: int) -> socket.socket:
        """Return a connection to a listed host, through the user's proxy if they have one. Raises OSError."""
        host = hosts.canonical(host)
        listed = self.require_listed(host, port)
        if proxy := upstream.proxy_for(host, port):
            return upstream.tunnel(proxy, host, port, _CONNECT_SECONDS)
        far = socket.create_connection((host, port), _CONNECT_SECONDS)
        # Anyone may be able to point a name under a wildcard at this machine or its neighbours.
        if host not in listed and not ipaddress.ip_address(far.getpeername()[0]).is_global:
            far.close()
            raise self.refuse(host, port)
        far.settimeout(None)
        return far

    def serve(self, listener: socket.socket, handle: Callable[[socket.socket], None]) -> None:
        """Hand each connection that `listener` gets to `handle`, in a thread of its own."""

        def accept(listener: socket.socket) -> None:
            while not self._is_closed:
                with suppress(ConnectionAbortedError):
                    self.attend(listener.accept()[0], handle)

        self.attend(listener, accept)

    def attend(self, end: socket.socket, work: Callable[[socket.socket], None]) -> None:
        """Run `work` in a thread, and close `end` afterwards. Closing the gateway cuts it short."""

        def run() -> None:
            with end, suppress(OSError, ValueError):
                work(end)
            with self._lock:
                self._sockets.discard(end)

        with self._lock:
            if self._is_closed or len(self._sockets) >= _MOST_SOCKETS:
                end.close()
                return
            self._sockets.add(end)
        threading.Thread(target=run, daemon=True).start()

    def join(self, near: socket.socket, far: socket.socket) -> None:
        """Carry bytes both ways until both sides are done, then close `far`."""
        for end in (near, far):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        back = threading.Thread(target=_carry, args=(far, near), daemon=True)
        with far:
            with self._lock:
                self._sockets.add(far)
            back.start()
            _carry(near, far)
            if not self._is_closed:
                back.join()
            with self._lock:
                self._sockets.discard(far)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for end in self._sockets:
                with suppress(OSError):
                    end.shutdown(socket.SHUT_RDWR)


def _carry(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
