"""A person's day beside the gates. Each refusal's hint is followed word for word."""

import shutil

import pytest

from tests.support import tamper
from tests.support.hints import follow
from tests.support.repo import CHECK
from tests.support.workers import report


@pytest.fixture
def green(home):
    repo = home.project(files={"src/app.txt": "fixed\n", "README.md": "A projcet.\n"})
    repo.loop("init", "--check", CHECK)
    return repo


def teammate_pushes(repo, files):
    """Someone who does not use the tool."""
    other = repo.home.clone(repo.origin, "teammate")
    other.commit("Theirs", files)
    other.git("push")
    shutil.rmtree(other.path)


def commit(repo, files, *options, **how):
    repo.write(files)
    repo.git("add", *files)
    return repo.loop("commit", "-m", "Mine", *options, **how)


def pushed(repo):
    repo.git("push")
    return repo.origin.rev("main") == repo.rev() and not repo.git("status", "--porcelain")


def test_a_typo_is_one_command_and_then_a_release_can_be_tagged(green):
    green.write({"README.md": "A project.\n"})
    follow(green, green.run("git", "commit", "-am", "Typo", status=1))
    assert green.git("log", "-1", "--no-notes", "--format=%an %B") == "dev My message"
    green.git("tag", "-am", "Release", "v1")
    green.git("push", "origin", "v1")
    assert pushed(green)


def test_commit_takes_only_what_is_staged(green):
    green.write({"README.md": "Staged.\n"})
    green.git("add", ".")
    green.write({"README.md": "Later.\n", "src/app.txt": "half done\n", "notes.txt": "x\n"})
    follow(green, green.run("git", "commit", "-m", "Part", status=1))
    assert green.git("show", "HEAD:README.md") == "Staged."
    assert green.run("git", "status", "--porcelain").stdout == " M README.md\n M src/app.txt\n?? notes.txt\n"
    assert "nothing is staged" in green.loop("commit", "-m", "Again", status=2).stderr


def test_naming_a_file_rewording_and_an_empty_commit_each_have_a_way_through(green):
    green.write({"README.md": "A project.\n", "src/app.txt": "half done\n"})
    follow(green, green.run("git", "commit", "-m", "One file", "README.md", status=1))
    assert green.git("status", "--porcelain") == "M src/app.txt"
    green.git("restore", ".")
    for option in ("--amend", "--allow-empty"):
        assert "--no-verify" in green.run("git", "commit", option, "-m", "Words", status=1).stderr
        green.git("commit", option, "-m", "Words", "--no-verify")
    follow(green, green.run("git", "push", status=1))
    assert pushed(green)


def test_commits_adopted_on_the_protected_branch_can_be_mended_there(repo):
    repo.commit("Try", {"src/app.txt": "still broken\n"})
    follow(repo, repo.run("git", "push", status=1), status=1)
    repo.commit("Mend", {"src/app.txt": "fixed\n"})
    [task] = repo.json("status")["tasks"]
    repo.run("sh", "-c", task["next_command"])
    commit(repo, {"README.md": "Meanwhile.\n"})
    repo.loop("accept", task["name"], "--land")
    assert pushed(repo)


def test_a_hotfix_gets_through_red_checks_with_an_override_that_shows(repo):
    before = repo.rev()
    refusal = commit(repo, {"README.md": "Urgent.\n"}, status=1)
    assert (repo.rev(), repo.git("status", "--porcelain"), repo.state("mine")) == (before, "M  README.md", "cancelled")
    follow(repo, refusal)
    assert "My reason" in repo.git("log", "-1")
    assert "My reason" in repo.run("git", "push").stderr
    assert "My reason" in repo.loop("gate").stdout
    commit(repo, {"README.md": "The override is spent.\n"}, status=1)


def test_a_sensitive_file_is_committed_only_once_policy_exempts_it(green):
    refusal = commit(green, {"it's a [test] $HOME.pem": "harmless\n"}, status=1)
    assert green.json("status")["tasks"] == []
    follow(green, refusal)
    green.loop("commit", "-m", "A fixture")
    assert pushed(green)


def test_pulling_goes_on_as_before(green):
    teammate_pushes(green, {"first.txt": "x\n"})
    green.git("pull", "--ff-only")
    green.git("tag", "theirs")
    green.git("push", "origin", "theirs")
    for how in ("--rebase", "--no-rebase"):
        commit(green, {f"mine{how}".replace("-", "_"): "x\n"})
        teammate_pushes(green, {f"theirs{how}": "x\n"})
        green.git("pull", how, "--no-edit")
        follow(green, green.run("git", "push", status=1))
        assert pushed(green)


@pytest.mark.parametrize(("how", "finish"), [("--no-rebase", "commit --no-edit"), ("--rebase", "rebase --continue")])
def test_a_pull_that_conflicts_is_resolved_and_then_accepted(green, how, finish):
    commit(green, {"README.md": "Mine.\n"})
    teammate_pushes(green, {"README.md": "Theirs.\n"})
    green.git("pull", how, status=1)
    green.write({"README.md": "Both.\n"})
    green.git("add", ".")
    green.git(*finish.split(), env={"GIT_EDITOR": "true"})
    follow(green, green.run("git", "push", status=1))
    assert pushed(green)


def test_a_branch_comes_in_by_merge_cherry_pick_or_adoption(green):
    tips = {}
    for name, path in (("merged", "a.txt"), ("picked", "README.md"), ("adopted", "b.txt")):
        green.git("switch", "-qc", name, "main")
        tips[name] = green.commit(name, {path: f"{name}\n"})
    green.git("switch", "-q", "main")
    commit(green, {"README.md": "Moved on.\n"})

    follow(green, green.run("git", "merge", "merged", status=1))
    assert green.rev("HEAD^2") == tips["merged"]

    green.git("cherry-pick", "picked", status=1)
    assert "README.md" in green.loop("commit", "-m", "Too soon", status=2).stderr
    green.git("checkout", "--theirs", "README.md")
    green.git("add", ".")
    follow(green, green.run("git", "cherry-pick", "--continue", status=1))
    assert "cherry" not in green.git("status")

    green.loop("adopt", "theirs", "adopted", "--land")
    assert green.rev("HEAD^2") == tips["adopted"]
    green.git("revert", "--no-edit", tips["adopted"])
    follow(green, green.run("git", "push", status=1))
    assert pushed(green)


def test_an_adopted_branch_is_followed_until_it_passes_and_lands_as_it_is(repo):
    repo.git("switch", "-qc", "feature")
    repo.commit("Try", {"src/app.txt": "still broken\n"})
    failed = repo.json("adopt", "feature", status=1)
    tip = repo.commit("Mend", {"src/app.txt": "fixed\n"})
    repo.run("sh", "-c", failed["next_command"])
    repo.git("push", "origin", "feature")
    repo.loop("accept", "feature", "--land")
    assert repo.rev("main") == tip
    repo.git("push", "origin", "main")


def test_a_repository_without_tests_is_never_verified_and_never_stuck(bare_project):
    repo = bare_project
    assert "none found" in repo.loop("init").stdout
    repo.task(status=1)
    task = repo.show("fix")
    assert task["state"] == "needs-review"
    repo.run("sh", "-c", task["next_command"])
    repo.loop("accept", "fix", "--land")
    assert "Verified-by" not in repo.git("log", "-1")
    commit(repo, {"README.md": "By hand.\n"})
    assert pushed(repo)


def test_the_users_own_key_decides_and_their_own_signing_goes_on(bare_project, home):
    repo, key = bare_project, tamper.new_key(home, "own", "-t", "ecdsa")
    signing = tamper.new_key(home, "signing")
    (home.path / "signers").write_text(f"me@example.com {signing.with_suffix('.pub').read_text()}")
    settings = {"gpg.format": "ssh", "user.signingKey": signing, "commit.gpgSign": "true"}
    for name, value in (settings | {"gpg.ssh.allowedSignersFile": "~/signers"}).items():
        repo.git("config", "--global", name, value)
    repo.loop("init", "--check", CHECK, "--key", key)
    assert not list(home.path.glob("**/keys/personal"))
    repo.task()

    key.rename(away := home.path / "away")
    repo.loop("accept", "fix", status=1)
    away.rename(key)
    repo.loop("accept", "fix", "--land")
    commit(repo, {"README.md": "By hand.\n"})
    assert repo.git("log", "-2", "--format=%G? %GS").splitlines() == ["G me@example.com"] * 2
    fingerprint = repo.run("ssh-keygen", "-lf", key).stdout.split()[1]
    assert f"G {fingerprint} ACCEPTED" in repo.git("log", "--format=%G? %GK %s", "refs/loop/tasks/fix")
    assert pushed(repo)


def test_landing_spares_uncommitted_work_and_says_how_to_go_on(repo):
    repo.task("fix", "echo fixed > src/app.txt; echo new > 'new file'")
    repo.loop("accept", "fix")
    (repo.path / ".git/info/exclude").write_text("new file\n")
    repo.write({"src/app.txt": "mine\n", "new file": "ignored\n", "README.md": "Unrelated.\n"})
    for path in ("new file", "src/app.txt"):
        refusal = repo.loop("land", "fix", status=1)
        assert path in refusal.stderr
        follow(repo, refusal)
    repo.loop("land", "fix")
    assert repo.git("status", "--porcelain") == '?? "new file.mine"'
    repo.git("stash", "pop", status=1)
    assert "mine" in (repo.path / "src/app.txt").read_text() and (repo.path / "README.md").read_text() == "Unrelated.\n"
    assert (repo.path / "new file.mine").read_text() == "ignored\n"


def test_a_question_says_how_to_answer_and_an_answer_is_acknowledged(repo):
    asked = repo.task("asks", report("blocked", "Which colour?"), status=1).stdout
    assert asked.endswith('reply: git loop feedback asks "ANSWER"\nnext: git loop run asks\n')
    for shown in (repo.loop("feedback", "asks", "Blue").stdout, repo.loop("status").stdout):
        assert "has an answer" in shown and "git loop run asks" in shown
        assert "needs a person" not in shown and "ANSWER" not in shown
    repo.loop("block", "asks", "Not this week")
    assert "Not this week" in repo.loop("feedback", "asks", "Or red").stdout
