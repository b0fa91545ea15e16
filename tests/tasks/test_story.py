"""One task, from a worker's first edit to a gated push."""

import json
import shutil

import pytest

from tests.support import clients
from tests.support.repo import BIN, CHECK, FIX
from tests.support.scripted_model import INPUT, OUTPUT, report, shell

TESTS = "from tokens import is_valid\n\n\ndef test_expiry():\n    assert is_valid(9, 10) and not is_valid(10, 10)\n"


@pytest.fixture
def home(home):
    """These stories start each command as a user does, with nothing imported yet."""
    home.fresh = True
    return home


def writing(comparison):
    return shell(f"echo 'def is_valid(now, expires): return now {comparison} expires' > tokens.py")


@pytest.mark.skipif(not clients.available(), reason="needs the real clients (make clients) and network namespaces")
@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
@pytest.mark.parametrize("client", ["codex", "claude"])
def test_a_real_agent_fails_then_resumes_its_conversation_and_passes(home, client):
    repo = home.project(files={"tokens.py": "def is_valid(now, expires): return True\n", "test_tokens.py": TESTS})
    repo.loop("init", "--check", "python -m pytest -q", "--setup", "true")
    script = [writing("<="), report(summary="First try."), writing("<"), report(summary="Second try.")]
    start = ["git", "loop", "start", "fix", "Reject expired tokens", "--scope", "tokens.py", "--run"]

    unasked = clients.run(client, home.path, script, start, cwd=repo.path)
    assert (unasked.returncode, unasked.requests) == (1, [])
    assert "git loop run fix --allow-external" in unasked.stderr
    ran = clients.run(client, home.path, script, ["git", "loop", "run", "fix", "--allow-external"], cwd=repo.path)
    assert ran.returncode == 0, ran.stderr
    second_round = json.dumps(ran.requests[2])
    assert "First try." in second_round and "test_expiry" in second_round

    task = repo.show("fix")
    assert (task["state"], task["agent"], task["rounds"]) == ("verified", client, 2)
    assert task["tokens"] == 4 * (INPUT + OUTPUT)
    repo.git("push", "origin", "loop/fix:main", status=1)
    assert "now < expires" in repo.loop("audit", "fix").stdout
    repo.loop("accept", "fix", "--land")
    repo.git("push")
    assert "now < expires" in repo.origin.git("show", "main:tokens.py")


def test_stock_git_tells_the_whole_story(repo):
    said = {"status": "done", "summary": "Mended.", "risks": ["None known"], "changes": [{"path": "a", "why": "b"}]}
    repo.task("fix", f"{FIX}; echo '{json.dumps(said)}'")
    worktree = repo.worktree("fix").path
    assert "+fixed" in repo.loop("diff", "fix").stdout
    assert repo.loop("accept", "fix", "--land").stdout.endswith("next: git push origin main\n")
    assert not worktree.exists() and repo.git("branch", "--format=%(refname:short)") == "main"
    assert repo.origin.rev("main") == repo.rev("HEAD^")
    assert repo.git("log", "-1", "--format=%an %s %(trailers:key=Loop-Task)") == "dev Goal of fix Loop-Task: fix"
    for shown in (repo.git("log", "-1"), repo.git("notes", "--ref=loop", "show")):
        assert "Verified-by: machine:dev@example.com" in shown and "Accepted-by: dev@example.com" in shown

    steps = [json.loads(line) for line in repo.loop("log", "fix", "--ndjson").stdout.splitlines()]
    assert list(dict.fromkeys(step["to"] for step in steps)) == ["open", "running", "verified", "accepted", "landed"]
    assert [step["from"] for step in steps[1:]] == [step["to"] for step in steps[:-1]]
    assert all(step["actor"] and step["reason"] and step["tool"] for step in steps)
    assert repo.git("log", "--show-signature", "refs/loop/tasks/fix").count('Good "git" signature for') == len(steps)

    files = repo.git("ls-tree", "-r", "--name-only", "refs/loop/evidence/fix").split()
    evidence = "\n".join(repo.git("show", f"refs/loop/evidence/fix:{path}") for path in files)
    assert all(text in evidence for text in ("Goal of fix", "None known", "+fixed", "M src/app.txt", CHECK))
    repo.git("fsck", "--strict")
    repo.git("clean", "-fdxq")
    repo.git("push")
    assert "next:" not in repo.loop("land", "fix").stdout


def test_the_workers_word_counts_for_nothing(repo):
    boast = {"status": "done", "summary": "All tests pass.", "tests": [{"command": CHECK, "result": "passed"}]}
    repo.task("liar", f"echo $$ > src/app.txt; echo '{json.dumps(boast)}'", "--max-rounds", "1", status=1)
    assert repo.state("liar") == "verify-failed"
    repo.loop("accept", "liar", status=1)
    repo.task("unsure", f"""{FIX}; echo '{{"status": "blocked", "summary": "Which one?"}}'""", status=1)
    assert repo.state("unsure") == "blocked"


def test_workers_and_checks_get_no_repository_variables(repo):
    clean = 'test -z "$GIT_DIR$GIT_WORK_TREE$GIT_INDEX_FILE"'
    inside = {"GIT_DIR": ".git", "GIT_WORK_TREE": ".", "GIT_INDEX_FILE": str(repo.path / ".git/index")}
    repo.loop("start", "fix", "Mend", "--command", f"{clean} && {FIX}", "--check", clean, "--run", env=inside)
    assert repo.git("status", "--porcelain") == ""


def test_init_touches_no_file_keeps_its_keys_private_and_can_be_repeated(home):
    repo = home.repo("project", "--initial-branch=stable")
    repo.commit("Begin", {"Makefile": "test:\n\ttrue\n"})
    repo.git("switch", "-qc", "a-feature")
    first = repo.json("init")
    assert (first["protect"], list(first["checks"].values())) == (["stable"], ["make test"])
    before = repo.git("for-each-ref"), (repo.path / ".git/config").read_text()
    assert repo.json("init")["root"] == first["root"]
    assert (repo.git("for-each-ref"), (repo.path / ".git/config").read_text()) == before
    assert repo.git("status", "--porcelain", "--ignored") == ""
    keys = [path for path in home.path.glob("**/git-loop/keys/*") if not path.suffix]
    assert {path.name: path.stat().st_mode & 0o777 for path in keys} == {"machine": 0o600, "personal": 0o600}


def test_an_extension_that_cannot_be_loaded_stops_the_task(repo):
    repo.task()
    without = "import sys; sys.modules['gitloop.research.extension'] = None; from gitloop.cli import main; main()"
    assert "cannot be loaded" in repo.run(BIN / "python", "-c", without, "accept", "fix", status=3).stderr
    assert repo.state("fix") == "verified"
