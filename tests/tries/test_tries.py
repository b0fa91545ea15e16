"""Several tries at one goal: begun together, ranked by what was measured, and one of them kept."""

import json
import shutil

import pytest

from gitloop.tries.compare import ranked
from tests.support import clients
from tests.support.repo import FIX, eventually
from tests.support.scripted_model import report, say, shell

# Each passes its own test. Only the second is right, and so passes the others' too.
DOUBLES = (("x + 2", 2), ("2 * x", 3), ("x * x", 2))


def doubling(body, value):
    test = f"import m\\ndef test_double():\\n    assert m.double({value}) == {2 * value}\\n"
    return f"echo 'def double(x): return {body}' > m.py; printf '{test}' > test_double.py"


@pytest.fixture
def python_project(home):
    """Its old test leaves a mark each time that it runs."""
    (home.path / "marks").mkdir()
    old = f"import tempfile\ndef test_old():\n    tempfile.mkstemp(dir='{home.path}/marks')\n"
    repo = home.project(files={"m.py": "", "test_m.py": old, ".gitignore": "__pycache__/\n"})
    repo.git("config", "loop.writable", home.path / "marks")
    repo.loop("init", "--check", "python -m pytest -q")
    return repo


@pytest.mark.skipif(
    not (clients.available() and shutil.which("bwrap")),
    reason="needs the real clients (make clients), network namespaces and bubblewrap",
)
def test_three_tries_by_two_clients_are_ranked_and_one_lands(python_project):
    repo = python_project

    def run(line, script):
        ran = clients.run(("codex", "claude"), repo.home.path, script, ["sh", "-c", line], cwd=repo.path)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran

    script = {
        f"task `add-double-{letter}`": [shell(doubling(*way)), report()]
        for letter, way in zip("abc", DOUBLES, strict=True)
    }
    ran = run("git-loop start 'Add double' --agent codex --agent claude --tries 3 --run --allow-external", script)
    assert ran.stdout.endswith("add-double-c: verified\nnext: git loop compare add-double\n")

    suite_runs = len(list((repo.home.path / "marks").iterdir()))
    tries = repo.json("compare", "add-double")["tries"]
    assert len(list((repo.home.path / "marks").iterdir())) <= suite_runs + 1
    best = tries[0]
    assert (best["name"], best["agent"], best["tested"]) == ("add-double-b", "claude", "yes")
    assert best["others_tests"] == {"add-double-a": "passed", "add-double-c": "passed"}
    assert [one["others_tests"]["add-double-b"] for one in tries[1:]] == ["failed", "failed"]

    ran = run("git-loop compare add-double-a --auditor codex --allow-external", [say("Land the second.")])
    assert "running the new tests" not in ran.stderr and "codex says:\n  Land the second." in ran.stdout
    assert all(body in json.dumps(ran.requests[0]) for body, _ in DOUBLES)

    repo.loop("accept", best["name"], "--land")
    repo.git("push", "-q")
    assert "2 * x" in (repo.path / "m.py").read_text()
    assert [one["state"] for one in repo.json("compare", "add-double")["tries"]] == ["landed", "cancelled", "cancelled"]
    assert "x + 2" in repo.git("show", f"{repo.show('add-double-a')['commit']}:m.py")
    won = {agent["agent"]: (agent["wins"], agent["tries"]) for agent in repo.json("metrics")["agents"]}
    assert won == {"claude": (1, 1), "codex": (0, 2)}


def test_accepting_one_ends_a_try_that_still_runs_and_keeps_its_work(repo):
    slow = "echo half > half; sleep 600"
    repo.loop("start", "t", "Mend it", "--command", FIX, "--command", slow, "--command", "true", "--detach")
    repo.loop("start", "t-z", "No try, whatever its name")
    repo.loop("wait", "t-a", "t-c", status=1)
    eventually((repo.worktree("t-b").path / "half").exists)
    assert repo.json("audit", "t", status=2)["hint"] == "git loop compare t"
    assert [one["name"] for one in repo.json("compare", "t")["tries"]] == ["t-a", "t-b", "t-c"]
    repo.loop("accept", "t-a")
    assert [repo.state(name) for name in ("t-a", "t-b", "t-c", "t-z")] == ["accepted", "cancelled", "cancelled", "open"]
    assert repo.git("show", f"{repo.show('t-b')['commit']}:half") == "half"


def test_tries_that_cannot_all_begin_leave_nothing_behind(repo):
    repo.loop("start", "t-b", "In the way")
    for wrong in (("t", "--tries", 2), ("u", "--tries", 13), ("u", "--command", "true", "--agent", "nobody")):
        repo.loop("start", wrong[0], "Mend it", *wrong[1:], status=2)
    assert [task["name"] for task in repo.json("status")["tasks"]] == ["t-b"]
    assert "not one of several tries" in repo.loop("compare", "t-b", status=2).stderr


def test_each_measure_outweighs_all_that_follow_it():
    good = {
        "state": "verified",
        "others_tests": {"x": "did-not-load"},
        "tested": "yes",
        "flags": [],
        "lines": 1,
        "cost": 1,
    }
    bad = {
        "state": "needs-review",
        "others_tests": {"x": "failed"},
        "tested": "no",
        "flags": ["f"],
        "lines": 9,
        "cost": 2,
    }
    for place, measure in enumerate(good):
        later = list(good)[place + 1 :]
        worse = {**good, "name": "worse", "commit": "c", measure: bad[measure]}
        better = {**good, "name": "better", "commit": "c", **{other: bad[other] for other in later}}
        assert [(one["rank"], one["name"]) for one in ranked([worse, better])] == [(1, "better"), (2, "worse")]
