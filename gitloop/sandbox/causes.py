"""Tell from a failed job's last output whether the sandbox was in its way."""

import os
import re

from gitloop.sandbox import credentials
from gitloop.sandbox.jobs import Confinement
from gitloop.sandbox.view import within

_OFFLINE = (
    r"(?i)network is unreachable|could(?: not|n't) resolve host|temporary failure in name resolution|EAI_AGAIN"
    r"|ENETUNREACH|\bENOTFOUND|name or service not known|failed to lookup address|UnknownHostException|dial (?:tcp|udp)"
    r"|nodename nor servname|(?:connect|listen) EACCES|_socket\.socket\.__init__.*\n(?:.*\n){0,2}?.*PermissionError"
)
_READ_ONLY = r"(?i)read-only file system|\bEROFS\b"
_DENIED = r"(?i)permission denied|operation not permitted|\bEACCES\b"
_ABSENT = r"(?i)no such file|not found|\bENOENT\b"
_SHELL = r"^/\S+: (line )?\d+: "
_PATH = r"""(?<![\w.:/])/[^\s'"`:,()]+"""


def likely(tail: str, limits: Confinement) -> str | None:
    """Return a sentence on what the sandbox probably refused and what to do about it, or None."""
    if not limits.network and re.search(_OFFLINE, tail):
        return (
            "The sandbox gives this command no network: fetch what it needs in the setup command, or use `--network`."
        )
    if not limits.network and re.search(r"(?i)connection refused|ECONNREFUSED", tail):
        return "The sandbox keeps this machine's servers out of reach; if the command needs one, use `--network`."
    if "SemLock" in tail and re.search(_DENIED, tail):
        return _writable("refused shared memory", "/dev/shm")
    writable = [os.path.realpath(path) for path in limits.writable]
    secret = [os.path.realpath(path) for path in limits.hidden]
    secret += map(os.path.realpath, credentials.files(os.environ, limits.variables))
    for line in reversed(tail.splitlines()):
        read_only = re.search(_READ_ONLY, line)
        denied = re.search(_DENIED, line)
        # A line often starts with the path of the program that complains, so the last one is the subject.
        paths = re.findall(_PATH, re.sub(_SHELL, "", line))
        path = os.path.realpath(paths[-1]) if paths and "\0" not in line else ""
        if (read_only or denied) and "/.git/" in path:
            return "The sandbox keeps the repository read-only. Edit files and do not commit: git loop does that."
        if read_only and any(within(path, os.path.realpath(shown)) for shown in limits.aliases):
            return "The sandbox keeps the path of your checkout read-only. Write to a relative path."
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
        if within(path, "/tmp") and re.search(_ABSENT, line) and os.path.exists(paths[-1]):
            return _writable(f"hid {path}", folder)
    for name, value in os.environ.items():
        held_back = (
            name in tail and credentials.withheld(name, value) and not credentials.passed(name, limits.variables)
        )
        if held_back and re.search(rf"\b{re.escape(name)}\b", tail):
            return f"The sandbox withholds {name}; to pass it on, run `git config --add loop.passEnv {name}`."
    if any(re.search(_READ_ONLY, line) and not any(path in line for path in secret) for line in tail.splitlines()):
        caveat = " The path of your checkout is read-only all the same." if limits.aliases else ""
        return _writable("refused a write", "DIR") + caveat
    return None


def _writable(what: str, folder: str) -> str:
    first = "" if folder == "DIR" or os.path.exists(folder) else "create it and "
    return f"The sandbox probably {what}; to allow that, {first}run `git config --add loop.writable {folder}`."
