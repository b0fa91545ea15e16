"""A sentence is enough to start a task, and inside its worktree no command needs its name."""

import pytest

from gitloop.tasks.naming import from_goal
from tests.support.repo import FIX
from tests.support.terminal import terminal


@pytest.mark.parametrize(
    ("goal", "name"),
    [
        ("Reject expired tokens", "reject-expired-tokens"),
        ("hey so the printer blows up on empty items, our biggest customer is furious", "printer-blows-up-empty"),
        ("Don't résumé\nMore words", "dont-resume"),
        ("Internationalisation misconfiguration", "internationalisation"),
        ("修复登录", "task"),
    ],
)
def test_name_is_a_few_whole_words_of_the_goal(goal, name):
    assert from_goal(goal) == name


def test_goal_comes_from_an_argument_stdin_or_the_editor(repo):
    secret = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    assert repo.json("start", "Mend the app")["name"] == "mend-app"
    assert repo.json("start", "-", stdin="\ufeffMend the app\r\nwell")["name"] == "mend-app-2"
    assert repo.json("start", "mine", "-", stdin="From a pipe")["goal"] == "From a pipe"
    assert repo.json("start", f"Revoke {secret} now")["name"] == "revoke-now"
    for arguments in ((), ("lone",), ("-",)):
        assert "the goal is empty" in repo.loop("start", *arguments, status=2).stderr
    repo.git("config", "core.editor", "sed -i '1s/^/# Typed goal/'")
    with terminal(repo, "start") as screen:
        screen.finish()
    assert repo.show("typed-goal")["goal"] == "# Typed goal"

    # A start that was refused is finished by the same sentence, and makes no second task.
    repo.git("config", "loop.agent.mine.command", FIX)
    repo.git("config", "loop.agent.mine.host", "localhost:1")
    repo.loop("start", "Ask an agent", "--agent", "mine", "--run", status=1)
    assert repo.json("start", "Ask an agent", "--agent", "mine", "--run", "--allow-external")["name"] == "ask-agent"


def test_no_command_needs_the_name_inside_a_worktree(repo):
    for name in ("fix", "other", "spare"):
        repo.loop("start", name, "Mend it", "--command", FIX)
    inside = repo.worktree("fix")
    assert inside.json("show")["name"] == "fix" and inside.json("show", "other")["name"] == "other"
    assert inside.json("feedback", "hurry")["feedback"] == ["hurry"]
    assert "Missing argument" in inside.loop("rework", "other", status=2).stderr
    assert (inside.json("run")["state"], repo.state("other")) == ("verified", "open")
    assert len(inside.json("status")["tasks"]) == 3
    inside.loop("accept")
    assert inside.json("land")["landed"] == ["fix"]
    assert repo.worktree("spare").json("cancel", "Not needed")["reason"] == "Not needed"
    assert "Missing argument" in repo.loop("show", status=2).stderr
