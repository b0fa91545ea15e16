"""An agent's shell, the machine key, and an auditor who is independent."""

import json

import pytest

from tests.formats.recording import restored
from tests.support import hints, packets, tamper
from tests.support.repo import FIX, Repo
from tests.support.team import Gh, Team, request
from tests.support.terminal import terminal

AGENT = {"CLAUDECODE": "1"}


def signed_refs(repo):
    return repo.git("for-each-ref", "refs/loop/tasks", "refs/loop/policy", "refs/heads/main")


def test_an_agents_shell_signs_nothing_with_the_personal_key(repo):
    repo.land("old", f"{FIX}; echo old > old")
    repo.task("new", "echo new > new")
    repo.write({"README.md": "Edited.\n"})
    log = repo.json("resume", "old")["artifact_manifest"][0]["path"]
    before, keys = signed_refs(repo), repo.json("key", "show")
    for line in (
        *("accept new", "accept new --override Hurry", "rework new No", "block new No", "undo old", "commit -am Edit"),
        *("policy set checks.test true", "init --check true", "init --new-root", "key rotate personal"),
        *("key rotate machine", "key backup ../spare", "memory add Learnt", f"purge old {log}"),
    ):
        assert "personal key" in repo.loop(*line.split(), env=AGENT, status=1).stderr, line
    assert "agent's shell" in repo.loop("uninstall", env=AGENT, status=1).stderr
    assert signed_refs(repo) == before
    assert repo.json("key", "show") == keys and repo.state("new") == "verified"
    assert "Learnt" not in repo.loop("memory", "show").stdout


def test_the_first_init_is_exempt_and_the_hints_lead_an_agent_to_hand_its_work_over(bare_project):
    repo = bare_project
    repo.home.env |= AGENT
    repo.loop("init", "--check", "true")
    repo.write({"README.md": "Edited.\n", "new/file": "new\n"})
    refused = repo.run("git", "commit", "-am", "Edit", status=1)
    repo.run("sh", "-c", hints.command(refused).replace("NAME", "edit"))
    assert repo.git("status", "--porcelain") == "" and repo.state("edit") == "verified"
    assert repo.git("diff", "--name-only", "main", "loop/edit").split() == ["README.md", "new/file"]
    repo.git("push", "origin", "loop/edit", status=1)

    repo.commit("Past the hook", {"other": "other\n"})
    assert "--land" not in repo.run("git", "push", status=1).stderr


@pytest.mark.parametrize(("typed", "state"), [("yes", "accepted"), ("", "verified")])
def test_a_yes_at_the_terminal_confirms(repo, typed, state):
    repo.task()
    repo.home.env |= AGENT
    with terminal(repo, "accept", "fix") as screen:
        screen.answer("git loop accept fix", typed)
        screen.finish(0 if typed else 1)
    assert repo.state("fix") == state


def test_the_plugins_question_confirms_that_command_once(repo):
    def allowed(line):
        event = {"hook_event_name": "PreToolUse", "cwd": str(repo.path), "tool_name": "Bash"}
        given = json.dumps(event | {"tool_input": {"command": line, "timeout": 5}})
        answer = json.loads(repo.loop("agent-hook", "claude", stdin=given).stdout)["hookSpecificOutput"]
        assert answer["permissionDecision"] == "ask" and answer["updatedInput"]["timeout"] == 5
        return answer["updatedInput"]["command"]

    repo.task()
    line = allowed("git loop accept fix --land")
    repo.loop("accept", "fix", "--land", env=AGENT, status=1)
    repo.run("sh", "-c", line.replace("--land", "--land --allow-test-changes"), env=AGENT, status=1)
    repo.run("sh", "-c", line, env=AGENT)
    assert "confirmed by the user" in repo.git("log", "-1")
    assert [each["agent_decided"] for each in repo.json("gate")["commits"]] == [False]

    line = allowed('git loop commit -am "$(echo Two words)"')
    for status in (0, 1):
        repo.write({"README.md": f"{status}\n"})
        repo.run("sh", "-c", line, env=AGENT, status=status)


def test_an_agent_that_policy_names_decides_in_its_own_name_and_that_shows(repo):
    repo.loop("policy", "set", "agent_auditors", "claude")
    repo.task()
    repo.loop("accept", "fix", env={"CODEX_THREAD_ID": "1"}, status=1)
    repo.loop("policy", "set", "checks.test", "true", env=AGENT, status=1)
    repo.loop("accept", "fix", "--land", env=AGENT)
    for words in (["gate"], ["why", "src/app.txt:1"]):
        assert "agent claude; an agent decided" in repo.loop(*words).stdout


def forge_landing(repo, name, **changes):
    """Sign one more landing record, for an unaccepted commit, with the machine key alone."""
    ref, landed = f"refs/loop/tasks/{name}", repo.rev()
    commit = repo.commit("Unaccepted", {f"after-{landed}": "unaccepted\n"})
    records = (json.loads(repo.git("show", f"{oid}:record.json")) for oid in repo.git("rev-list", ref).split())
    record = next(each for each in records if each["kind"] == "landing") | changes
    record["policy"] = repo.rev("refs/loop/policy")
    record["event"] |= {"commits": [commit], "tip": commit}
    record["event"]["trial"]["tree"] = repo.rev("HEAD^{tree}")
    tree = tamper.tree_with(repo, ref, "record.json", json.dumps(record))
    repo.git("update-ref", ref, tamper.signed_with(repo, tamper.our_key(repo.home, "machine"), tree, ref))
    repo.git("notes", "--ref=loop", "add", "-m", f"Loop-Task: {name}")


@pytest.mark.parametrize("version", [1, 2])
def test_the_machine_key_alone_covers_nothing(repo, version):
    repo.land()
    forge_landing(repo, "fix", format=version)
    assert "is not accepted" in repo.run("git", "push", status=1).stderr
    repo.loop("gate", status=1)


def test_migrate_pins_what_format_1_has_and_lets_no_more_of_it_count(repo):
    begun = repo.rev()
    repo.git("switch", "-qc", "wip")
    wip = repo.commit("From before init", {"wip": "wip\n"})
    repo.git("switch", "-q", "main")
    tamper.as_format_1(repo, begun, wip)
    repo.land()
    forge_landing(repo, "fix", format=1)
    assert all("git loop migrate" in repo.loop(command, status=None).stdout for command in ("gate", "doctor"))
    repo.loop("gate", "wip")

    assert repo.json("migrate", "--dry-run")["migrated"] == repo.json("migrate")["migrated"] == 1
    assert repo.json("migrate")["migrated"] == 0
    assert repo.json("gate")["migrated"] and "migrate" not in repo.loop("doctor", status=None).stdout
    repo.loop("gate", "wip", status=1)
    forge_landing(repo, "fix", format=1)
    assert [each["covered"] for each in repo.json("gate", status=1)["commits"]] == [False, True, True]


def test_only_an_owner_migrates_the_stored_repository(home):
    repo = restored(home)
    repo.loop("migrate", status=1)
    assert not repo.json("gate")["migrated"]


@pytest.fixture
def people(tmp_path):
    team = Team(tmp_path)
    team.owner.loop("policy", "set", "independent_auditor", "true")
    return team.owner, team.join("alice"), team.join("bob")


def may_accept(name, *people):
    for person in people:
        person.loop("sync")
    for person in people:
        person.loop("sync")
    return [person.loop("accept", name, status=None).returncode == 0 for person in people]


def test_whoever_wrote_a_commit_is_no_independent_auditor_and_its_adopter_is(people):
    owner, alice, bob = people
    alice.git("switch", "-qc", "theirs")
    alice.commit(f"Theirs\n\nCo-authored-by: O <{owner.home.email.upper()}>", {"a": "a\n"})
    alice.git("push", "-q", "origin", "theirs")
    bob.git("fetch", "-q")
    bob.loop("adopt", "theirs", "origin/theirs")
    assert may_accept("theirs", alice, owner, bob) == [False, False, True]

    # A commit that only names someone else is the adopter's own, also once they have pushed it.
    bob.git("switch", "-qc", "named")
    bob.git("commit", "-q", "--allow-empty", "-m", "Named", env={"GIT_COMMITTER_EMAIL": "x@example.com", **as_(alice)})
    bob.git("push", "-q", "origin", "named")
    bob.loop("adopt", "named", "origin/named")
    assert may_accept("named", bob, owner) == [False, True]


def as_(person):
    return {"GIT_AUTHOR_EMAIL": person.home.email}


def test_so_is_whoever_ran_its_agent_or_edited_its_worktree_and_an_override_shows(people):
    owner, alice, bob = people
    alice.loop("start", "fix", "Mend it", "--command", FIX)
    alice.loop("sync")
    bob.loop("sync")
    bob.loop("run", "fix")
    bob.loop("sync")
    owner.loop("sync")
    owner.loop("verify", "fix")
    Repo(owner.home, owner.show("fix")["worktree"]).write({"more": "more\n"})
    owner.loop("verify", "fix")
    assert may_accept("fix", alice, bob, owner) == [False] * 3
    bob.loop("accept", "fix", "--override", "Nobody else is here", status=1)
    owner.loop("accept", "fix", "--override", "Nobody else is here", "--land")
    assert "policy:review waived" in owner.loop("gate").stdout and "Override" in owner.git("log", "-1")


def test_whoever_ran_a_features_tasks_does_not_audit_its_head(people):
    owner, alice, bob = people
    packets.approved(alice, "shop", packets.task("cart"))
    alice.loop("feature", "run", "shop", "--task", "cart", "--command", packets.WORKER)
    alice.loop("sync")
    bob.loop("sync")
    bob.loop("feature", "verify", "shop")
    assert may_accept("shop", alice, bob, owner) == [False, False, True]


@pytest.mark.parametrize(("login", "status"), [("stranger", 0), ("bob", 1)])
def test_a_request_from_another_account_makes_its_adopter_no_author(people, login, status):
    owner, _, bob = people
    owner.git("switch", "-qc", "side")
    owner.git("commit", "-q", "--allow-empty", "-m", "Side", env={"GIT_AUTHOR_EMAIL": "stranger@example.com"})
    owner.git("push", "-q", "origin", "side:refs/pull/7/head")
    gh = Gh(bob)
    gh.answer("pr view", request(headRefOid=owner.rev(), author={"login": login}))
    gh.answer("api user", {"login": "bob"})
    bob.loop("adopt", "side", "--pr", "7")
    bob.loop("accept", "side", status=status)


@pytest.mark.parametrize(
    "line",
    [
        "touch new && git loop start fix Goal --from-here",
        "git switch -qc own && touch new && git add new && git commit -qm New && git loop adopt fix",
        "git loop start fix Goal --command 'touch new' --run",
    ],
)
def test_an_agent_is_no_independent_auditor_of_what_came_from_its_own_shell(repo, line):
    repo.loop("policy", "set", "agent_auditors", "claude")
    repo.loop("policy", "set", "independent_auditor", "true")
    repo.run("sh", "-c", f"{FIX}; git commit -qam Fix --no-verify; {line}", env=AGENT)
    assert "auditor other than" in repo.loop("accept", "fix", env=AGENT, status=1).stderr


def test_an_agent_does_not_overrule_a_persons_objection(repo):
    repo.loop("policy", "set", "agent_auditors", "claude")
    repo.task()
    repo.loop("block", "fix", "Do not ship")
    repo.loop("verify", "fix", env=AGENT)
    repo.loop("accept", "fix", env=AGENT, status=1)
    assert "out of its task" in repo.loop("adopt", "copy", "loop/fix", "--land", env=AGENT, status=1).stderr
    repo.write({"../audit.md": "Decision: REWORK\n\nFinding: It shouts\nRequired fix: Be quiet\n"})
    assert "objected" in repo.loop("decide", "fix", "../audit.md", "--as-task", "new", env=AGENT, status=1).stderr
    repo.loop("accept", "fix")

    repo.task("other")
    repo.loop("rework", "other", "Wrong")
    repo.loop("verify", "other", "--drop-feedback", env=AGENT, status=1)
    repo.loop("verify", "other", "--drop-feedback")
    repo.loop("accept", "other", env=AGENT, status=1)
