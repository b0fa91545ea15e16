"""Lists of hosts that a job may reach, such as `pypi.org`, `*.example.com` and `localhost:5432`."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

# HOST or HOST:PORT. A host is a name, a name with `*` in it, or an IPv4 address.
PATTERN = r"^[A-Za-z0-9*_][A-Za-z0-9*_.-]*(:[0-9]{1,5})?$"
# An entry with no port stands for these.
WEB_PORTS = (443, 80)

Address = tuple[str, int]


def is_entry(text: str) -> bool:
    return re.fullmatch(PATTERN, text) is not None


def canonical(host: str) -> str:
    """Return one spelling of a host's name. This machine's is `localhost`."""
    host = host.lower().strip("[]").removesuffix(".").removeprefix("::ffff:")
    return "localhost" if host in ("127.0.0.1", "::1", "0.0.0.0", "::") else host


def addresses(entries: Iterable[str]) -> list[Address]:
    """Return each host and port that these entries stand for."""
    found: list[Address] = []
    for entry in entries:
        host, _, port = entry.partition(":")
        found += [(canonical(host), number) for number in ([int(port)] if port else WEB_PORTS)]
    return list(dict.fromkeys(found))


def entry_for(host: str, port: int) -> str:
    """Return the entry that would allow this address."""
    host = canonical(host)
    return host if port in WEB_PORTS and not is_local(host) else f"{host}:{port}"


def matching(allowed: Iterable[Address], host: str, port: int | None = None) -> list[str]:
    """Return the listed hosts that allow `host`, on this port or on any."""
    return [listed for listed, number in allowed if port in (None, number) and fnmatchcase(canonical(host), listed)]


def is_local(host: str) -> bool:
    return host == "localhost" or re.fullmatch(r"127(\.\d+){3}", host) is not None


def in_urls(text: str) -> list[str]:
    """Return an entry for each web address in `text`."""
    found = re.findall(r"\bhttps?://(?:[^\s/@]*@)?([A-Za-z0-9][\w.-]*)(?::(\d{1,5}))?", text)
    return list(dict.fromkeys(entry_for(host, int(port or 443)) for host, port in found))
