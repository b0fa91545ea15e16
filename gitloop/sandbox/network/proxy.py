"""An HTTP proxy in front of the gateway. It does not open TLS."""

import socket
from base64 import b64encode
from urllib.parse import urlsplit

from gitloop.base import hosts
from gitloop.sandbox.network import upstream
from gitloop.sandbox.network.gateway import Gateway, NotListed

# Where a job finds it, if the job has a loopback of its own.
PORT = 24128
_DIRECT = "localhost,127.0.0.1,::1"
_OWN_HEADERS = (b"proxy-", b"connection:", b"keep-alive:")


def variables(port: int, password: str = "") -> dict[str, str]:
    """Return the variables that send a job's programs to the proxy."""
    login = f"job:{password}@" if password else ""
    url = f"http://{login}127.0.0.1:{port}"
    chosen = {name: url for name in upstream.VARIABLES if not name.lower().startswith("all")}
    return chosen | {"no_proxy": _DIRECT, "NO_PROXY": _DIRECT, "NODE_USE_ENV_PROXY": "1"}


def answer(gateway: Gateway, password: str, near: socket.socket) -> None:
    """Serve one request. `password` keeps out other users, where they can reach the port."""
    line, *headers = upstream.read_head(near).splitlines(keepends=True)[:-1]
    method, target, version = line.decode().split()
    login = b64encode(f"job:{password}".encode())
    if password and not any(header.split()[-1:] == [login] for header in headers):
        near.sendall(_reply("407 Proxy Authentication Required", "", 'Proxy-Authenticate: Basic realm="job"\r\n'))
        return
    url = urlsplit(f"//{target}" if method == "CONNECT" else target)
    host, port = hosts.canonical(url.hostname or ""), url.port or 80
    kept = b"".join(header for header in headers if not header.lower().startswith(_OWN_HEADERS))
    # The next request may be for another host, so each has a connection of its own.
    rest = kept + b"Connection: close\r\n\r\n"
    try:
        if method == "CONNECT":
            far = gateway.connect(host, port)
            near.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
        elif users := upstream.proxy_for(host, port):
            gateway.require_listed(host, port)
            far = upstream.connect(users, 30)
            address = url._replace(netloc=host if port == 80 else f"{host}:{port}").geturl()
            far.sendall(f"{method} {address} {version}\r\n".encode() + upstream.login_header(users) + rest)
        else:
            far = gateway.connect(host, port)
            path = url._replace(scheme="", netloc="").geturl() or "/"
            far.sendall(f"{method} {path} {version}\r\n".encode() + rest)
    except OSError as error:
        near.sendall(_reply("403 Forbidden" if isinstance(error, NotListed) else "502 Bad Gateway", f"{error}\n"))
        return
    gateway.join(near, far)


def _reply(status: str, body: str, headers: str = "") -> bytes:
    length = len(body.encode())
    return f"HTTP/1.1 {status}\r\n{headers}Content-Length: {length}\r\nConnection: close\r\n\r\n{body}".encode()
