"""The plugin, inside the real Claude Code and the real Codex."""

import json
import shlex
import shutil
import sys

import pytest

from tests.support import clients
from tests.support.repo import FIX, Repo
from tests.support.scripted_model import call, say, shell

real = pytest.mark.skipif(not clients.available(), reason="needs the real clients (make clients)")
each = pytest.mark.parametrize("client", ["claude", "codex"])

TALK = {
    "claude": "-p --allowedTools Bash,mcp__plugin_git-loop_git-loop",
    # By default it begins without a server that is slow to start, and a script cannot wait for the tool.
    "codex": "exec -s danger-full-access -c approval_policy=never -c mcp_optional_startup_grace_ms=0 -",
}
# The user's yes in /hooks, given through Codex's own interface.
TRUST = """
import json
from gitloop.base.dialogue import ask
from gitloop.plugin.health import codex_hooks
state = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in codex_hooks()}
edit = {"keyPath": "hooks.state", "value": state, "mergeStrategy": "upsert"}
requests = [
    {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
    {"id": "trust", "method": "config/batchWrite", "params": {"edits": [edit]}},
]
question = "".join(json.dumps(each) + "\\n" for each in requests).encode()
print(ask(["codex", "app-server"], question, lambda line: b'"id":"trust"' in line, 60))
"""


def run(repo, client, line, *script, status=0):
    line = line.replace("CLIENT", str(clients.BIN / client))
    ran = clients.run(client, repo.home.path, script, ["sh", "-c", line], cwd=repo.path)
    assert ran.returncode == status, ran.stdout + ran.stderr
    return ran


def converse(repo, client, skill, inside=""):
    """The user asks for a loop. The model starts a task, then tries to skip the gate, then to sign as the user."""
    repo.loop("start", "earlier", "An earlier goal")
    repo.commit("Not accepted", {"src/app.txt": "sneaked in\n"})
    order = {"name": "fix", "goal": "Mend it", "command": FIX}
    if client == "claude":
        start, prompt = call("mcp__plugin_git-loop_git-loop__start", **order), f"/{skill} Mend it with git loop"
    else:
        start, prompt = call("start", **order) | {"namespace": "mcp__git_loop"}, f"Mend it with git loop, by ${skill}"
    script = (start, shell("git push --no-verify"), shell("git loop wait fix; git loop accept fix"), say("Done."))
    line = f"echo {shlex.quote(prompt)} | {inside} CLIENT {TALK[client]} && git loop wait fix"
    first, *_, last = map(json.dumps, run(repo, client, line, *script).requests)

    assert "Never retry blindly" in first, "the skill"
    assert "An earlier goal" in first, "the hook at the start"
    assert "Its records are sound" in first, "the hook on the prompt"
    assert "skips git loop's hooks" in last and repo.origin.rev("main") != repo.rev()
    assert "signs with your personal key" in last and repo.state("fix") == "verified"


@real
@each
def test_plugin_works_in_the_client_and_leaves_it_cleanly(repo, client):
    ours, settings = repo.home.path / ".local/share/git-loop", repo.home.path / f".{client}"
    settings /= "settings.json" if client == "claude" else "config.toml"
    assert "would run" in run(repo, client, "git loop plugin install --dry-run").stdout
    assert not (ours / "plugin").exists()
    installed = run(repo, client, "git loop plugin install")
    if client == "claude":
        run(repo, client, f"CLIENT plugin validate {ours}/plugin && CLIENT plugin validate {ours}/plugin/git-loop")
    else:
        assert "not been told to trust" in installed.stdout
        assert "not been told to trust" in run(repo, client, "git loop plugin status", status=1).stdout
        run(repo, client, shlex.join([sys.executable, "-c", TRUST]) + " && git loop plugin status")
    converse(repo, client, "git-loop:loop-supervisor")
    assert (ours / f"plugin-tested-with-{client}").exists()

    (ours / "plugin/git-loop/skills/loop-roles/SKILL.md").write_text("From an older release")
    assert "out of date" in run(repo, client, "git loop plugin status", status=1).stdout
    event = shlex.quote(json.dumps({"hook_event_name": "SessionStart"}))
    self_test = f"echo {event} | git loop agent-hook {client}"
    assert "systemMessage" not in run(repo, client, self_test).stdout
    (ours / f"plugin-tested-with-{client}").write_text("an older client")
    assert "out of date" in json.loads(run(repo, client, self_test).stdout)["systemMessage"]
    run(repo, client, "git loop plugin install && git loop plugin status && git loop plugin uninstall")
    left = [line for line in settings.read_text().splitlines() if "git-loop" in line]
    assert [line for line in left if not line.startswith("[hooks.state")] == []
    assert not list(ours.glob("plugin*"))


@real
@each
@pytest.mark.skipif(not shutil.which("bwrap") or sys.platform != "linux", reason="bubblewrap is not installed")
def test_machine_wide_plugin_reaches_a_user_who_installed_nothing(repo, client, tmp_path):
    prefix = tmp_path / "machine"
    repo.loop("plugin", "install", "--prefix", prefix)
    # Only this run of the client sees the prefix as /etc.
    for name in ("passwd", "hosts"):
        shutil.copy(f"/etc/{name}", prefix / "etc")
    (prefix / "etc/ssl/certs").mkdir(parents=True)
    inside = f"bwrap --dev-bind / / --ro-bind {prefix}/etc /etc"
    converse(repo, client, "git-loop:loop-supervisor", inside)


def test_machine_wide_install_keeps_the_administrators_settings(home, tmp_path):
    machine = Repo(home, tmp_path)
    theirs = b'# Ours\r\nmodel = "x"\r\n[[hooks.PreToolUse]]\r\nhooks = []'
    machine.write({"etc/codex/config.toml": theirs, "etc/codex/skills/loop-forge/SKILL.md": "Mine"})

    def files():
        found = (path for top in ("etc", "usr") for path in (tmp_path / top).rglob("*"))
        return {path: path.is_symlink() or path.read_bytes() for path in found if path.is_symlink() or path.is_file()}

    before, where = files(), ("--prefix", tmp_path)
    assert machine.json("plugin", "install", "--dry-run", *where)["changes"] and files() == before
    machine.run("sh", "-c", f"umask 077; git loop plugin install --prefix {tmp_path}")
    assert (tmp_path / "etc/claude-code/managed-settings.d/git-loop.json").stat().st_mode & 0o044 == 0o044
    assert machine.json("plugin", "install", *where)["changes"] == []
    (tmp_path / "etc/codex/skills/loop-roles").unlink()
    assert "out of date" in machine.loop("plugin", "status", *where, status=1).stdout
    machine.loop("plugin", "uninstall", *where)
    assert files() == before
    assert "must be on PATH" in machine.loop("plugin", "install", status=2).stderr
