import shutil

import pytest

from gitloop.ledger import keys, policies
from gitloop.ledger.project import Project
from tests.support.repo import Home
from tests.support.team import Team


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path)


def test_a_revocation_honours_the_past_and_voids_the_rest(team):
    one, leaver = team.owner, team.join("leaver")
    leaver.land("before", "echo 1 > before.txt")
    leaver.git("push", "-q")
    one.task("after", "echo 2 > after.txt")
    one.loop("sync")
    leaver.loop("sync")
    old_policy = one.rev("refs/loop/policy")
    one.loop("key", "revoke", "leaver@example.com")
    leaver.loop("accept", "after", "--land")
    leaver.git("push", "-q")
    ci = team.clone("ci")
    ci.loop("gate", "--trust", team.root, "--policy", old_policy)
    ci.loop("gate", "--trust", team.root, "--policy", one.rev("refs/loop/policy"), status=3)

    assert "was revoked" in one.loop("sync").stdout
    report = ci.json("gate", "--trust", team.root, status=1)
    assert [each["covered"] for each in report["commits"]] == [False, True]
    assert one.state("before") == "landed" and one.state("after") == "stopped"


def test_policy_can_ask_for_two_auditors_other_than_the_starter(team):
    one, second, third = team.owner, team.join("second"), team.join("third")
    one.loop("policy", "set", "acceptances", "2")
    one.loop("policy", "set", "independent_auditor", "true")
    one.task("fix")
    assert "other than whoever started" in one.loop("accept", "fix", status=1).stderr
    one.loop("sync")
    for auditor in (second, third):
        auditor.loop("sync")
    second.loop("accept", "fix")
    assert second.json("accept", "fix")["next_command"] == "git loop sync"
    assert "another auditor" in second.loop("land", "fix", status=1).stderr
    third.loop("accept", "fix")
    for repo in (second, third, one):
        repo.loop("sync")
    one.loop("land", "fix")
    one.loop("policy", "set", "acceptances", "3")
    one.run("git", "push", status=1)  # The newest policy judges a push.
    one.loop("policy", "set", "acceptances", "2")
    one.git("push", "-q")


def test_one_of_two_auditors_does_not_sign_a_joined_changelog(team):
    one, second = team.owner, team.join("second")
    one.land("log", "echo fixed > src/app.txt; echo '- First' > CHANGELOG.md")
    one.task("late", "echo '- Late' >> CHANGELOG.md")
    tip = one.land("early", "echo '- Early' >> CHANGELOG.md")
    one.git("push", "-q")
    one.loop("policy", "set", "acceptances", "2")
    for auditor in (one, second):
        auditor.loop("sync")
        auditor.loop("accept", "late")
        auditor.loop("sync")
    one.loop("sync")
    assert "lines of both sides" in one.loop("land", "late", status=1).stderr
    assert (one.show("late")["accepted_by"], one.rev()) == ([], tip)


@pytest.mark.parametrize(
    "kind", [("-t", "rsa", "-b", "2048"), ("-t", "ecdsa", "-b", "256"), ("-t", "ecdsa", "-b", "521")]
)
def test_the_usual_ssh_keys_can_decide_and_stock_git_agrees(repo, kind):
    key = repo.home.path / "id"
    repo.run("ssh-keygen", "-q", *kind, "-N", "", "-f", key)
    repo.loop("init", "--key", key)
    repo.land("fix")
    repo.loop("gate")
    assert set(repo.git("log", "--format=%G?", "refs/loop/tasks/fix", "refs/loop/policy").split()) == {"G"}


def test_rotation_keeps_old_proofs_and_other_repositories_working(repo, home):
    second = home.project("second")
    second.loop("init", "--check", "true")
    repo.land("fix")
    before = {key["key"] for key in repo.json("key", "list")["keys"]}
    for which in ("machine", "personal"):
        repo.loop("key", "rotate", which)
    assert before.isdisjoint(key["key"] for key in repo.json("key", "list")["keys"])
    repo.land("more", "echo fixed more > src/app.txt")
    repo.loop("gate")
    repo.loop("fsck")
    second.land("fix")
    second.loop("key", "rotate", "machine")
    assert second.json("key", "show")["machine"].split()[1] in second.loop("policy", "show").stdout


def test_a_backup_key_or_a_new_root_gets_past_a_lost_owner_key(team):
    one, other = team.owner, team.join("other")
    backup, keys = team.folder / "backup", one.home.path / ".config/git-loop/keys"
    one.loop("key", "backup", one.path / "in-the-repository", status=1)
    one.loop("key", "backup", backup)
    shutil.rmtree(keys)
    one.loop("init")
    one.loop("policy", "set", "limits.rounds", "3", status=1)
    one.loop("init", "--key", backup)
    one.loop("key", "add", keys / "machine.pub")
    one.land("fix")
    one.git("push", "-q")
    one.loop("fsck")

    one.git("config", "--unset", "loop.personalKey")
    root = one.json("init", "--new-root")["root"]
    assert root != team.root and one.json("status")["tasks"] == [] and one.json("policy", "show")["checks"]
    one.loop("sync", status=3)
    one.loop("sync", "--replace")
    assert team.server.git("for-each-ref", "refs/loop/archive")
    other.loop("sync", status=3)
    other.loop("init", "--trust", root, "--rejoin")
    other.loop("sync")


def test_two_owners_changes_are_joined_but_a_revoked_owners_fork_is_not(team):
    one, other = team.owner, team.join("other", personal=("owner", "auditor"))
    one.loop("policy", "set", "checks.lint", "true # lint")
    other.loop("policy", "set", "limits.rounds", "4")
    for repo in (one, other, one):
        repo.loop("sync")
    policy = one.json("policy", "show")
    assert set(policy["checks"]) == {"test", "lint"} and policy["limits"]["rounds"] == 4

    one.loop("key", "revoke", "other@example.com")
    other.loop("policy", "set", "checks.test", "--unset")
    other.loop("sync")
    assert "has forked" in one.loop("sync", status=3).stderr
    one.loop("sync", "--replace")
    assert team.server.rev("refs/loop/policy") == one.rev("refs/loop/policy")


def test_a_bad_key_changes_nothing(repo):
    before = repo.rev("refs/loop/policy")
    assert "private key" in repo.loop("key", "add", repo.home.path / ".config/git-loop/keys/machine", status=2).stderr
    repo.loop("key", "add", "ssh-ed25519 AAAA", status=2)
    repo.loop("key", "revoke", "nobody", status=2)
    assert "no owner" in repo.loop("key", "revoke", "dev@example.com", status=2).stderr
    assert repo.rev("refs/loop/policy") == before


def joins(team, home, by):
    """One command in the new clone, and the one that it prints in `by`."""
    repo = home.clone(team.url)
    by.run("sh", "-c", repo.loop("init", "--trust", team.root).stdout.splitlines()[-1])
    return repo


def test_a_new_member_adds_a_second_machine_at_once(team):
    first, second = (Home(team.folder / name, "bob").clone(team.server.path) for name in ("first", "second"))
    for machine in (first, second):
        machine.loop("init", "--trust", team.root)
    team.owner.loop("key", "add", first.json("key", "show")["personal"])
    assert first.json("key", "add", second.json("key", "show")["personal"])["person"] == "bob@example.com"


def test_a_member_adds_a_second_machine_and_nothing_else(team):
    one = team.owner
    team.server.loop("init", "--trust", team.root)
    bob = joins(team, Home(team.folder / "bob", "bob"), by=one)
    bob.land("first")
    bob.git("push", "-q")
    one.loop("policy", "set", "limits.rounds", "3")
    one.loop("sync")
    laptop = joins(team, Home(team.folder / "laptop", "bob"), by=bob)
    laptop.land("second", "echo 2 > two")
    laptop.git("push", "-q")

    gone = team.join("gone").json("key", "show")["personal"]
    one.loop("key", "revoke", "gone@example.com")
    one.loop("sync")
    stranger = team.clone("stranger")
    stranger.loop("init", "--trust", team.root)
    new = stranger.json("key", "show")["personal"]
    own = ("--person", "bob@example.com")
    for words in ([new], [new, *own, "--role=owner"], [new, *own, "--role=ci"], [gone, *own]):
        assert "only new keys of bob" in bob.loop("key", "add", *words, status=1).stderr

    # The same, and more, without the command's own guard.
    text = bob.git("show", "refs/loop/policy:policy.toml")
    entry = '\n[[keys]]\nperson = "{}@example.com"\nroles = ["auditor"]\nkey = "{} {}"\n'.format
    honest = text + entry("bob", *new.split()[:2])
    tries = [
        {"policy.toml": text + entry("carol", *new.split()[:2])},
        {"policy.toml": text + entry("bob", *gone.split()[:2])},
        {"policy.toml": honest.replace("rounds = 3", "rounds = 4")},
        {"policy.toml": honest, "acknowledged": bob.rev()},
        {"policy.toml": honest},
    ]
    store, signer = Project(bob.path).store, keys.of_user(bob.home.path / ".config/git-loop/keys/personal")
    for files in tries:
        commit = policies.commit(store, signer, "bob", [bob.rev("refs/loop/policy")], files, "Mine")
        push = ("git", "push", "--no-verify", "origin", f"{commit}:refs/loop/policy")
        said = bob.run(*push, status=0 if files is tries[-1] else 1).stderr
        assert files is tries[-1] or "an owner" in said

    # Whoever holds his first key may have added the others, one of them while it was being revoked.
    first = bob.json("key", "show")["personal"]
    assert "in policy" in one.loop("key", "revoke", first, status=1).stderr
    assert len(one.json("key", "revoke", first, "--stolen-after", "main")["revoked"]) == 3
    assert "left out" in one.loop("sync").stdout
    assert [key["roles"] for key in one.json("key", "list")["keys"][2:]] == [["supervisor", "verifier"]]


def test_a_revocation_neither_uncovers_main_nor_honours_a_thief_unasked(team):
    one, bob = team.owner, team.join("bob")
    for name in ("good", "bad", "waiting"):
        one.task(name, f"echo {name} > {name}")
    one.loop("sync")
    bob.loop("sync")
    bob.loop("accept", "good", "--land")
    good = bob.rev()
    bob.loop("accept", "bad", "--land")
    bob.loop("accept", "waiting")
    bob.git("push", "-q")
    bob.loop("sync")
    before = one.rev("refs/loop/policy")
    assert "bad, good, waiting" in one.loop("key", "revoke", "bob@example.com", status=1).stderr
    assert one.rev("refs/loop/policy") == before

    def covered():
        one.loop("sync")
        return [each["covered"] for each in ci.json("gate", "--trust", team.root, "--report-only")["commits"]]

    ci = team.clone("ci")
    assert covered() == [True, True]
    assert one.json("key", "revoke", "bob@example.com")["still_accepted"] == ["waiting"]
    assert covered() == [True, True]
    one.git("pull", "-q")
    one.loop("key", "revoke", "bob@example.com", "--stolen-after", good)
    assert covered() == [False, True] and one.state("waiting") == "stopped"
    one.loop("verify", "bad")
    one.loop("accept", "bad")
    assert covered() == [True, True]
