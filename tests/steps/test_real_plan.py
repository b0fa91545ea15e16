"""A five-step plan, drafted and carried out by a real client. Only its model is scripted."""

import json
import shutil

import pytest

from gitloop.base.places import shipped
from tests.support import clients
from tests.support.plans import kinds, plan
from tests.support.scripted_model import report, say, shell
from tests.support.workers import SOAK

pytestmark = [
    pytest.mark.skipif(not clients.available(), reason="needs the real clients (make clients) and network namespaces"),
    pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed"),
]

STEPS = [
    {"action": "Add expiry.expired", "verification": "python -c 'from expiry import expired'"},
    {"action": "Refuse expired tokens", "verification": "unit"},
    {"action": "Describe expiry", "verification": "Read the README"},
    {"action": "Add a changelog", "verification": "test -s CHANGES"},
    {"action": "Set the version", "verification": "all"},
]
REVISED = [*STEPS[:4], {"action": "Set the version to 2", "verification": "grep -qx 2 VERSION"}]
ADD = "echo 'def expired(token, now): return now >= token[\"expires\"]' > expiry.py"
USE = "sed -i '1i from expiry import expired' tokens.py; sed -i '$s/$/ and not expired(token, now)/' tokens.py"


@pytest.mark.parametrize("client", clients.NAMES if SOAK > 1 else ["codex"])
def test_five_steps_with_a_revision_a_refusal_and_a_rollback(home, client):
    repo = home.project(
        files={name: shipped(f"templates/demo/{name}").read_text() for name in ("tokens.py", "test_tokens.py")}
    )
    repo.loop("init", "--check", "python -m unittest")
    repo.loop("start", "fix", "Reject expired tokens", "--allow-external", *["--network"] * (client == "gemini"))

    def agent(line, *script):
        ran = clients.run(client, home.path, script, ["sh", "-c", f"git-loop {line} --json"], cwd=repo.path)
        print(ran.stderr)
        return json.loads(ran.stdout) | {"asked": json.dumps(ran.requests)}

    def work(*lines):
        return agent("run fix", *(turn for line in lines for turn in (shell(line), report())))

    def approve(line):
        repo.loop("approve", "fix")
        return work(line)

    agent("plan fix", shell("touch wrote"), say(f"```json\n{json.dumps(plan(*STEPS))}\n```"))
    assert work(ADD)["asked"] == "[]"
    repo.loop("approve", "fix")
    revised = agent("plan fix --revise 'Name the version'", say(json.dumps(plan(*REVISED))))
    assert (revised["state"], work(ADD)["asked"]) == ("awaiting-approval", "[]")

    assert approve(ADD)["reason"].startswith("step 1 of 5: it changed expiry.py, and passed")
    assert work(USE)["asked"] == "[]"
    repo.loop("approve", "fix")
    second = work(f"{USE}; touch a b", "rm a b")
    assert "it changed 3 files (a, b, tokens.py), and a step may change 2" in second["asked"]
    assert second["reason"] == "step 2 of 5: it changed tokens.py, and passed python -m unittest"
    repo.loop("accept", "fix", status=1)

    assert "NOTHING WAS RUN" in approve("echo Wrong > README")["reason"]
    repo.loop("plan", "fix", "--rollback")
    work("echo Tokens expire. >> README")
    approve("echo Expiry > CHANGES")
    approve("echo 2 > VERSION")
    assert "step 5 of 5 is not approved" in repo.loop("accept", "fix", status=1).stderr
    assert repo.json("approve", "fix")["state"] == "verified"
    repo.loop("accept", "fix", "--land")
    repo.git("push")
    assert repo.git("diff", "--name-only", "main~").split() == [
        "CHANGES",
        "README",
        "VERSION",
        "expiry.py",
        "tokens.py",
    ]
    assert (repo.git("show", "main:README"), kinds(repo).count("plan-approved")) == ("Tokens expire.", 7)
