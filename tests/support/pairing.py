"""A person at a real agent client, in tmux, against the scripted model."""

import json
import shlex

from tests.support import clients
from tests.support.scripted_model import KEY

LEAVE = {"claude": "/exit", "codex": "/quit", "gemini": "/quit", "opencode": "/exit", "pi": "/quit"}

# `sees` waits for a text, and keeps the screen. A client takes a line that comes with its Enter for a paste.
_WORDS = """
tmux() { command tmux -u -S ~/tmux "$@"; }
trap 'tmux capture-pane -p; tmux kill-server' EXIT
sees() { for _ in $(seq 250); do tmux capture-pane -p | grep -qF -- "$1" && return; sleep 0.2; done; exit 1; }
types() { sleep 1; tmux send-keys -l "$1"; sees "$1"; sleep 0.5; tmux send-keys Enter; }
"""


def sit_at(client, repo, script, command, *actions):
    """Run `command` in tmux, and do the `actions`: each a word above, and its text. stdout has the last screen."""
    if client == "claude":
        # As for someone who has used it before.
        used = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [KEY[-20:]]}}
        (repo.home.path / ".claude.json").write_text(json.dumps(used))
    if client == "codex":
        # It tells the user that the checkout's own settings are not loaded.
        actions = (("sees", "Open restricted"), ("sleep", "1"), ("tmux", "send-keys", "Enter"), *actions)
    inside = f'{command}; echo "it ended with $?"; sleep 600'
    lines = [_WORDS, f"tmux new-session -d -x 110 -y 50 {shlex.quote(inside)}", *map(shlex.join, actions)]
    ran = clients.run(client, repo.home.path, script, ["bash", "-c", "\n".join(lines)], cwd=repo.path)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran
