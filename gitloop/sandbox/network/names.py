"""DNS for a job with a network of its own. Each listed name gets a loopback address, on which we listen."""

import re
import socket
import struct
from ipaddress import IPv4Address

from gitloop.base import hosts
from gitloop.sandbox.network.gateway import Gateway

SERVER = "127.77.0.0"
_HEADER = struct.Struct("!6H")
_ANSWERED, _NO_SUCH_NAME, _IPV4 = 0x8580, 0x8583, 1
_MOST_NAMES = 10_000


class Names:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._addresses: dict[str, str] = {}

    def address(self, host: str) -> str:
        """Return where the job finds `host`."""
        if host == "localhost":
            return "127.0.0.1"
        if re.fullmatch(r"[\d.]+", host):
            return host
        return self._addresses.setdefault(host, str(IPv4Address(SERVER) + len(self._addresses) + 1))

    def host(self, address: str) -> str:
        return next((host for host, own in list(self._addresses.items()) if own == address), address)

    def serve(self, server: socket.socket) -> None:
        while (received := server.recvfrom(512))[1]:
            question, asker = received
            if reply := self._reply(question):
                server.sendto(reply, asker)

    def _reply(self, message: bytes) -> bytes | None:
        """Answer the one question in `message`, as RFC 1035 lays it out. Nothing is passed on to a real server."""
        labels = []
        at = _HEADER.size
        while at < len(message) and message[at]:
            labels.append(message[at + 1 : at + 1 + message[at]].decode(errors="replace"))
            at += 1 + message[at]
        question = message[_HEADER.size : at + 5]
        if len(message) < at + 5:
            return None
        host = hosts.canonical(".".join(labels))
        is_listed = hosts.matching(self._gateway.allowed or (), host) and len(self._addresses) < _MOST_NAMES
        answer = b""
        if not is_listed:
            if "." in host and not host.endswith(".arpa"):
                self._gateway.refuse(host, 443)
        elif int.from_bytes(question[-4:-2]) == _IPV4:
            answer = b"\xc0\x0c" + struct.pack("!HHIH", _IPV4, 1, 60, 4) + socket.inet_aton(self.address(host))
        flags = _ANSWERED if is_listed else _NO_SUCH_NAME
        return _HEADER.pack(int.from_bytes(message[:2]), flags, 1, int(bool(answer)), 0, 0) + question + answer
