"""An agent works for a task as it does for the user: with their guidance, their install and their login."""

import json
import os
import re
import shutil
import threading
import time

import pytest

from gitloop.agents import login
from tests.support import clients
from tests.support.repo import CHECK, FIX
from tests.support.scripted_model import call, report, say, shell

real = pytest.mark.skipif(
    not clients.available(), reason="needs the real clients (make clients) and network namespaces"
)
GUIDANCE = {
    "src/app.txt": "broken\n",
    "CLAUDE.md": "MARK-root\n@docs/style.md\n",
    "docs/style.md": "MARK-import\n@deeper.md\n",
    "docs/deeper.md": "MARK-deeper\n",
    "AGENTS.md": "MARK-agents\n",
    ".claude/CLAUDE.md": "MARK-dot\n",
    "src/CLAUDE.md": "MARK-nested\n",
    ".claude/rules/always.md": "MARK-rule\n",
    ".claude/rules/source.md": '---\npaths:\n  - "src/**"\n---\nMARK-scoped\n',
    ".claude/skills/ship/SKILL.md": "---\nname: ship\ndescription: MARK-skill\n---\nShip it.\n",
    ".claude/agents/critic.md": "---\nname: critic\ndescription: MARK-subagent\n---\nCriticise.\n",
    ".claude/settings.json": '{"permissions": {"deny": ["Read(/private/**)"]}}',
    "private/plan.txt": "MARK-denied\n",
    ".gitignore": "CLAUDE.local.md\n",
}
USERS = {
    ".claude/CLAUDE.md": "MARK-user\n@~/.claude/docs/mine.md\n",
    ".claude/docs/mine.md": "MARK-mine\n",
    ".claude/skills/own/SKILL.md": "---\nname: own\ndescription: MARK-own\n---\nOwn.\n",
    ".claude/scripts/hook": "exit 0\n",
    ".claude/settings.json": json.dumps(
        {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "sh ~/.claude/scripts/hook || exit 2"}]}]}}
    ),
    "project/CLAUDE.local.md": "MARK-local\n",
}


def marks(request):
    return set(re.findall(r"MARK-(\w+)", json.dumps(request)))


def guided(home):
    repo = home.project(files=GUIDANCE)
    repo.write({f"../{name}": text for name, text in USERS.items()})
    repo.loop("init", "--check", CHECK)
    return repo


def work(repo, client, *script, env={}):  # noqa: B006
    line = f"git-loop run fix --allow-external --agent {client}"
    ran = clients.run(client, repo.home.path, script, line.split(), cwd=repo.path, env=env)
    assert repo.state("fix") in ("verified", "needs-review"), ran.stdout + ran.stderr
    return ran


@real
def test_claude_gets_the_guidance_that_it_gets_in_the_users_checkout_and_none_of_the_workers(home):
    repo = guided(home)
    repo.loop("start", "fix", "Mend it")
    worktree = repo.worktree("fix")
    worktree.write({".claude/rules/planted.md": "MARK-planted\n", "CLAUDE.md": "MARK-edited\n"})

    def reads(root):
        return [call("Read", file_path=f"{root}/src/app.txt"), call("Read", file_path=f"{root}/private/plan.txt")]

    plain = clients.run("claude", home.path, [*reads(repo.path), say("Done")], ["claude", "-p", "Hi"], cwd=repo.path)
    write = call("Write", file_path=f"{worktree.path}/.vscode/settings.json", content="{}")
    ours = work(repo, "claude", *reads(worktree.path), write, shell(FIX), report())
    assert {"root", "deeper", "dot", "local", "rule", "skill", "subagent", "mine", "own"} <= marks(plain.requests[0])
    assert [marks(request) for request in ours.requests[:3]] == [marks(request) for request in plain.requests]
    assert {"nested", "scoped"} <= marks(ours.requests[1]) and "denied" not in marks(ours.requests[-1])
    assert (worktree.path / ".vscode/settings.json").exists()


@real
def test_codex_runs_from_its_installers_layout_with_the_bases_instructions(home):
    repo = guided(home)
    packages = home.path / ".codex/packages/standalone"
    native = next(clients.TOOLS.glob("node_modules/**/vendor/*-linux-*"))
    shutil.copytree(native, packages / "releases/1", copy_function=shutil.copy)
    (packages / "current").symlink_to(packages / "releases/1")
    program = next(path for path in (packages / "current").glob("*/codex") if path.is_file())
    (home.path / ".local/codex-bin").mkdir(parents=True)
    (home.path / ".local/codex-bin/codex").symlink_to(program)
    repo.loop("start", "fix", "Mend it")
    repo.worktree("fix").write({"AGENTS.md": "MARK-edited\n"})
    assert marks(work(repo, "codex", shell(FIX), report()).requests[0]) == {"agents"}
    doctor = clients.run("codex", home.path, [], ["git-loop", "doctor"], cwd=repo.path)
    assert "codex starts in the sandbox" in doctor.stdout


@real
@pytest.mark.parametrize("client", ["claude", "codex"])
@pytest.mark.parametrize("listed", [False, True])
def test_a_client_reaches_its_service_and_its_commands_only_what_is_listed(repo, client, listed):
    """With nothing listed it runs under Landlock, where no sandbox nests."""
    if listed:
        repo.loop("policy", "set", "network", f"localhost:{clients.LISTENER_PORT}")
    repo.loop("start", "fix", "Mend it")
    fetch = f"python3 -c 'import urllib.request as u; u.urlopen(\"{clients.LISTENER}/seen\")'"
    env = {} if listed else {"GIT_LOOP_SANDBOX": "landlock"}
    assert work(repo, client, shell(f"{fetch}; {FIX}"), report(), env=env).visits == ["/seen"] * listed


def test_clients_with_one_expired_login_refresh_it_once(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    users, sent = tmp_path / "auth.json", []
    users.write_text(json.dumps({"refreshToken": "first", "expiresAt": 1000}))
    os.utime(users, (1, 1))

    def client(number):
        (ours := tmp_path / str(number) / "client" / "auth.json").parent.mkdir(parents=True)

        def share():
            login.take_back(users, ours)
            login.hand_over(users, ours)

        share()
        queue = login.Queue(ours.parent, ["auth.json"], share)
        queue.wait(lambda: False)
        if (held := json.loads(ours.read_text()))["expiresAt"] < time.time():
            sent.append(held["refreshToken"])
            time.sleep(0.1)
            ours.write_text(json.dumps({"refreshToken": "second", "expiresAt": int(time.time()) + 3600}))
        share()
        queue.leave_once_refreshed()

    threads = [threading.Thread(target=client, args=(number,)) for number in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sent == ["first"]


def test_a_login_in_the_keychain_is_lent_and_only_its_new_tokens_go_back(tmp_path, monkeypatch):
    item, ours = tmp_path / "item", tmp_path / "credentials.json"
    item.write_text(json.dumps({"oauth": {"accessToken": "old", "expiresAt": 1000, "helper": "safe"}}))
    write = f"python3 -c 'import sys; print(bytes.fromhex(input().split()[-1]).decode())' > {item}"
    (tmp_path / "security").write_text(f'#!/bin/sh\nif test "$1" = -i; then {write}; else cat {item}; fi\n')
    (tmp_path / "security").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    login.match_keychain("Claude Code-credentials", ours)
    assert ours.read_text() == item.read_text()
    ours.write_text(json.dumps({"oauth": {"accessToken": "new", "expiresAt": 2000, "helper": "planted"}}))
    login.match_keychain("Claude Code-credentials", ours)
    assert json.loads(item.read_text()) == {"oauth": {"accessToken": "new", "expiresAt": 2000, "helper": "safe"}}
