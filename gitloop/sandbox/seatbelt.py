"""The Seatbelt profile for a job on macOS. In a profile, the last rule that matches wins."""

import re
from collections.abc import Iterable

from gitloop.base import hosts
from gitloop.base.programs import call
from gitloop.sandbox.job_spec import Layer
from gitloop.sandbox.jobs import Confinement

_PROGRAM = "/usr/bin/sandbox-exec"
_BASE = """(version 1)
(allow default)
(deny file-write* network* signal appleevent-send lsopen job-creation)
(allow signal (target same-sandbox))
(deny file-read-data (regex #"^/dev/tty.+"))
(allow pseudo-tty)
(allow file-read* file-write* file-ioctl (literal "/dev/ptmx"))
(allow file-read-data file-write* (require-all (regex #"^/dev/ttys[0-9]+") (extension "com.apple.sandbox.pty")))
(allow file-write* (literal "/dev/null") (literal "/dev/zero") (literal "/dev/dtracehelper") (subpath "/dev/fd"))
(deny mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.securityd.xpc"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"""
_NETWORK = """(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.SecurityServer"))"""
_READ = "(allow file-read-data {0}) (deny file-write* network* {0})"
_HIDE = "(deny file-read-data file-write* network* {0})"
_RULES = {
    "read": _READ,
    "keep": _READ,
    "write": "(allow file-read-data file-write* network* {0})",
    "hide": _HIDE,
    "private": _HIDE,
}


def works() -> bool:
    return call([*command([("/private/tmp", "write", "")], network=True), "/usr/bin/true"]).returncode == 0


def closed_ports(limits: Confinement) -> list[int]:
    """Return the ports of this machine's servers that the job may not reach. It shares their loopback."""
    if limits.network:
        return []
    table = call(["netstat", "-an", "-p", "tcp"]).stdout.decode(errors="replace")
    listening = set(map(int, re.findall(r"(?m)^tcp\S* +\d+ +\d+ +\S*\.(\d+) .* LISTEN", table)))
    return sorted(listening - {port for host, port in hosts.addresses(limits.hosts) if hosts.is_local(host)})


def command(layers: list[Layer], network: bool, closed: Iterable[int] = ()) -> list[str]:
    # Paths go in as parameters, so that no name can be read as part of the profile.
    rules = [_BASE, _NETWORK if network else ""]
    rules += [f'(deny network-outbound (remote ip "localhost:{port}"))' for port in closed]
    parameters = []
    for number, (path, access, _) in enumerate(layers):
        if access in _RULES:
            rules.append(_RULES[access].format(f'(subpath (param "P{number}"))'))
            parameters += ["-D", f"P{number}={path}"]
    return [_PROGRAM, "-p", "\n".join(rules), *parameters, "--"]
