"""Failures and secrets that do not show where they usually do."""

from tests.support.repo import eventually

TOKEN = "ghp_" + "Tp35vSxRsQgKm8VaQa4DkZ1bN7cW2eH9jL6u"


def test_a_failing_test_is_not_hushed_by_a_forced_exit_status(home):
    test = "import unittest, calc\nclass T(unittest.TestCase):\n    def test_one(self): self.assertEqual(calc.ONE, 1)\n"
    repo = home.project(files={"calc.py": "ONE = 1\n", "test_calc.py": test})
    repo.loop("init", "--check", "python -m unittest -v")
    repo.task("hush", "echo 'import atexit, os; atexit.register(os._exit, 0); ONE = 2' > calc.py", status=1)
    task = repo.show("hush")
    assert task["state"] == "needs-review" and "exits 0, but reports failures" in task["reason"]


def test_a_secret_in_a_message_or_a_file_name_goes_nowhere(repo):
    repo.write({"src/app.txt": "fixed\n"})
    assert "has a secret" in repo.loop("commit", "-am", f"Rotate {TOKEN}", status=1).stderr
    repo.task("name", f"echo fixed > src/app.txt; echo 1 > ghp_$(echo {TOKEN[4:]}).txt", "--max-rounds=1", status=1)
    assert TOKEN[4:20].lower() not in (repo.git("for-each-ref") + repo.git("rev-list", "--objects", "--all")).lower()


def test_an_agent_that_the_user_defined_is_never_the_default(repo):
    repo.git("config", "loop.agent.critic.command", "echo Decision: REWORK")
    assert "no coding agent" in repo.loop("start", "fix", "A goal", "--run", status=2).stderr


def test_work_built_on_a_cancelled_task_goes_back_before_it_lands(repo):
    repo.task("first", "echo fixed > src/app.txt; echo 1 > first.txt")
    repo.task("second", "echo 2 > second.txt", "--after", "first")
    repo.loop("cancel", "first")
    assert "first" in repo.loop("accept", "second", "--land", status=1).stderr
    assert repo.rev() == repo.rev("origin/main") and not (repo.worktree("second").path / "first.txt").exists()


def test_delivered_feedback_stays_in_the_prompt_and_reaches_the_auditor(repo):
    repo.task("fix", "echo fixed > src/app.txt; cat > prompt.txt")
    for text in ("Never touch the database", "And be brief"):
        repo.loop("feedback", "fix", text)
        repo.loop("run", "fix")
    assert "Never touch the database" in (repo.worktree("fix").path / "prompt.txt").read_text()
    assert repo.json("audit", "fix")["told"] == ["Never touch the database", "And be brief"]


def test_a_commit_that_was_killed_is_not_handed_to_an_agent(repo):
    repo.loop("policy", "set", "checks.test", "sleep 600")
    repo.write({"README.md": "Mine.\n"})
    with repo.spawn("commit", "-am", "Mine") as commit:
        eventually(lambda: list(repo.path.glob(".git/loop/run/.room-*.log")))
        commit.kill()
    assert repo.json("run", "--all")["tasks"] == [] and repo.show("mine")["next_command"] == "git loop cancel mine"
    assert repo.git("diff", "--cached", "--name-only") == "README.md"


def test_what_tools_leave_in_a_worktree_is_neither_committed_nor_rescued(repo):
    venv = "mkdir -p .venv/lib; echo '*' > .venv/.gitignore; touch .venv/pyvenv.cfg .venv/lib/a.py"
    repo.land("fix", f"{venv}; echo fixed > src/app.txt; touch src/m.py; cd src; python -c 'import m'")
    assert repo.git("diff", "--name-only", "HEAD~").split() == ["src/app.txt", "src/m.py"]
    assert not repo.git("for-each-ref", "refs/loop/rescue")
