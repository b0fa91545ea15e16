"""Setting up one job's way to the network: what it is told, and what serves it while it runs."""

import os
import socket
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from gitloop.base import hosts
from gitloop.base.posix_only import refuse_windows
from gitloop.sandbox import backends
from gitloop.sandbox.jobs import Confinement
from gitloop.sandbox.network import names, proxy, upstream
from gitloop.sandbox.network.gateway import Gateway
from gitloop.sandbox.network.listeners import DNS_PORT

if sys.platform == "win32":
    refuse_windows()


class Access:
    """What a job needs in order to reach its hosts. It is served until `stack` is closed."""

    def __init__(self, limits: Confinement, channel: socket.socket, stack: ExitStack) -> None:
        self.gateway: Gateway = Gateway(None if limits.network else limits.hosts)
        stack.callback(self.gateway.close)
        self._names = names.Names(self.gateway)
        self.variables: dict[str, str] = {}
        # What the job reads in place of these files.
        self.files: dict[str, str] = {}
        # The ports to open in the job's own network or, under Seatbelt, to leave open in ours.
        self.listen: list[hosts.Address] = []
        if limits.network or backends.backend() == "seatbelt":
            self._use_proxy_on_this_machine(limits)
            return
        if backends.mounts():
            self._use_own_network()
        # Where the user has a proxy, their programs expect the variables.
        if limits.hosts and (upstream.is_set() or not backends.mounts()):
            self.variables = proxy.variables(proxy.PORT)
            self.listen.append(("127.0.0.1", proxy.PORT))
        self.gateway.attend(channel.dup(), self._receive)

    def _use_proxy_on_this_machine(self, limits: Confinement) -> None:
        listener = socket.create_server(("127.0.0.1", 0))
        self.listen = [listener.getsockname()] if backends.backend() == "seatbelt" else []
        password = os.urandom(16).hex() if upstream.has_login() else ""
        self.variables = proxy.variables(listener.getsockname()[1], password)
        if limits.network:
            self.variables = {name: value for name, value in self.variables.items() if name in upstream.VARIABLES}
        self.gateway.serve(listener, partial(proxy.answer, self.gateway, password))

    def _use_own_network(self) -> None:
        allowed = self.gateway.allowed or []
        # Names under a wildcard get their addresses as they are asked for.
        everywhere = {port for host, port in allowed if "*" in host}
        self.listen = [(names.SERVER, DNS_PORT), *(("0.0.0.0", port) for port in everywhere)]
        for host, port in allowed:
            if port not in (*everywhere, DNS_PORT):
                self.listen.append((self._names.address(host), port))
            if host == "localhost":
                self.listen.append(("::1", port))
        self.files[os.path.realpath("/etc/resolv.conf")] = f"nameserver {names.SERVER}\n"
        table = Path("/etc/hosts").read_text(errors="replace").splitlines() if os.path.exists("/etc/hosts") else []
        listed = {host for host, _ in allowed if host != "localhost"}
        if any(listed.intersection(line.split()[1:]) for line in table):
            rows = ([word for at, word in enumerate(line.split()) if not at or word not in listed] for line in table)
            self.files[os.path.realpath("/etc/hosts")] = "".join(f"{' '.join(row)}\n" for row in rows if len(row) > 1)

    def _receive(self, channel: socket.socket) -> None:
        """Serve each descriptor that the job's side sends before the job starts."""
        while descriptors := socket.recv_fds(channel, 1, 1)[1]:
            os.set_inheritable(descriptors[0], False)
            if not backends.mounts():
                from gitloop.sandbox.network.broker import Broker

                Broker(self.gateway, descriptors[0]).serve()
                return
            listener = socket.socket(fileno=descriptors[0])
            if listener.type == socket.SOCK_DGRAM:
                self.gateway.attend(listener, self._names.serve)
            else:
                self.gateway.serve(listener, self._forward)

    def _forward(self, near: socket.socket) -> None:
        address, port = near.getsockname()[:2]
        if (address, port) == ("127.0.0.1", proxy.PORT):
            proxy.answer(self.gateway, "", near)
        else:
            self.gateway.join(near, self.gateway.connect(self._names.host(address), port))
