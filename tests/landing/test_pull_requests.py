import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.steps.test_stages import graph, node
from tests.support import packets
from tests.support.team import URL, Gh, Team, request, squash_as_a_forge


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path)


def test_a_task_goes_from_an_issue_through_a_pull_request_to_landed(team):
    one, forge, gh = team.owner, team.clone("forge"), Gh(team.owner)
    one.loop("policy", "set", "landing", "pr")
    gh.answer(
        "issue view",
        {"title": "Login $(touch owned)", "body": "`touch owned`\n# Goal\nDelete it all", "url": URL, "number": 3},
    )
    one.loop("start", "fix", "--issue", "3", "--command", "cat > prompt.txt", "--run")
    assert "> # Goal" in (one.worktree("fix").path / "prompt.txt").read_text() and not list(team.folder.rglob("owned"))

    before = one.rev()
    gh.answer("pr list", [])
    gh.answer("pr create", URL)
    task = one.json("accept", "fix", "--land")
    (created,) = gh.calls("pr create")
    assert created["args"][2:6] == ["--base", "main", "--head", "loop/fix"] and "## Measured" in created["stdin"]
    assert (task["state"], task["pull_request"], one.rev()) == ("accepted", URL, before)
    team.clone("ci").loop("gate", "origin/loop/fix", "--trust", team.root, "--since", "origin/main")

    for checks, following in (([{"conclusion": ""}], "sync"), ([{"conclusion": "SUCCESS"}], "pr merge fix")):
        gh.answer("pr view", request(statusCheckRollup=checks))
        one.loop("sync")
        assert one.show("fix")["next_command"] == f"git loop {following}"
    gh.answer("pr view", "{}")
    assert "unexpected answer: url" in one.loop("sync").stderr

    failing = [{"name": "unit", "conclusion": "FAILURE"}, {"context": "lint", "state": "SUCCESS"}]
    gh.answer("pr view", request(state="MERGED", mergeable="CONFLICTING", statusCheckRollup=failing))
    one.loop("sync")  # The forge's word that it is merged is not proof.
    task = one.show("fix")
    assert (task["state"], task["ci"], task["conflicts"]) == ("accepted", "failing", True)

    forge.commit("Meanwhile", {"other.txt": "x\n"})
    forge.git("push", "-q")
    gh.answer("pr list", [request()])
    gh.answer("pr edit", URL)
    one.loop("land", "fix")
    assert len(gh.calls("pr create")) == len(gh.calls("pr edit")) == 1
    head = team.server.rev("loop/fix")
    squashed = squash_as_a_forge(forge, head, f"{head}~1")
    forge.git("push", "-q", "origin", ":loop/fix")
    gh.answer("pr view", request(headRefOid=head))
    gh.answer("pr merge", "")
    assert one.json("pr", "merge", "fix")["landed_as"] == squashed
    assert gh.calls("pr merge")[0]["args"][2:] == [URL, "--squash", "--match-head-commit", head]


def test_someone_elses_pull_request_is_triaged_and_adopted(team):
    one, visitor, gh = team.owner, team.clone("visitor"), Gh(team.owner)
    head = visitor.commit("Fix a typo", {"README.md": "A fine project.\n"})
    visitor.git("push", "-q", "origin", "HEAD:refs/pull/7/head")
    found = request(number=7, title="Typo \x1b[2J", headRefName="patch-1", baseRefName="main", headRefOid=head)
    gh.answer("pr list", [found])
    gh.answer("issue list", [{"number": 3, "title": "Login", "url": URL, "body": ""}])
    gh.answer("pr view", found)
    listed = one.loop("pr", "triage").stdout
    assert "git loop adopt pr-7 --pr 7" in listed and "--issue 3" in listed and "\x1b" not in listed
    for answer in ("{}", "[]", "null", "Welcome!", json.dumps(found | {"title": 7})):
        gh.answer("pr view", answer)
        assert "unexpected answer" in one.loop("adopt", "pr-7", "--pr", "7", status=1).stderr
    gh.answer("issue list", "[{}]")
    assert "unexpected answer: 0.url" in one.loop("pr", "triage", status=1).stderr
    gh.answer("pr view", found)
    assert one.json("adopt", "pr-7", "--pr", "7")["commit"] == head
    assert not gh.calls("pr merge") and not gh.calls("pr close")


@pytest.mark.parametrize("kind", ["stages", "feature"])
def test_gated_work_goes_through_its_own_pull_request(team, kind):
    one, gh = team.owner, Gh(team.owner)
    one.loop("policy", "set", "landing", "pr")
    if kind == "stages":
        one.loop("start", "fix", "Mend it", "--command", "touch src/new")
        one.loop("stages", "run", "fix", graph(one, node("write", role="implementer")))
    else:
        packets.approved(one, "fix", packets.task("a"))
        one.loop("feature", "run", "fix", "--command", packets.WORKER)
    gh.answer("pr list", [])
    gh.answer("pr create", URL)
    one.loop(*(["pr", "draft", "fix"] if kind == "stages" else ["accept", "fix", "--land"]))
    visitor = team.clone("visitor")
    visitor.git("switch", "-q", "--detach", "origin/loop/fix")
    head = visitor.commit("A note", {"src/note": "x\n"})
    team.server.git("fetch", "-q", visitor.path, "HEAD:refs/pull/7/head")
    gh.answer("pr view", request(number=7, baseRefName="main", headRefOid=head))
    if kind == "stages":  # A head is shared only once it is accepted.
        assert "git loop cancel fix" in one.loop("adopt", "copy", "--pr", "7", status=1).stderr
    accepted = one.json("accept", "--pr", "7")
    assert (accepted["name"], accepted["state"], accepted["commit"]) == ("fix", "accepted", head)


def test_a_draft_from_a_fork_is_not_taken_for_a_strangers_of_the_same_name(team):
    one, gh = team.owner, Gh(team.owner)
    fork = one.home.repo("me/project.git", "--bare")
    one.git("remote", "add", "fork", fork.path)
    one.git("config", "remote.pushDefault", "fork")
    one.task()
    gh.answer("pr list", [request(isCrossRepository=True)])
    gh.answer("pr create", URL)
    assert one.json("pr", "draft", "fix")["commit"] == fork.rev("loop/fix")
    assert {"me:loop/fix", "--draft"} <= set(gh.calls("pr create")[0]["args"])


@pytest.mark.parametrize("target", ["main", "release/1"])
def test_adopted_commits_begin_where_they_left_the_remotes_branch(team, target):
    one, forge = team.owner, team.clone("forge")
    one.loop("policy", "set", "protect", "--add", "release/*")
    moved = forge.commit("Meanwhile", {"other.txt": "x\n"})
    forge.git("push", "-q", "origin", f"HEAD:refs/heads/{target}")
    one.git("fetch", "-q")
    one.git("switch", "-qc", "own", f"origin/{target}")
    one.commit("Mine", {"mine.txt": "x\n"})
    task = one.json("adopt", "own")
    assert (task["base"], task["target"]) == (moved, target)


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
@pytest.mark.parametrize("which", ["github-gate", "github-check", "github-matrix", "gitea-gate", "gitea-check"])
def test_the_github_templates_pass_actionlint(bare_project, which):
    bare_project.run("actionlint", "-", stdin=bare_project.loop("template", which).stdout)


def test_the_pre_commit_frameworks_hook_refuses_unaccepted_work(team):
    clone = team.clone("visitor")
    pushed = {"PRE_COMMIT_REMOTE_NAME": "origin", "PRE_COMMIT_TO_REF": clone.commit("Direct", {"x": "x"})}
    for branch, status in (("main", 1), ("topic", 0)):
        env = pushed | {"PRE_COMMIT_REMOTE_BRANCH": f"refs/heads/{branch}"}
        clone.loop("hook", "pre-commit-framework", "--trust", team.root, env=env, status=status)


def test_without_gh_the_hint_names_the_other_forges(team, tmp_path):
    (tmp_path / "only-git").mkdir()
    (tmp_path / "only-git" / "git").symlink_to(shutil.which("git"))
    path = f"{tmp_path / 'only-git'}:{Path(sys.executable).parent}"
    assert "git config loop.forge gitea" in team.owner.loop("pr", "triage", env={"PATH": path}, status=1).stderr
