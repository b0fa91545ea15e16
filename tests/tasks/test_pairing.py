"""`git loop open`: a person beside the agent, or in a shell of their own."""

import json
import os
import shutil
import subprocess
import termios

import pytest

from tests.support import clients
from tests.support.pairing import LEAVE, sit_at
from tests.support.repo import FIX, eventually
from tests.support.scripted_model import INPUT, OUTPUT, report, say, shell
from tests.support.terminal import terminal
from tests.support.workers import SOAK

real = pytest.mark.skipif(
    not (clients.available() and shutil.which("bwrap") and shutil.which("tmux")),
    reason="needs the real clients (make clients), network namespaces, bubblewrap and tmux",
)


def unattended(repo, client, line, *script):
    return clients.run(client, repo.home.path, script, ["sh", "-c", line], cwd=repo.path)


@real
@pytest.mark.parametrize("client", clients.NAMES if SOAK > 1 else ["claude", "codex"])
def test_person_takes_over_the_conversation_and_the_worker_goes_on_from_there(repo, client):
    repo.git("config", "loop.allowExternal", client)
    unattended(
        repo, client, "git-loop start fix 'Mend it' --max-rounds 2 --run", report("blocked", summary="Which word?")
    )
    assert repo.state("fix") == "blocked"

    edit = f"{FIX}; echo out > {repo.path}/README.md; curl -m 5 {clients.LISTENER}/paired"
    ran = sit_at(
        client,
        repo,
        [shell(edit), say("It is mended.")],
        "git-loop open fix",
        ("sees", "Which word?"),
        ("types", "The word is fixed"),
        ("sees", "It is mended."),
        ("types", LEAVE[client]),
        ("sees", "it ended with 0"),
    )
    assert "Mend it" in json.dumps(ran.requests[0])
    assert (ran.visits, repo.git("status", "--porcelain")) == ([], "")
    task = repo.show("fix")
    assert (task["state"], task["rounds"]) == ("verified", 2)
    assert repo.git("diff", "--name-only", "main", task["commit"]) == "src/app.txt"
    if client not in ("gemini", "opencode"):
        assert task["tokens"] == 3 * (INPUT + OUTPUT)

    # The paired round spent neither of its two.
    line = "git-loop feedback fix 'Add a note' && git-loop run fix"
    ran = unattended(repo, client, line, shell("echo note > note"), report())
    assert repo.state("fix") == "verified"
    assert "The word is fixed" in json.dumps(ran.requests[0])


@real
@pytest.mark.parametrize("client", clients.NAMES if SOAK > 1 else ["codex"])
def test_pairing_can_begin_a_task_and_leaving_with_no_edit_judges_nothing(repo, client):
    repo.git("config", "loop.allowExternal", client)
    repo.loop("start", "fix", "Mend it")
    actions = [("sees", "How shall I begin?"), ("types", LEAVE[client]), ("sees", "it ended with 0")]
    sit_at(client, repo, [say("How shall I begin?")], "git-loop open fix", *actions)
    assert (repo.state("fix"), repo.show("fix")["reason"]) == ("stopped", "you left with no new edit")
    ran = unattended(repo, client, "git-loop run fix", shell(FIX), report())
    assert repo.state("fix") == "verified"
    assert ("How shall I begin?" in json.dumps(ran.requests[0])) == (client not in ("gemini", "opencode"))


STAND_IN = f"""#!/bin/sh
case "$1" in -p) touch begun; sleep 600;; esac
trap 'echo "resized to $(stty size <&0)"' WINCH
echo "size $(stty size)"
while :; do read line && {FIX} && echo "got $line"; done
"""


def test_client_has_a_terminal_of_its_own_and_open_takes_over_from_a_run(repo):
    repo.write({"../bin/client": STAND_IN})
    (repo.home.path / "bin/client").chmod(0o755)
    repo.git("config", "loop.agent.claude.command", repo.home.path / "bin/client")
    repo.loop("start", "fix", "Mend it", "--agent", "claude", "--detach", "--allow-external")
    eventually((repo.worktree("fix").path / "begun").exists)
    assert "needs a terminal" in repo.loop("open", "fix", status=2).stderr
    with terminal(repo, "open", "fix") as screen:
        before = termios.tcgetattr(screen.descriptor)
        screen.expect("size 24 80")
        termios.tcsetwinsize(screen.descriptor, (30, 100))
        screen.expect("resized to 30 100")
        os.write(screen.descriptor, b"one\x1a line\r")
        screen.expect("got one line")
        assert repo.state("fix") == "running"
        repo.loop("stop", "fix")
        screen.finish()
        assert termios.tcgetattr(screen.descriptor) == before
    task = repo.show("fix")
    assert task["state"] == "stopped"
    assert repo.git("diff", "--name-only", "main", task["commit"]).split() == ["begun", "src/app.txt"]


def test_shell_has_ports_of_its_own_and_its_edits_are_checked(repo):
    ports = set()
    for name in ("one", "two"):
        repo.loop("start", name, "Mend it", "--command", "echo $PORT > port; echo fixed > src/app.txt")
        ports.add(repo.loop("open", name, "--shell", stdin="echo $PORT").stdout.split()[0])
        assert repo.state(name) == "open"
    repo.loop("run", "one")
    assert len(ports) == 2 and repo.git("show", "loop/one:port") in ports

    assert "--shell" in repo.loop("open", "two", status=2).stderr
    assert repo.loop("open", "two", "--path").stdout == f"{repo.show('two')['worktree']}\n"
    repo.loop("open", "two", "--editor", env={"GIT_EDITOR": "sh -c 'echo edited > \"$0/src/app.txt\"'"}, status=1)
    assert repo.state("two") == "verify-failed"
    repo.loop("open", "two", "--shell", stdin=FIX)
    assert repo.state("two") == "verified"

    folder = repo.worktree("two").path
    landed = repo.loop("open", "two", "--shell", stdin="git loop accept two --land && cat src/app.txt")
    assert "\nfixed\n" in landed.stdout and not folder.exists()


def test_landing_leaves_the_folder_to_a_shell_and_a_later_one_clears_it_away(repo):
    repo.task("fix")
    folder = repo.worktree("fix").path
    with subprocess.Popen(["sh"], cwd=folder / "src", stdin=subprocess.PIPE):
        assert "stays while sh is in it" in repo.loop("accept", "fix", "--land").stderr
        (folder / "late").write_text("an afterthought")
    repo.land("other", "echo more > more")
    assert not folder.exists()
    assert "late" in repo.git("log", "--name-only", "--format=", "refs/loop/rescue/fix").split()
