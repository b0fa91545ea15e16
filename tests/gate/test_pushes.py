"""The pre-push gate: however work is dressed up or pushed, only what was accepted reaches a protected branch."""

from tests.support.hints import follow
from tests.support.repo import CHECK, FIX


def refused(repo, *args):
    before = repo.origin.git("for-each-ref")
    done = repo.run("git", "push", *args, status=1)
    assert "hint: " in done.stderr and repo.origin.git("for-each-ref") == before
    return done


def test_unaccepted_work_is_refused_in_any_disguise(repo):
    repo.task()
    begin = repo.rev()
    assert "git loop audit fix" in refused(repo, "origin", "loop/fix:main").stderr
    assert "checkpoint" in refused(repo, "origin", "loop/fix").stderr
    disguises = (
        "git merge -q --ff-only loop/fix",
        "git merge -q --no-ff --no-verify --no-edit loop/fix",
        "git merge -q --squash loop/fix && git commit -q --no-verify -m Squashed",
        "git cherry-pick loop/fix",
        f"{FIX} && git commit -qa --no-verify -m 'Mine\n\nLoop-Task: fix'",
    )
    for line in disguises:
        repo.run("sh", "-c", line)
        assert "is not accepted" in refused(repo).stderr
        repo.git("reset", "-q", "--hard", begin)

    repo.loop("accept", "fix", "--land")
    landed = repo.rev()
    repo.run("sh", "-c", "echo more >> src/app.txt && git commit -qa --amend --no-edit --no-verify")
    assert "is not accepted" in refused(repo).stderr
    assert "NOT COVERED" in repo.loop("gate", status=1).stdout

    # An accepted tip does not excuse what lies under it.
    repo.git("reset", "-q", "--hard", begin)
    repo.commit("Slipped in", {"extra.txt": "x\n"})
    repo.git("cherry-pick", landed)
    assert "Slipped in" in refused(repo).stderr

    repo.git("reset", "-q", "--hard", landed)
    repo.git("commit", "-q", "--amend", "--no-verify", "-m", "Only reworded")
    repo.git("push")


def test_every_form_of_push_is_judged(repo):
    repo.land()
    repo.git("tag", "-am", "Good", "v1")
    repo.git("push", "--follow-tags")
    repo.git("switch", "-qc", "side")
    repo.write({"side.txt": "x\n"})
    repo.git("add", ".")
    repo.git("commit", "-qm", "On an ordinary branch")
    repo.git("tag", "light")
    repo.git("tag", "-am", "Annotated", "heavy")
    repo.git("branch", "-f", "main")
    forms = (
        *("origin HEAD:main", "origin +side:refs/heads/main", f"{repo.origin.path} main", "--all", "--mirror"),
        *("origin light", "origin heavy", "--tags", "origin HEAD:refs/tags/v2", "-f origin HEAD:refs/tags/v1"),
        *("origin side main", "--force origin v1~1:refs/heads/main", "origin :main", "--delete origin main"),
    )
    for form in forms:
        refused(repo, *form.split())
    for form in ("origin side", "--force origin v1^{}:side", "--delete origin side", "origin v1^{}:main"):
        repo.git("push", *form.split())


def test_a_first_push_carries_old_history_and_accepted_work_only(home):
    repo = home.repo("fresh")
    repo.commit("From before", {"src/app.txt": "broken\n"})
    repo.git("tag", "old")
    repo.loop("init", "--check", CHECK)
    repo.origin = home.repo("empty.git", "--bare")
    repo.git("remote", "add", "origin", repo.origin.path)
    repo.commit("Past the hook", {"src/app.txt": "fixed\n"})
    follow(repo, refused(repo, "-u", "origin", "main"))
    repo.git("push", "-u", "origin", "main", "old")
    assert repo.origin.rev("main") == repo.rev()


def test_what_changes_after_an_acceptance_does_not_ride_on_it(repo):
    repo.task()
    worktree = repo.worktree("fix")
    worktree.write({"late.txt": "x\n"})
    assert "late.txt" in repo.loop("accept", "fix", status=1).stderr
    (worktree.path / "late.txt").unlink()
    accepted = repo.json("accept", "fix")["commit"]
    worktree.commit("Later", {"late.txt": "x\n"})
    refused(repo, "origin", "loop/fix:main")
    follow(repo, repo.loop("land", "fix", status=1))
    assert repo.state("fix") == "verified"
    refused(repo, "origin", f"{accepted}:main")
