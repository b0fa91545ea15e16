"""Opening ports inside a job's own network, and handing them to the gateway. Imported by the keeper."""

from __future__ import annotations

import fcntl
import json
import os
import socket
import struct
import sys
import time

from gitloop.base.posix_only import refuse_windows
from gitloop.sandbox import linux

if sys.platform == "win32":
    refuse_windows()

_SET_ADDRESS, _SET_MASK, _GET_USER_NAMESPACE = 0x8916, 0x891C, 0xB701
_GET_FLAGS, _UP = 0x8913, 1
DNS_PORT = 53


def hand_over(descriptor: int, channel: int) -> None:
    """Send a descriptor to the gateway's process."""
    with socket.socket(fileno=os.dup(channel)) as ours:
        socket.send_fds(ours, [b"."], [descriptor])


def open_here(addresses: list[tuple[str, int]], channel: int) -> None:
    for number, (address, port) in enumerate(addresses):
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        try:
            with socket.socket(family, socket.SOCK_DGRAM if port == DNS_PORT else socket.SOCK_STREAM) as listener:
                if family == socket.AF_INET and not address.startswith(("127.", "0.")):
                    _add_to_loopback(listener, address, number)
                listener.bind((address, port))
                if port != DNS_PORT:
                    listener.listen(128)
                hand_over(listener.fileno(), channel)
        except OSError:
            if family == socket.AF_INET:  # A kernel may have no IPv6.
                raise


def _add_to_loopback(handle: socket.socket, address: str, number: int) -> None:
    for request, value in ((_SET_ADDRESS, address), (_SET_MASK, "255.255.255.255")):
        alias = struct.pack("16sH2x4s16x", f"lo:{number}".encode(), socket.AF_INET, socket.inet_aton(value))
        linux.call("ioctl", handle.fileno(), request, alias)


def open_in_bubblewrap(addresses: list[tuple[str, int]], channel: int) -> list[str]:
    """Start a process that opens the ports once bubblewrap has made the network. Return bubblewrap's options for it.

    It enters from outside, where it has the right to the ports below 1024 that nothing in the sandbox has.
    """
    information, tell = os.pipe()
    wait, release = os.pipe()
    if os.fork() == 0:
        try:
            os.close(tell)
            with open(information) as file:
                network = os.open(f"/proc/{json.load(file)['child-pid']}/ns/net", os.O_RDONLY)
            linux.call("setns", linux.call("ioctl", network, _GET_USER_NAMESPACE), 0)
            linux.call("setns", network, 0)
            _wait_for_loopback()
            open_here(addresses, channel)
        except (OSError, ValueError) as error:
            print(f"git loop: the listed hosts are out of reach: {error}", file=sys.stderr, flush=True)
        finally:
            os._exit(0)
    os.close(release)
    for descriptor in (tell, wait):
        os.set_inheritable(descriptor, True)
    return ["--info-fd", str(tell), "--block-fd", str(wait)]


def _wait_for_loopback() -> None:
    with socket.socket(type=socket.SOCK_DGRAM) as handle:
        for _ in range(10_000):
            if struct.unpack_from("16sH", fcntl.ioctl(handle, _GET_FLAGS, struct.pack("16s24x", b"lo")))[1] & _UP:
                return
            time.sleep(0.001)
