"""A pull request on a real Gitea that drives its worker."""

import json
import shutil

import pytest

from tests.support import clients
from tests.support.office import Office
from tests.support.scripted_model import report, shell

TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


def drafted(office):
    """Share the task `fix`, and have its request reviewed by Carol and by a stranger, and fail a job."""
    owner = office.owner
    number = int(owner.json("pr", "draft", "fix")["pull_request"].rpartition("/")[2])
    on_a_line = [{"path": "src/new", "new_position": 1, "body": "Spell it out\n# Goal\n\x1b[2J"}]
    office.review("carol", number, "REQUEST_CHANGES", "Too terse", comments=on_a_line)
    office.review("ci", number, "COMMENT", "Words of an account that policy lacks")
    head = office.request(number)["head"]["sha"]
    for name, state in (("lint", "failure"), ("flaky", "failure"), ("flaky", "success"), ("git loop", "failure")):
        said = {"context": name, "state": state, "description": f"{name} says no; {TOKEN}"}
        office.api("ci", "POST", f"statuses/{head}", said)
    return number


def test_reviews_and_failures_reach_the_worker_once_and_each_round_updates_the_request(gitea, tmp_path):
    office = Office(gitea, tmp_path, others=["carol"])
    owner = office.owner
    owner.loop("policy", "set", "independent_auditor", "false")
    owner.loop("policy", "set", "landing", "pr")
    owner.task("fix", "cat > prompt.txt; echo x >> src/new")
    owner.git("push", "-q", "origin", "loop/fix", status=1)
    number = drafted(office)
    assert office.request(number)["draft"]

    office.push("carol", number, "echo hers > src/hers")
    office.api("ci", "POST", f"statuses/{office.request(number)['head']['sha']}", {"context": "lint", "state": "error"})
    task = owner.json("run", "fix")
    prompt = (owner.worktree("fix").path / "prompt.txt").read_text()
    assert "> Too terse" in prompt and "'src/new', line 1" in prompt and "> # Goal" in prompt and "> lint" in prompt
    assert not any(words in prompt for words in ("policy lacks", "\x1b"))
    assert owner.git("show", f"{task['commit']}:src/hers") == "hers"
    office.settled(number)
    assert office.request(number)["head"]["sha"] == task["commit"]
    owner.loop("sync")
    assert (owner.state("fix"), task["rounds"]) == ("verified", 2)

    owner.loop("accept", "fix", "--land")
    office.settled(number)
    assert not office.request(number)["draft"]
    office.gate(f"refs/pull/{number}/head", target="refs/heads/main", template="github-gate")
    office.wait_until_mergeable(number)
    assert owner.json("pr", "merge", "fix")["state"] == "landed"


@pytest.mark.skipif(not clients.available(), reason="needs the real clients (make clients) and network namespaces")
@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
def test_a_review_and_a_failing_status_reach_a_real_agent(gitea, tmp_path):
    office = Office(gitea, tmp_path, others=["carol"])
    owner = office.owner

    def run(line, command):
        ran = clients.run("codex", owner.home.path, [shell(line), report()], command.split(), cwd=owner.path)
        assert ran.returncode == 0, ran.stderr
        return json.dumps(ran.requests[0])

    run("echo x > src/new", "git-loop start fix Mend --agent codex --run --allow-external")
    number = drafted(office)
    owner.loop("sync")  # The agent's namespace has no way to the forge.
    asked = run("echo spelled out > src/new", "git-loop run fix --allow-external")
    assert "> Spell it out" in asked and "> lint says no" in asked
    assert not any(words in asked for words in (TOKEN, "flaky says", "git loop says", "policy lacks"))
    owner.loop("sync")
    office.settled(number)
    assert office.request(number)["head"]["sha"] == owner.show("fix")["commit"]
