"""Tell from how a job failed whether the sandbox was in its way, and which setting would allow what it wanted."""

import os
import re
import shlex
import socket
import stat
from collections.abc import Sequence
from contextlib import suppress

from gitloop.sandbox import backends, credentials
from gitloop.sandbox.jobs import Confinement
from gitloop.sandbox.view import within

_OFFLINE = (
    r"(?i)network is unreachable|could(?: not|n't) resolve host|temporary failure in name resolution|EAI_AGAIN"
    r"|ENETUNREACH|\bENOTFOUND|name or service not known|failed to lookup address|UnknownHostException|dial (?:tcp|udp)"
    r"|nodename nor servname|could not translate host name|dns error|ERR_NAME_NOT_RESOLVED"
)
_PROXY_REFUSED = r"(?i)tunnel\w* .*(?:403|fail)|403.* proxy|proxy.* 403"
_REFUSED = r"(?i)connection refused|ECONNREFUSED|ConnectionRefused|could(?: not|n't) connect to server"
_PORT = r"(?i)(?:(?:localhost|127\.0\.0\.1|::1\]?)['\"]?(?::|, (?:port=)?)|\bport )(\d{2,5})\b"
_READ_ONLY = r"(?i)read-only file system|\bEROFS\b"
_DENIED = r"(?i)permission denied|operation not permitted|\bEACCES\b"
_ABSENT = r"(?i)no such file|not found|\bENOENT\b"
_SHELL = r"^/\S+: (line )?\d+: "
_PATH = r"""(?<![\w.:/])/[^\s'"`:,()]+"""
_MOST_PORTS = 5
_ALLOW = "git loop policy set network --add"


def likely(tail: str, limits: Confinement | None, refused: Sequence[str] = ()) -> str | None:
    """Return a sentence on what the sandbox probably refused and what to do about it, or None.

    `refused` are the hosts that the job asked the gateway for in vain.
    """
    if limits is None:
        return None
    certain = _network(tail, limits, refused) or _facility(tail) or _file(tail, limits) or _variable(tail, limits)
    if not (certain or limits.network) and re.search(_REFUSED, tail) and not re.search(_PORT, tail):
        return f"The sandbox keeps this machine's servers out of reach; for one, run `{_ALLOW} localhost:PORT`."
    return certain


def wanted_hosts(tail: str, limits: Confinement | None, refused: Sequence[str]) -> list[str]:
    """Return the entries of the policy's `network` for want of which the job seems to have failed."""
    if limits is None or limits.network:
        return []
    is_offline = re.search(_OFFLINE, tail) or re.search(_PROXY_REFUSED, tail)
    # Many a program tries to call home and goes on without, so a refusal counts only if the failure speaks of it.
    wanted = [entry for entry in refused if is_offline or entry.partition(":")[0] in tail]
    if re.search(_REFUSED, tail):
        ports = list(dict.fromkeys(map(int, re.findall(_PORT, tail))))[:_MOST_PORTS]
        wanted += [f"localhost:{port}" for port in ports if _is_served(port)]
    return [entry for entry in dict.fromkeys(wanted) if entry not in limits.hosts]


def _is_served(port: int) -> bool:
    """Return True if a server on this machine holds the port. It is not contacted."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except (OSError, OverflowError):
            return port < 1 << 16
    return False


def _network(tail: str, limits: Confinement, refused: Sequence[str]) -> str | None:
    if wanted := wanted_hosts(tail, limits, refused):
        return f"The sandbox kept it from {', '.join(wanted)}; to allow that, run `{_ALLOW} {shlex.join(wanted)}`."
    if limits.network:
        return None
    if re.search(_OFFLINE, tail) and not limits.hosts:
        return f"The sandbox gives this command no network: fetch what it needs in setup, or run `{_ALLOW} HOST`."
    return None


def _facility(tail: str) -> str | None:
    if re.search(r"(?i)cross-device link|\bEXDEV\b", tail):
        return "In the sandbox, $TMPDIR is another file system; begin the check with `mkdir .tmp; TMPDIR=$PWD/.tmp`."
    if backends.mounts() or not re.search(f"{_DENIED}|out of pty", tail):
        return None
    if "SemLock" in tail or "/dev/shm" in tail:
        return _writable("refused shared memory", "/dev/shm")
    if re.search(r"openpty|out of pty|/dev/pt|AF_UNIX|SOCK_DGRAM|socket\.__init__|bind EACCES", tail):
        return f"This machine's sandbox has no terminals, UDP or, on older kernels, Unix sockets: {backends.cure()}."
    return None


def _file(tail: str, limits: Confinement) -> str | None:
    writable = [os.path.realpath(path) for path in limits.writable]
    secret = [os.path.realpath(path) for path in limits.hidden]
    secret += map(os.path.realpath, credentials.files(os.environ, limits.variables))
    for line in reversed(tail.splitlines()):
        read_only = re.search(_READ_ONLY, line)
        denied = re.search(_DENIED, line)
        # A line often starts with the path of the program that complains, so the last one is the subject.
        paths = re.findall(_PATH, re.sub(_SHELL, "", line))
        path = os.path.realpath(_in_real_home(paths[-1])) if paths and "\0" not in line else ""
        if (read_only or denied) and re.search(r"\.git/.*modules/", line):
            return "Submodules are checked out already, and their git folders are read-only: leave that step out."
        if (read_only or denied) and re.search(r"""(^|[\s'"])\.\./""", line):
            return "The sandbox keeps what lies beside the checkout read-only. Write to a path inside the project."
        if (read_only or denied) and "/.git/" in path:
            return "The sandbox keeps the repository read-only. Edit files and do not commit: git loop does that."
        if read_only and any(within(path, os.path.realpath(shown)) for shown in limits.aliases):
            return "The sandbox keeps your checkout and its neighbours read-only. Write to a path inside the project."
        # Never advise opening up a credential.
        if not path or any(within(path, folder) for folder in (*writable, *secret)):
            continue
        folder = path if os.path.isdir(path) else os.path.dirname(path)
        while not os.path.exists(folder):
            path, folder = folder, os.path.dirname(folder)
        if read_only or (denied and os.access(folder, os.W_OK) and not os.path.isfile(path)):
            # Nor a whole home folder, for the sake of one new entry in it.
            wide = folder in ("/", os.path.expanduser("~"))
            return _writable(f"refused a write to {path}", path if wide else folder)
        if _is_socket_to_open(path):
            return _writable(f"hid the socket {path}", folder)
        if re.search(_ABSENT, line) and _in_real_home(paths[-1]) != paths[-1] and os.path.exists(path):
            return _writable(f"left out {path}", folder)
        if within(path, "/tmp") and re.search(_ABSENT, line) and os.path.exists(paths[-1]):
            return _writable(f"hid {path}", folder)
    if any(re.search(_READ_ONLY, line) and not any(path in line for path in secret) for line in tail.splitlines()):
        caveat = " The path of your checkout is read-only all the same." if limits.aliases else ""
        return _writable("refused a write", "DIR") + caveat
    return None


def _in_real_home(path: str) -> str:
    """Return the path that one in a job's own home folder stands for."""
    inside = re.search(r"/(?:caches/\w+|git-loop-[\d.]+/\w+/cache)/home/(.*)", path)
    return os.path.expanduser(f"~/{inside[1]}") if inside else path


def _is_socket_to_open(path: str) -> bool:
    """Return True for a database's socket. We never advise opening an agent's, or Docker's."""
    with suppress(OSError):
        return bool(re.search(r"PGSQL|mysql|redis|mongo", path)) and stat.S_ISSOCK(os.stat(path).st_mode)
    return False


def _variable(tail: str, limits: Confinement) -> str | None:
    for name, value in os.environ.items():
        held_back = (
            name in tail and credentials.withheld(name, value) and not credentials.is_passed(name, limits.variables)
        )
        if held_back and re.search(rf"\b{re.escape(name)}\b", tail):
            return f"The sandbox withholds {name}; to pass it on, run `git config --add loop.passEnv {name}`."
    return None


def _writable(what: str, folder: str) -> str:
    first = "" if folder == "DIR" or os.path.exists(folder) else "create it and "
    return f"The sandbox probably {what}; to allow that, {first}run `git config --add loop.writable {folder}`."
