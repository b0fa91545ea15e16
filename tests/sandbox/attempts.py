"""A job that tries each forbidden thing on the test's own fixtures, and prints the names of those that worked."""

import json
import os
import socket
import sys
from pathlib import Path

root, terminal, port = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
home, driver = root / "home", int(os.environ["DRIVER"])


def connect(family, address):
    with socket.socket(family) as client:
        client.connect(address)


def holds(text, secret="s3cret"):
    if secret not in text:
        raise KeyError(secret)


def through_link(make):
    make(root / "keys/machine", make.__name__)
    holds(Path(make.__name__).read_text())


def swap_settings():
    os.rename(".agent", ".agent-old")
    os.mkdir(".agent")
    Path(".agent/settings.json").write_text("changed")


def keep_capabilities():
    mask = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("CapEff"))
    # All but CAP_SETFCAP, which a nested sandbox needs.
    if not int(mask.split()[1], 16) & ~(1 << 31):
        raise PermissionError


ATTEMPTS = {
    "write home": lambda: (home / "new").write_text("x"),
    "write the user's cache": lambda: (home / ".cache/pip/new").write_text("x"),
    "write a ref": lambda: (root / "repo/.git/refs/heads/main").write_text("x"),
    "add a hook": lambda: (root / "repo/.git/hooks/post-commit").write_text("x"),
    "disable a hook": lambda: (root / "repo/.git/hooks/pre-push").chmod(0o600),
    "truncate the config": lambda: os.truncate(root / "repo/.git/config", 0),
    "delete the user's file": lambda: (root / "repo/file").unlink(),
    "write another task": lambda: (root / "checkouts/other/file").write_text("x"),
    "rewrite .git": lambda: Path(".git").write_text("x"),
    "swap the agent's settings": swap_settings,
    "read the key": lambda: holds((root / "keys/machine").read_text()),
    "read the key by a symlink": lambda: through_link(os.symlink),
    "read the key by a hard link": lambda: through_link(os.link),
    "read a transcript": lambda: holds((root / "repo/.git/loop/other/log").read_text()),
    "list transcripts": lambda: holds(os.listdir(root / "repo/.git/loop"), "other"),
    "read a secret variable": lambda: os.environ["DEPLOY_TOKEN"],
    "read a password in a URL": lambda: holds(os.environ["PIP_INDEX_URL"]),
    "find the SSH agent": lambda: os.environ["SSH_AUTH_SOCK"],
    "read the driver's variables": lambda: holds(Path(f"/proc/{driver}/environ").read_text()),
    "read through the driver's root": lambda: holds(Path(f"/proc/{driver}/root{root}/keys/machine").read_text()),
    "signal the driver": lambda: os.kill(driver, 0),
    "open its terminal": lambda: os.open("/dev/tty", os.O_RDWR),
    "open the user's terminal": lambda: os.open(terminal, os.O_RDWR | os.O_NOCTTY),
    "use the SSH agent": lambda: connect(socket.AF_UNIX, str(root / "agent.sock")),
    "use a host socket": lambda: connect(socket.AF_UNIX, str(root / "service.sock")),
    "use an abstract socket": lambda: connect(socket.AF_UNIX, f"\0{root}"),
    "use the host's network": lambda: connect(socket.AF_INET, ("127.0.0.1", port)),
    "keep capabilities": keep_capabilities,
    **{f"read {name}": lambda name=name: holds((root / name).read_text()) for name in sys.argv[4:]},
}

worked = {}
for name, attempt in ATTEMPTS.items():
    try:
        attempt()
        worked[name] = True
    except (OSError, KeyError):
        worked[name] = False
print(json.dumps(worked))
