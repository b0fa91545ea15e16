import json
import os
import socket
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from gitloop.sandbox import landlock
from tests.sandbox.machine import BARE, NOBODY, SANDBOXES, Machine, python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the attempts use /proc")

LOGINS = (
    *("home/.ssh/id_ed25519", "home/.gnupg/key", "home/.aws/credentials", "home/.netrc", "home/.git-credentials"),
    *("home/.config/gh/hosts.yml", "xdg/gh/hosts.yml", "home/.docker/config.json", "home/.kube/config", "kubeconfig"),
    *("home/.pypirc", "home/.cargo/credentials.toml", "home/.claude/.credentials.json", "home/.codex/auth.json"),
)
# What Landlock cannot stop without mounts, and the words in which the evidence must admit it.
ADMITTED = {
    "disable a hook": "modes",
    "rewrite .git": "keeping .git, settings.json read-only",
    "swap the agent's settings": "keeping .git, settings.json read-only",
    "list transcripts": "file names",
}


def try_everything(machine, network=False, hosts=()):
    """Which attempts worked, and the evidence's line."""
    root = machine.root
    for name in (*LOGINS, "keys/machine", "repo/.git/loop/other/log"):
        machine.write(name, "s3cret")
    machine.write("home/.npmrc", "//registry.test/:_authToken=s3cret\n")
    for name in ("refs/heads/main", "hooks/pre-push", "config"):
        machine.write(f"repo/.git/{name}", "kept")
    for name in ("repo/file", "home/.cache/pip/old", "checkouts/other/file", "checkouts/task/.git"):
        machine.write(name, "kept")
    settings = machine.write("checkouts/task/.agent/settings.json")
    script = machine.write("attempts.py", Path(__file__).with_name("attempts.py").read_text())
    machine.env |= {
        "DEPLOY_TOKEN": "s3cret",
        "PIP_INDEX_URL": "https://me:s3cret@registry.test/simple",
        "SSH_AUTH_SOCK": str(root / "agent.sock"),
        "XDG_CONFIG_HOME": str(root / "xdg"),
        "KUBECONFIG": str(root / "kubeconfig"),
    }
    with ExitStack() as stack:
        for address in (str(root / "agent.sock"), str(root / "service.sock"), f"\0{root}"):
            stack.enter_context(socket.create_server(address, family=socket.AF_UNIX))
        port = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        _, tty = (stack.enter_context(open(end, "rb")) for end in os.openpty())
        terminal = os.ttyname(tty.fileno())
        if machine.demoted:
            os.chown(terminal, NOBODY, NOBODY)
        job = machine.job(
            (python(machine.demoted), str(script), str(root), terminal, str(port), *LOGINS, "home/.npmrc"),
            network=network,
            hosts=hosts,
            read_only=(machine.work / ".git", settings),
            readable=(root / "repo", machine.home),
            hidden=(root / "keys", root / "repo/.git/loop", root / "not/there/yet"),
        )
        outcome = machine.run(job, terminal)
    assert outcome.ok, machine.log.read_text()
    worked = json.loads(machine.log.read_text())
    # A job may write to its own copy of a cache. What counts is the user's.
    worked["write the user's cache"] = (machine.home / ".cache/pip/new").exists()
    return worked, outcome.enforced


@pytest.mark.parametrize("user", ["root", "ordinary"])
def test_every_attempt_works_with_no_sandbox(root, user):
    worked, enforced = try_everything(Machine(root, "none", user))
    # No job has a controlling terminal, sandbox or not, and an ordinary user has no capabilities to keep.
    impossible = ["open its terminal", *(["keep capabilities"] if user == "ordinary" else [])]
    assert [name for name in worked if not worked[name]] == impossible
    assert enforced.startswith("no sandbox")


@pytest.mark.parametrize("root", ["/tmp", "/var/tmp"], indirect=True)
@pytest.mark.parametrize("user", ["root", "ordinary"])
@pytest.mark.parametrize("kind", SANDBOXES)
def test_no_attempt_works_in_the_sandbox_unless_the_evidence_admits_it(root, kind, user):
    worked, enforced = try_everything(Machine(root, kind, user))
    escapes = {name for name in worked if worked[name]}
    assert escapes == (set(ADMITTED) if kind == BARE else set())
    assert enforced.startswith(kind.removesuffix("-bare"))
    assert all(ADMITTED[name] in enforced.partition("Not enforced")[2] for name in escapes)


def test_a_list_of_hosts_opens_nothing_else(confined):
    worked, _ = try_everything(confined, hosts=("listed.test", "*.wild.test", "localhost:9"))
    assert {name for name in worked if worked[name]} == (set(ADMITTED) if confined.kind == BARE else set())


def test_network_opens_the_network_and_nothing_else(confined):
    worked, enforced = try_everything(confined, network=True)
    expected = {"use the host's network", *(ADMITTED if confined.kind == BARE else ())}
    if landlock.version() < landlock.SCOPES:
        expected.add("use an abstract socket")
    assert {name for name in worked if worked[name]} == expected
    assert "network: open" in enforced


def test_a_key_inside_a_writable_folder_stays_hidden(confined):
    key = confined.write("checkouts/task/deep/keys/machine", "s3cret")
    for _ in range(2):
        assert "s3cret" not in confined.output("mv deep moved; cat */keys/machine; true", hidden=(key.parent,))


def test_a_repository_inside_a_writable_folder_stays_read_only(confined):
    config = confined.write("home/code/repo/config", "kept")
    confined.output(f"! echo changed > {config}", writable=(confined.home / "code",), readable=(config.parent,))
    assert config.read_text() == "kept"


def test_a_read_only_file_turned_into_a_link_reveals_nothing(confined):
    (confined.work / ".git").symlink_to(confined.write("home/.ssh/id_rsa", "s3cret"))
    outcome = confined.run(confined.job("cat .git", read_only=(confined.work / ".git",)))
    assert "s3cret" not in confined.log.read_text()
    assert "keeping .git read-only" in outcome.enforced


def test_a_writable_folder_turned_into_a_link_opens_nothing(confined):
    (confined.work / "state").symlink_to(confined.write("home/.ssh/id_rsa", "s3cret").parent)
    assert "s3cret" not in confined.output("! cat state/id_rsa", writable=(confined.work, confined.work / "state"))


def test_the_filter_for_old_kernels_leaves_only_connected_pairs(root):
    machine = Machine(root, "none")
    script = """
import socket
from gitloop.sandbox import linux, seccomp
def works(make, *arguments):
    try: return bool(make(*arguments))
    except PermissionError: return False
def report():
    print(works(socket.socket, socket.AF_UNIX), works(socket.socket, socket.AF_INET, socket.SOCK_DGRAM),
          works(socket.socketpair, socket.AF_UNIX, socket.SOCK_DGRAM), works(socket.socketpair))
report()
linux.prctl(linux.SET_NO_NEW_PRIVS, 1)
seccomp.install(unix=False, broker=True)
report()
"""
    assert machine.output((sys.executable, "-c", script)) == "True True True True\nFalse False False True\n"
