"""Nothing is sent, and no token spent, before it may be; and no secret is kept."""

import json
import os
import pty
import subprocess

from tests.support.repo import FIX
from tests.support.workers import evidence, follow

TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


def outside_agent(repo, line=FIX):
    """It calls a service, so its commands cannot be kept off the network."""
    repo.git("config", "loop.agent.mine.command", line)
    return "--agent", "mine"


def test_preflight_names_all_that_needs_approval_and_is_kept_as_evidence(repo):
    repo.loop("start", "fix", "Mend it", *outside_agent(repo))
    before = repo.git("for-each-ref")
    found = repo.json("preflight", "fix", status=1)
    assert found["decision"] == "NEEDS_USER_APPROVAL"
    assert found["next_command"] == "git loop run fix --allow-external --network"
    assert found["next_command"] in repo.loop("run", "fix", status=1).stderr
    assert repo.git("for-each-ref") == before

    assert follow(repo, found)["state"] == "verified"
    kept = json.loads(evidence(repo, "fix", "preflight.json")[0])
    assert (kept["decision"], kept["outside_service"], kept["network"]) == ("SAFE_TO_INVOKE", True, True)
    assert "outside service" in kept["approved"][0]
    assert "SAFE_TO_INVOKE" in repo.loop("preflight", "fix", "--allow-external").stdout
    repo.git("config", "--remove-section", "loop.agent.mine")
    assert repo.json("preflight", "fix", status=1)["decision"] == "BLOCKED"


def test_yes_at_the_terminal_is_remembered_but_not_for_a_prompt_that_held_a_secret(repo):
    agent = outside_agent(repo, f"cat > heard; {FIX}")
    ours, theirs = pty.openpty()
    os.write(ours, b"y\ny\n")
    command = ["git", "loop", "start", "one", "Mend it", *agent, "--run"]
    subprocess.run(command, cwd=repo.path, env=repo.home.env, stdin=theirs, check=True, timeout=120)
    os.close(ours)
    os.close(theirs)
    repo.loop("start", "two", "Mend it", *agent)
    assert repo.json("preflight", "two")["decision"] == "SAFE_TO_INVOKE"

    repo.loop("feedback", "two", f"Log in with {TOKEN}")
    found = repo.json("preflight", "two", status=1)
    assert (found["decision"], "a secret" in found["reason"]) == ("NEEDS_USER_APPROVAL", True)
    assert "Log in with [REDACTED]" in repo.git("show", f"{follow(repo, found)['commit']}:heard")


def test_check_that_cannot_run_here_is_found_before_the_agent_is_called(repo):
    agent = (*outside_agent(repo), "--allow-external", "--network", "--run")
    task = repo.json("start", "one", "Mend it", "--check", "no-such-runner -q", *agent, status=1)
    assert (task["state"], task["rounds"]) == ("failed", 0)
    assert follow(repo, task, status=1)["rounds"] == 0
    assert repo.json("preflight", "one", status=1)["decision"] == "BLOCKED"

    (repo.home.path / "cache").mkdir()
    task = repo.json("start", "two", "Mend it", "--check", "touch ~/cache/file", *agent, status=1)
    assert task["rounds"] == 0
    assert f"git config --add loop.writable {repo.home.path}/cache" in task["reason"]
    repo.git("config", "--add", "loop.writable", "~/cache")
    assert follow(repo, task)["state"] == "verified"


def test_secret_goes_back_to_the_worker_and_into_no_object(repo):
    value, dotenv = "v4lue-0f-a-vari4ble", "fr0m-the-d0tenv-file"
    repo.write({".worktreeinclude": ".env\n", ".env": f"API_SECRET={dotenv}\n"})
    repo.git("config", "loop.passEnv", "DEPLOY_TOKEN")
    token = f"{TOKEN[:2]}''{TOKEN[2:]}"
    tell = f"echo {token} $DEPLOY_TOKEN; cat .env"
    worker = f"{tell}; {FIX}; if grep -q 'has a secret'; then rm leak.py; else echo {token} > leak.py; fi"
    env = {"DEPLOY_TOKEN": value}
    task = repo.json("start", "fix", "Mend it", "--command", worker, "--check", tell, "--run", env=env)
    assert task["rounds"] == 2
    shown = repo.git("cat-file", "--batch-all-objects", "--batch") + repo.loop("logs", "fix", env=env).stdout
    assert "[REDACTED]" in shown
    assert not [secret for secret in (TOKEN, value, dotenv) if secret in shown]


def test_ask_answers_and_changes_nothing(repo):
    before = repo.git("for-each-ref")
    answer = repo.json("ask", "What state?", "--command", "cat; touch new 2>/dev/null && echo wrote; cat src/app.txt")
    assert answer["answer"] == "What state?broken"
    assert (repo.git("for-each-ref"), repo.git("status", "--porcelain")) == (before, "")


def test_complexity_picks_the_model(repo):
    agent = outside_agent(repo, f"echo $GIT_LOOP_MODEL > model; {FIX}")
    repo.git("config", "loop.agent.mine.modelHigh", "large")
    repo.git("config", "loop.agent.mine.external", "false")
    repo.loop("start", "fix", "Mend it", *agent, "--complexity", "high", "--run")
    assert repo.git("show", "loop/fix:model") == "large"


def test_next_command_leads_on_past_an_approval_and_a_predecessor(repo):
    repo.loop("start", "one", "Mend it", *outside_agent(repo))
    repo.loop("start", "two", "Go on", "--command", "touch more", "--after", "one")
    follow(repo, repo.show("two"), status=1)
    assert repo.show("two")["next_command"] == "git loop run one --allow-external --network"
    follow(repo, repo.show("two"))
    assert follow(repo, repo.show("two"))["state"] == "verified"
