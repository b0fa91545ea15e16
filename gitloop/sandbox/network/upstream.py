"""The user's own proxy. We log in to it for a job, which never sees the password."""

import os
import socket
from base64 import b64encode
from urllib.parse import SplitResult, unquote, urlsplit

from gitloop.base import hosts

VARIABLES = tuple(spelt for name in ("http", "https", "all") for spelt in (f"{name}_proxy", f"{name.upper()}_PROXY"))
_LONGEST_HEAD = 1 << 16


def is_set() -> bool:
    return any(map(os.environ.get, VARIABLES))


def has_login() -> bool:
    return any("@" in os.environ.get(name, "") for name in VARIABLES)


def proxy_for(host: str, port: int) -> SplitResult | None:
    """Return the proxy that the user's variables choose for this address."""
    if hosts.is_local(host) or not is_set():
        return None
    from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

    proxies = getproxies_environment()
    schemes = ("http", "all") if port == 80 else ("https", "all", "http")
    url = next(filter(None, map(proxies.get, schemes)), None)
    if url is None or proxy_bypass_environment(f"{host}:{port}", proxies):
        return None
    return urlsplit(url if "://" in url else f"http://{url}")


def connect(proxy: SplitResult, seconds: float) -> socket.socket:
    if proxy.scheme != "http":
        raise ConnectionError(f"a proxy of the kind {proxy.scheme} is not supported, only http")
    far = socket.create_connection((proxy.hostname, proxy.port or 80), seconds)
    far.settimeout(None)
    return far


def login_header(proxy: SplitResult) -> bytes:
    if proxy.username is None:
        return b""
    login = unquote(f"{proxy.username}:{proxy.password or ''}")
    return b"Proxy-Authorization: Basic %s\r\n" % b64encode(login.encode())


def tunnel(proxy: SplitResult, host: str, port: int, seconds: float) -> socket.socket:
    """Return a connection to this address through the proxy. Raises OSError."""
    far = connect(proxy, seconds)
    address = f"{host}:{port}".encode()
    far.sendall(b"CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n" % (address, address, login_header(proxy)))
    status = read_head(far).partition(b"\r\n")[0]
    if status.split()[1:2] != [b"200"]:
        far.close()
        raise ConnectionError(f"your proxy answered {status.decode(errors='replace')}")
    return far


def read_head(end: socket.socket) -> bytes:
    """Read the head of an HTTP message, and not a byte of what follows."""
    head = bytearray()
    while not head.endswith(b"\r\n\r\n"):
        byte = end.recv(1)
        if not byte or len(head) > _LONGEST_HEAD:
            raise ConnectionError("that is not HTTP")
        head += byte
    return bytes(head)
