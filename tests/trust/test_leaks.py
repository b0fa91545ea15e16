"""What stays in this clone, and what redaction may touch."""

import json
import subprocess

import pytest

from gitloop.core.records.task import Checked
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from tests.support import hints
from tests.support.repo import FIX
from tests.support.team import Team
from tests.support.workers import evidence

MARK = "plover-7731-quince"
HARD_CODES_IT = f'if [ $GIT_LOOP_ROUND = 1 ]; then echo "LOGIN = {MARK}"; else echo "LOGIN = ask()"; fi > db.py'


def holds(repo, text=MARK):
    """Whether any object, reachable or not, has it."""
    return text in repo.run("git", "cat-file", "--batch-all-objects", "--batch").stdout


def script(repo, text):
    """A shell line whose own text stays out of the records."""
    (path := repo.home.path / f"script-{len(text)}").write_text(text)
    return f"sh {path}"


def records(repo, name):
    return repo.git("log", "-p", f"refs/loop/tasks/{name}")


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path)


@pytest.mark.parametrize("options", [(), ("--branch",)])
def test_a_superseded_round_reaches_no_remote_and_a_teammate_lacks_nothing(team, options):
    owner, mate = team.owner, team.join("mate")
    owner.loop("policy", "set", "checks.test", "cat db.py; ! grep -q 7731 db.py")
    owner.task("db", script(owner, HARD_CODES_IT))
    assert MARK in evidence(owner, "db", "prompt.md")[1]
    refused = owner.run("git", "push", "origin", "refs/loop/work/db", status=1)
    assert "superseded" in refused.stderr
    owner.loop("sync", *options)
    assert owner.json("sync")["sent"] == []

    mate.loop("sync")
    assert mate.json("resume", "db")["missing_evidence"] == []
    mate.loop("fsck")
    mate.loop("accept", "db", "--land")
    mate.git("push", "-q")
    for person in (mate, owner):
        person.loop("sync")
    owner.loop("fsck")
    assert holds(owner) and not holds(team.server)


def test_nor_under_a_persons_commit_a_newer_base_or_a_task_that_came_after_it(team):
    repo = team.owner
    repo.task("db", script(repo, HARD_CODES_IT))
    repo.task("later", "touch later", "--after", "db")
    repo.loop("accept", "later")
    repo.loop("rework", "db", "Do not hard-code it")
    repo.worktree("db").commit("By hand", {"db.py": "LOGIN = ask()\n"})
    repo.loop("verify", "db")
    repo.task("given-up", script(repo, f"echo {MARK} > other.py"))
    repo.loop("cancel", "given-up")
    repo.loop("sync")
    repo.loop("accept", "db", "--land")
    hints.follow(repo, repo.loop("land", "later", status=1))
    repo.loop("accept", "later", "--land")
    repo.git("push", "-q")
    repo.loop("sync")
    assert not holds(team.server)
    team.clone("ci").loop("gate", "--trust", team.root)


def test_purge_takes_a_checkpoint_from_every_clone_and_a_gated_server(team):
    owner, mate = team.owner, team.join("mate")
    team.server.loop("init")
    owner.task("db", script(owner, HARD_CODES_IT))
    leaked = owner.show("db")["commit"]
    for person in (owner, mate):
        person.loop("sync")
    assert "current work" in owner.loop("purge", "db", leaked, status=1).stderr
    owner.loop("rework", "db", "Do not hard-code it")
    owner.loop("run", "db")
    owner.loop("purge", "db", leaked[:7])
    for _ in range(2):
        mate.loop("sync")
    for repo in (owner, mate, team.server):
        repo.git("gc", "-q", "--prune=now")
        assert not holds(repo)
    mate.loop("accept", "db", "--land")
    mate.git("push", "-q")
    owner.loop("fsck")


def test_what_a_job_prints_is_shown_here_and_enters_no_record(team):
    repo, fails = team.owner, script(team.owner, f"echo {MARK}; exit 1")
    assert MARK in repo.task("worker", fails, "--max-rounds=1", status=1).stdout
    repo.task("merged", "touch a", "--check", f"test ! -e b || {fails}")
    repo.land("b", "touch b")
    assert MARK in repo.loop("accept", "merged", "--land", status=1).stderr
    repo.loop("run", "merged", status=1)
    assert MARK in evidence(repo, "merged", "prompt.md")[1]
    repo.loop("policy", "set", "setup", f"test ! -e c || {fails}")
    assert MARK in repo.task("change", "touch c", "--max-rounds=1", status=1).stdout
    repo.loop("policy", "set", "setup", fails)
    assert MARK in repo.task("base", "touch d", status=1).stdout
    assert not any(MARK in records(repo, name) for name in ("worker", "merged", "change", "base"))


SHAPES = {
    "config/secrets.yml": "production:\r\n  stripe: {}\r\n",
    "deep/er/.env.local": "export DB_PASSWORD='{}'\n",
    "private/credentials.json": '{{"user": "app", "dbPassword": "{}"}}',
    "private/secrets.toml": 'keys = {{ first = 1, second = "{}" }}\n',
    "private/.netrc": "machine example.com login app password {}\n",
    "private/.pgpass": "localhost:5432:app:app:{}\n",
    "private/.vault-token": "{}",
}


def test_the_secrets_of_ignored_files_are_known_and_hidden_at_any_depth(home):
    repo = home.project(files={".gitignore": "secrets.yml\n.env.*\nprivate/\nnode_modules/\ndatabase.yml\n"})
    values = {path: f"{MARK}-{number}" for number, path in enumerate(SHAPES)}
    repo.write({path: shape.format(values[path]) for path, shape in SHAPES.items()})
    repo.write({"node_modules/pkg/.env": "API_TOKEN=fixture-0123-value\n", "database.yml": f"password: {MARK}-db\n"})
    repo.write({".worktreeinclude": "database.yml\n"})
    repo.loop("init", "--check", "cat database.yml")
    reading = "; ".join(f"cat {repo.path}/{path}" for path in SHAPES)
    repo.task("read", f"({reading}) > seen 2>/dev/null; echo fixture-0123-value > copied")
    assert repo.git("show", "loop/read:seen") == ""
    repo.loop("feedback", "read", " ".join(values.values()))
    repo.task("copy", "cp database.yml database.example.yml", "--max-rounds=1", status=1)
    assert not holds(repo)


def test_in_a_dotenv_file_short_passwords_and_random_values_are_secret_and_settings_are_not(repo):
    repo.write({".env": "STRIPE=Qm4tZ81xLpw0Rk\nPGPASSWORD=k3tt1e\nPASSWORD_HASHER=pbkdf2_sha256\nMODEL=Large-v3\n"})
    goal = repo.json("start", "a", "Qm4tZ81xLpw0Rk k3tt1e pbkdf2_sha256 Large-v3")["goal"]
    assert goal == "[REDACTED] [REDACTED] pbkdf2_sha256 Large-v3"


def test_a_checkpoint_that_descends_from_its_rounds_as_in_format_1_is_made_anew_before_it_leaves(team, monkeypatch):
    repo = team.owner
    repo.task("db", script(repo, HARD_CODES_IT))
    first = repo.show("db")
    repo.worktree("db").write({"db.py": "LOGIN = ask()\n"})
    repo.worktree("db").git("commit", "-qam", "db: round 2", "--author", "git loop <machine>")
    for name, value in repo.home.env.items():
        monkeypatch.setenv(name, value)
    chained = Checked(base=first["base"], commit=repo.rev("loop/db"), verdict="needs-review")
    TaskLedger(Project(repo.path), "db").append(chained)
    repo.loop("sync")
    repo.loop("accept", "db")
    hints.follow(repo, repo.loop("land", "db", status=1))
    repo.loop("accept", "db", "--land")
    repo.git("push", "-q")
    repo.loop("sync")
    assert not holds(team.server)


def test_a_value_that_the_base_holds_is_no_secret(home):
    repo = home.project(files={".gitignore": ".env\n", "compose.yml": "POSTGRES_PASSWORD: local-4-development\n"})
    repo.write({".env": "DB_PASSWORD=local-4-development\n"})
    repo.loop("init", "--check", "true")
    repo.loop("start", "a", "Use local-4-development", "--command", "cp compose.yml ci.yml", "--run")
    assert repo.show("a")["goal"] == "Use local-4-development"


def test_only_prose_is_redacted_and_a_secret_anywhere_else_is_refused(repo):
    repo.home.env |= {"SONAR_PROJECT_KEY": "billing-service", "WIDGET_KEY": "order-history", "API_TOKEN": MARK}
    scope = ["*", "!/billing-service/", "!/order-history/"]
    repo.loop("start", "billing-service", f"Use {MARK}", *(f"--scope={each}" for each in scope))
    task = repo.show("billing-service")
    assert (task["goal"], task["scope"]) == ("Use [REDACTED]", scope)
    for words in (
        [MARK, "Goal"],
        ["a", "Goal", "--scope", f"!{MARK}", "--scope", "*"],
        ["a", "Goal", "--require", MARK],
    ):
        refused = repo.loop("start", *words, status=2)
        assert "API_TOKEN" in refused.stderr and MARK not in refused.output
    assert not holds(repo) and json.loads(repo.loop("status", "--json").stdout)["tasks"] == [task]


def has_hooks_in_config():
    return b"list" in subprocess.run(["git", "hook", "-h"], capture_output=True).stdout


@pytest.mark.skipif(not has_hooks_in_config(), reason="needs git 2.54 or later")
def test_a_hook_from_config_never_runs_a_workers_script(home):
    repo = home.project(files={"hook.sh": "true\n", "src/app.txt": "broken\n"})
    repo.loop("init", "--check", "true")
    for event in ("post-index-change", "reference-transaction", "post-checkout"):
        repo.git("config", "--add", "hook.own.event", event)
    repo.git("config", "hook.own.command", "sh hook.sh")
    repo.task("fix", f"{FIX}; echo 'touch {home.path}/escaped' > hook.sh")
    repo.loop("cancel", "fix")
    assert not (home.path / "escaped").exists()
