"""The real clients as workers, through the real command. tests/agents has each adapter's own tests."""

import json
import shutil

import pytest

from tests.support import clients
from tests.support.repo import FIX
from tests.support.scripted_model import INPUT, KEY, OUTPUT, fail, hang, report, shell
from tests.support.workers import SOAK

pytestmark = [
    pytest.mark.skipif(not clients.available(), reason="needs the real clients (make clients) and network namespaces"),
    pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed"),
]

each = pytest.mark.parametrize("client", clients.NAMES)
# One client, and in a soak all.
sample = pytest.mark.parametrize("client", clients.NAMES if SOAK > 1 else ["codex"])


def run(repo, client, *script, meanwhile="wait"):
    """Run the task `fix`, and the shell line `meanwhile` beside it. Returns the task and the model's requests."""
    begin = f"git-loop show fix || git-loop start fix 'Mend it' --agent {client}"
    line = f"{begin}; git-loop run fix --allow-external & {meanwhile}"
    ran = clients.run(client, repo.home.path, script, ["sh", "-c", line], cwd=repo.path)
    print(ran.stdout, ran.stderr)
    return repo.show("fix"), ran.requests


def when(condition, action):
    return f"timeout 120 sh -c 'until {condition}; do sleep 0.1; done'; {action}; wait"


@each
def test_client_finishes_a_task_in_the_sandbox(repo, client):
    task, _ = run(repo, client, shell(f"{FIX}; expr 6 + 7"), report(summary="Mended"))
    assert (task["state"], task["rounds"], task["tokens"]) == ("verified", 1, 2 * (INPUT + OUTPUT))
    assert repo.loop("logs", "fix").stdout.endswith(f": {FIX}; expr 6 + 7\n  13\ndone: Mended\n")
    assert repo.git("diff", "--name-only", "main", task["commit"]) == "src/app.txt"
    stored = repo.git("cat-file", "--batch-all-objects", "--batch")
    assert '"sandbox": "bubblewrap: ' in stored
    assert KEY not in stored


@sample
@pytest.mark.parametrize(("status", "spends", "why"), [(401, False, "not logged in"), (500, True, "failed 3 times")])
def test_bad_login_fails_at_once_and_a_broken_service_after_three_tries(repo, client, status, spends, why):
    task, _ = run(repo, client, fail(status, headers={"retry-after-ms": "1"}))
    assert (task["state"], task["rounds"] > 0) == ("failed", spends)
    assert why in task["reason"]


@sample
def test_rate_limit_waits_and_spends_no_round(repo, client):
    look = when("test -e .git/loop/run/fix/waiting", "git-loop show fix --json > ../waiting; git-loop stop fix")
    task, _ = run(repo, client, fail(429, headers={"retry-after-ms": "1"}), meanwhile=look)
    waiting = json.loads((repo.home.path / "waiting").read_text())
    assert (waiting["state"], task["state"], task["rounds"]) == ("running", "stopped", 0)
    assert "waiting until" in waiting["reason"]


@sample
def test_conversation_of_a_killed_driver_is_resumed(repo, client):
    kill = when("test -e ~/.local/share/git-loop/*/tasks/fix/project/half-way", "sleep 1; kill -9 $!")
    task, _ = run(repo, client, shell("touch half-way"), hang(), meanwhile=kill)
    assert task["state"] == "stalled"
    task, requests = run(repo, client, shell(FIX), report())
    assert task["state"] == "verified"
    assert "touch half-way" in json.dumps(requests[0])


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_client_asks_for_a_check_fails_mends_and_passes_in_one_round(repo, client):
    check = "git loop check; echo status=$?"
    steps = (shell(f"{edit}; {check}") for edit in ("echo no > src/app.txt", FIX))
    task, requests = run(repo, client, *steps, report())
    assert (task["state"], task["rounds"], task["checks"][0]["reused"]) == ("verified", 1, True)
    assert "verify-failed\\nstatus=1" in json.dumps(requests[-1]) and "verified\\nstatus=0" in json.dumps(requests[-1])
