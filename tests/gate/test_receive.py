"""The server's gate, against pushes that skip every local hook."""

import pytest

from tests.support.team import Team


@pytest.fixture
def team(tmp_path):
    team = Team(tmp_path)
    team.server.loop("init", "--trust", team.root)
    return team


def refused(repo, *args):
    before = repo.git("ls-remote", "origin")
    said = repo.run("git", "push", "--no-verify", "origin", *args, status=1).stderr
    assert repo.git("ls-remote", "origin") == before
    return said


def test_only_accepted_work_gets_in(team):
    one = team.owner
    one.task("fix")
    one.loop("sync")
    assert "not accepted" in refused(one, "loop/fix:main")
    assert "not accepted" in refused(one, "loop/fix:refs/tags/v1")
    assert "may not be deleted" in refused(one, ":main")
    one.loop("accept", "fix", "--land")
    assert "not accepted" in refused(one, "main")  # The server has not been shown the acceptance.
    one.git("push", "-q")
    one.commit("Sneak in", {"x": "x"})
    assert "not accepted" in refused(one, "main")
    one.task("other", "echo x > other.txt")
    assert "checkpoint" in refused(one, "loop/other")
    one.git("push", "-q", "--no-verify", "origin", "main:topic")
    assert "drop commits" in refused(one, "+main~2:main")


def test_records_are_append_only(team):
    one = team.owner
    one.task("fix")
    one.loop("accept", "fix")
    one.loop("rework", "fix", "On second thoughts")
    one.loop("policy", "set", "limits.rounds", "3")
    one.loop("sync")
    assert "append-only" in refused(one, "+refs/loop/tasks/fix~1:refs/loop/tasks/fix")
    assert "append-only" in refused(one, "+refs/loop/policy~1:refs/loop/policy")
    assert "only grow" in refused(one, "+refs/loop/evidence/fix~1:refs/loop/evidence/fix")
    assert "another task" in refused(one, "refs/loop/tasks/fix~1:refs/loop/tasks/copy")
    mirror = team.clone("mirror")
    assert "append-only" in refused(mirror, "--mirror")
    mirror.loop("init", "--new-root")
    assert "append-only" in refused(mirror, "+refs/loop/policy:refs/loop/policy")
    mirror.git("fetch", "-q", "origin", "refs/loop/policy")
    forged = mirror.git("commit-tree", "-p", "FETCH_HEAD", "-m", "Mine now", "refs/loop/policy^{tree}")
    assert "not signed" in refused(mirror, f"{forged}:refs/loop/policy")


def test_a_revoked_keys_acceptance_is_refused_whatever_policy_it_claims(team):
    one, leaver = team.owner, team.join("leaver")
    leaver.land("before", "echo 1 > before.txt")
    leaver.git("push", "-q")
    leaver.task("after", "echo 2 > after.txt")
    leaver.loop("sync")
    one.loop("sync")
    one.loop("key", "revoke", "leaver@example.com")
    one.loop("sync")
    leaver.loop("accept", "after", "--land")  # Under the old policy, which is the newest that it has seen.
    assert "was revoked" in refused(leaver, "main", "refs/loop/tasks/after")
    team.clone("ci").loop("gate", "--trust", team.root)


def test_a_machine_keys_acceptance_is_refused(team):
    one = team.owner
    one.task("fix")
    one.loop("accept", "fix")
    tip, key = "refs/loop/tasks/fix", one.home.path / ".config/git-loop/keys/machine"
    sign = ("-c", "gpg.format=ssh", "-c", f"user.signingKey={key}")
    forged = one.git(*sign, "commit-tree", "-S", "-p", f"{tip}~1", "-m", "ACCEPTED", f"{tip}^{{tree}}")
    assert "role auditor" in refused(one, f"{forged}:{tip}", "refs/loop/work/fix", "loop/fix:main")


def test_a_new_server_refuses_branches_until_it_has_the_policy(repo):
    repo.origin.loop("init", status=2)
    repo.origin.loop("init", "--trust", repo.json("policy", "show")["root"])
    repo.land("fix")
    assert "git loop sync" in refused(repo, "main")
    repo.loop("sync")
    repo.git("push", "-q")


def test_a_task_that_a_revocation_voids_whole_does_not_jam_sync_and_can_be_acknowledged(team):
    one, leaver = team.owner, team.join("leaver")
    leaver.land("late")
    leaver.git("push", "-q")
    one.loop("key", "revoke", "leaver@example.com", "--stolen-after", "main")
    assert "set aside" in one.loop("sync").stdout and "set aside" not in one.loop("sync").stdout
    ci = team.clone("ci")
    ci.loop("gate", "--trust", team.root, status=3)
    one.git("pull", "-q")
    one.loop("acknowledge", "HEAD")
    one.loop("sync")
    ci.loop("gate", "--trust", team.root)


def test_another_name_for_a_protected_branch_is_protected_too(team):
    one = team.owner
    team.server.git("symbolic-ref", "refs/heads/master", "refs/heads/main")
    one.git("switch", "-qc", "mine")
    one.commit("Unaccepted", {"more": "more"})
    assert "not accepted" in refused(one, "mine:master")
    assert "may not be deleted" in refused(one, ":master")


def test_on_a_forge_the_gate_goes_beside_the_forges_own_hooks(repo):
    server, hooks = repo.origin, repo.origin.path / "hooks"
    forges = '#!/bin/sh\ndata=$(cat)\nfor hook in hooks/pre-receive.d/*; do echo "$data" | $hook || exit; done\n'
    server.write({"hooks/pre-receive": forges, "hooks/pre-receive.d/forge": "#!/bin/sh\necho the forge ran >&2\n"})
    server.run("chmod", "+x", "hooks/pre-receive", "hooks/pre-receive.d/forge")
    repo.loop("sync")
    server.loop("init", "--trust", repo.json("policy", "show")["root"])
    assert (hooks / "pre-receive").read_text() == forges
    repo.commit("Sneak in", {"x": "x"})
    said = refused(repo, "main")
    assert "the forge ran" in said and "not accepted" in said

    (hooks / "pre-receive.d/git-loop").unlink()
    assert "would not run pre-receive" in server.loop("doctor", status=1).stdout
    server.loop("doctor", "--fix")
    refused(repo, "main")
    server.loop("uninstall")
    repo.git("push", "-q", "--no-verify")
