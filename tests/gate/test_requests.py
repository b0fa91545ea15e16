"""Requests as a forge merges them, judged by a clone that has no key and no notes."""

import pytest

from tests.support.team import Team

LINES = "".join(f"{number}\n" for number in range(20))


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path)


def on_branch(repo, name, *commits, start="main"):
    repo.git("switch", "-qc", name, start)
    for number, files in enumerate(commits):
        repo.commit(f"{name} {number}", files)


def accept(repo, name, *options, branch=None):
    repo.loop("adopt", name, branch or name, *options)
    repo.loop("accept", name)


def test_ordinary_requests_pass_however_they_are_merged_after_main_renamed_their_file(team):
    one = team.owner
    one.write({"old": LINES})
    one.git("add", "old")
    one.loop("commit", "-m", "Add old")
    on_branch(one, "several", {"old": f"first\n{LINES}"}, {"more": "1"})
    on_branch(one, "stacked", {"more": "2"}, start="several")
    on_branch(one, "updated", {"old": f"{LINES}last\n"}, {"other": "one"})
    one.git("switch", "-q", "main")
    one.git("mv", "old", "new")
    one.loop("commit", "-m", "Rename old")
    one.git("push", "-q")
    one.git("switch", "-q", "updated")
    one.git("merge", "-q", "--no-edit", "main")
    accept(one, "several")
    accept(one, "stacked", "--base", "several")
    accept(one, "updated")
    one.git("push", "-q", "origin", "several", "stacked", "updated")
    one.loop("sync")

    forge = team.clone("forge")
    ways = {
        "merge": "git merge -q --no-ff --no-edit {0}",
        "squash": "git merge -q --squash {0} && git commit -qm Squashed",
        "rebase": "git rebase -q HEAD {0}~0",
        "update, then merge": "tip=$(git rev-parse HEAD) && git checkout -q {0}~0 && git merge -q --no-edit $tip"
        " && git checkout -q $tip && git merge -q --no-ff --no-edit @{{-1}}",
    }
    for way, line in ways.items():
        forge.git("checkout", "-q", "--detach", "origin/main")
        for name in ("several", "updated"):
            forge.run("sh", "-ec", line.format(f"origin/{name}"))
        forge.git("cherry-pick", "origin/stacked")
        commits = forge.json("gate", "--trust", team.root, "--since", "origin/main")["commits"]
        assert {each["task"] for each in commits} - {None} == {"several", "stacked", "updated"}, way
        assert commits[0] == commits[0] | {"author": "owner@example.com", "worker": None, "checks": {"test": "passed"}}
    forge.git("checkout", "-q", "origin/updated")
    forge.loop("gate", "--trust", team.root)

    forge.commit("A suggestion", {"other": "two"})
    forge.git("checkout", "-q", "origin/main")
    forge.git("merge", "-q", "--no-ff", "--no-edit", "@{-1}")
    commits = forge.json("gate", "--trust", team.root, status=1)["commits"]
    assert [each["subject"] for each in commits if not each["covered"]] == ["A suggestion"]


def test_a_backport_is_accepted_for_its_own_branch(team):
    one = team.owner
    one.loop("policy", "set", "protect", "--add", "release/*")
    one.git("branch", "release/1")
    fix = one.land("fix")
    one.git("push", "-q", "origin", "main", "release/1", "main:refs/heads/release/2")
    one.git("switch", "-q", "release/1")
    one.git("cherry-pick", "-x", fix)
    assert "fix is accepted for main" in one.run("git", "push", "origin", "release/1", status=1).stderr
    one.git("push", "-q", "--no-verify", "origin", "HEAD:refs/heads/backport")
    team.server.loop("init", "--trust", team.root)
    team.server.git("remote", "add", "origin", "elsewhere")
    one.git("push", "-q", "--no-verify", "origin", "HEAD:refs/remotes/origin/main")
    assert "accepted for main" in one.run("git", "push", "--no-verify", "origin", "release/1", status=1).stderr

    ci = team.clone("ci")
    ci.git("checkout", "-q", "--detach", "origin/backport")
    ci.git("branch", "-f", "main", "HEAD")  # As the checkout of a fork's `main` does.
    for how in (("--since", "origin/release/1"), ("--base", "release/1")):
        assert ci.json("gate", "--trust", team.root, *how, status=1)["branch"] == "release/1"
    ci.loop("gate", "origin/release/2", "--trust", team.root)

    one.loop("adopt", "backport", "--land")
    one.git("push", "-q", "origin", "release/1")
    assert ci.json("gate", "--trust", team.root, "--base", "release/1")["commits"][0]["task"] == "backport"


def test_a_code_owner_must_accept_unless_an_owner_overrides(team):
    one, bob, carol = team.owner, team.join("bob"), team.join("carol")
    one.task("early", "mkdir api && echo 1 > api/early")
    one.write({"CODEOWNERS": "/api/ @org/api\n"})
    one.git("add", "CODEOWNERS")
    one.loop("commit", "-m", "Name the owners")
    one.git("push", "-q")
    for setting in (("code_owners", "true"), ("teams.org/api", "carol@example.com")):
        one.loop("policy", "set", *setting)
    one.loop("policy", "set", "independent_auditor", "true")
    one.task("api", "mkdir api && echo 1 > api/late")
    for repo in (one, bob, carol):
        repo.loop("sync")
    assert [repo.show("api")["group"] for repo in (one, bob, carol)] == ["waiting", "needs-you", "needs-you"]
    shown = bob.json("accept", "api")
    assert (shown["state"], shown["group"]) == ("verified", "waiting") and "@org/api" in shown["reason"]

    # Its base had no owners, but the branch that it would be squashed onto has.
    assert bob.json("accept", "early")["state"] == "accepted"
    for repo in (bob, carol, one):
        repo.loop("sync")
    one.git("switch", "-qc", "squashed")
    one.commit("Squashed", {"api/early": "1\n"})
    assert "early lacks the acceptance of @org/api" in one.loop("gate", status=1).stderr
    carol.loop("accept", "early")
    for repo in (carol, one):
        repo.loop("sync")
    one.loop("gate")

    one.git("switch", "-q", "main")
    bob.loop("accept", "api", "--override", "I cannot wait", status=1)
    one.loop("policy", "set", "acceptances", "3")
    one.loop("policy", "set", "independent_auditor", "false")
    one.loop("accept", "api", "--override", "The shop is down", "--land")
    assert "The shop is down" in one.run("git", "push").stderr
    assert "policy:review waived by owner@example.com: The shop is down" in one.loop("gate", "--since", "@~").stdout
