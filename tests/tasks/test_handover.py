"""Another agent takes over at a usage limit, or out of credit."""

import json
import re
import shutil
import time

import pytest

from gitloop.agents.stream import failure_for
from tests.support import clients
from tests.support.repo import FIX, eventually
from tests.support.scripted_model import fail, report, shell

real = pytest.mark.skipif(
    not (clients.available() and shutil.which("bwrap")),
    reason="needs the real clients (make clients), network namespaces and bubblewrap",
)

USAGE_LIMIT = fail(429, type="usage_limit_reached", plan_type="plus", resets_at=int(time.time()) + 3 * 24 * 3600)
NO_CREDIT = fail(400, type="invalid_request_error", message="Your credit balance is too low to access the API.")
NO_QUOTA = fail(429, type="insufficient_quota", code="insufficient_quota", message="You exceeded your current quota")


def run(repo, agents, line, *script):
    repo.git("config", "loop.agent", ", ".join(agents))
    ran = clients.run(agents, repo.home.path, script, ["sh", "-c", line], cwd=repo.path)
    print(ran.stdout, ran.stderr)
    return ran


@real
@pytest.mark.parametrize(("agents", "refusal"), [(("codex", "claude"), USAGE_LIMIT), (("claude", "codex"), NO_CREDIT)])
def test_next_agent_takes_over_with_the_work_and_no_round_is_lost(repo, agents, refusal):
    line = "git-loop start fix 'Mend it' --model first-only --max-rounds 1 --run --allow-external"
    ran = run(repo, agents, line, shell("echo begun > half"), refusal, shell(FIX), report())
    task = repo.show("fix")
    assert (task["state"], task["rounds"], task["agent"]) == ("verified", 1, agents[1])
    assert repo.git("diff", "--name-only", "main", task["commit"]).split() == ["half", "src/app.txt"]
    told = json.dumps(ran.requests[2])
    assert f"take over from another agent, {agents[0]}" in told and "A half" in told and "echo begun" in told
    assert [request["model"] == "first-only" for request in ran.requests] == [True, True, False, False]


@real
def test_agent_that_may_not_see_the_code_is_passed_over_and_two_without_credit_halt(repo):
    agents = ("codex", "claude")
    repo.git("config", "loop.allowExternal", "codex")
    ran = run(repo, agents, "git-loop start fix 'Mend it' --run", NO_QUOTA)
    assert len(ran.requests) == 1 and "git config --add loop.allowExternal claude" in ran.stderr
    assert "codex is out of credit" in repo.show("fix")["reason"]

    repo.git("config", "--add", "loop.allowExternal", "claude")
    ran = run(repo, agents, "git-loop run fix", NO_QUOTA, NO_CREDIT)
    task = repo.show("fix")
    assert (len(ran.requests), task["state"], task["rounds"]) == (2, "failed", 0)
    assert "claude is out of credit" in task["reason"]


def test_task_waits_for_whichever_limit_lifts_first_and_not_for_a_missing_login(repo):
    def refusing(name, status, hours=0):
        limit = {"status": "rejected", "resetsAt": time.time() + hours * 3600}
        events = (
            {"type": "system", "subtype": "init", "session_id": name},
            {"type": "rate_limit_event", "rate_limit_info": limit},
            {"type": "result", "is_error": True, "api_error_status": status, "result": "Refused"},
        )
        repo.write({f"../{name}": "#!/bin/sh\n" + "".join(f"echo '{json.dumps(event)}'\n" for event in events)})
        (repo.home.path / name).chmod(0o755)
        repo.git("config", f"loop.agent.{name}.like", "claude")
        repo.git("config", f"loop.agent.{name}.command", repo.home.path / name)

    refusing("late", 429, hours=9)
    refusing("soon", 429, hours=2)
    refusing("locked", 401)
    repo.git("config", "loop.agent", "late soon locked")
    repo.loop("start", "fix", "Mend it", "--detach", "--allow-external")
    eventually((repo.path / ".git/loop/run/fix/waiting").exists)
    task = repo.json("stop", "fix")
    assert (task["agent"], task["rounds"]) == ("soon", 0)
    assert re.findall(r"began: (\w+)", repo.git("log", "--reverse", "--format=%s", "refs/loop/tasks/fix")) == [
        "late",
        "soon",
        "locked",
    ]


def test_quota_that_refills_is_a_limit_and_no_lack_of_credit():
    assert failure_for(429, "Quota exceeded for quota metric 'Requests per minute'").kind == "limit"
    assert failure_for(402, "Payment required").kind == "credit"
