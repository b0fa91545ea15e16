"""What the gate takes for accepted work, and for a tip that has passed."""

import pytest

from tests.support import hints, packets, plans
from tests.support.repo import Home
from tests.support.team import squash_as_a_forge
from tests.support.workers import Desk

# Either number may be raised, but not both.
SUM = {"src/a": "1\n", "src/b": "1\n", "README.md": "Sums.\n"}
AT_MOST_3 = "test $(( $(cat src/a) + $(cat src/b) )) -le 3"
LINES = "".join(f"line {number}\n" for number in range(60))


def project(home, files, check="true"):
    repo = home.project(files=files)
    repo.loop("init", "--check", check)
    repo.mate = Home(home.path / "mate", "mate").clone(repo.origin)
    return repo


def upstream(repo, files):
    """A teammate who does not use the tool pushes this."""
    repo.mate.git("pull", "-q")
    repo.mate.commit("Upstream", files)
    repo.mate.git("push", "-q")


def own(repo, files):
    repo.write(files)
    repo.git("add", "-A")
    repo.loop("commit", "-m", "Own change")


def test_each_check_needs_a_pass_of_its_own_on_the_paths_that_it_bears_on(home):
    repo = project(home, SUM, AT_MOST_3)
    repo.loop("policy", "set", "checks.test.when", "src/")
    upstream(repo, {"src/b": "2\n"})
    own(repo, {"src/a": "2\n"})
    repo.git("pull", "-q", "--rebase")
    own(repo, {"README.md": "Unrelated.\n"})
    refused = repo.run("git", "push", status=1)
    assert "not passed on that very tree: test" in refused.stderr
    assert "test failed" in hints.follow(repo, refused, status=1).stderr

    own(repo, {"src/b": "1\n"})
    upstream(repo, {"NEWS": "Bears on no check.\n"})
    repo.git("pull", "-q", "--rebase")
    repo.git("push", "-q")


def test_ship_answers_for_a_check_that_the_last_push_did_not_bear_on(home):
    repo = project(home, SUM, AT_MOST_3)
    repo.loop("policy", "set", "checks.test.when", "src/")
    upstream(repo, {"src/b": "9\n"})
    repo.git("pull", "-q")
    own(repo, {"README.md": "Unrelated.\n"})
    repo.git("push", "-q")
    assert not repo.json("gate", status=1)["checked"]
    assert "test failed" in repo.loop("ship", "--command", "true", status=1).stderr


@pytest.mark.parametrize("setting", [("checks.lint", "false"), ("setup", "test ! -e a")])
def test_a_change_to_the_policy_during_a_landing_is_obeyed(home, setting):
    repo = project(home, SUM)
    desk = Desk(repo)
    repo.loop("policy", "set", "checks.test", f"test ! -e a -o ! -e b || {{ {desk.gate('merged')}; }}")
    repo.task("a", "touch a")
    repo.loop("accept", "a")
    own(repo, {"b": ""})
    landing = repo.spawn("land", "a")
    desk.reach("merged")
    repo.loop("policy", "set", *setting)
    desk.open("merged")
    assert landing.wait() == 1 and not (repo.path / "a").exists()


def test_a_waiver_excuses_that_command_and_no_other_of_the_same_name(home):
    repo = project(home, SUM, "false")
    repo.task("a", "touch a", "--max-rounds=1", status=1)
    repo.loop("accept", "a", "--override", "Known to be red", "--land")
    repo.loop("policy", "set", "checks.test", "test ! -e a")
    repo.loop("land", status=1)
    repo.git("push", status=1)


def test_only_protected_branches_and_tags_from_before_init_go_unjudged(home):
    repo = home.project()
    for branch in ("wip", "tagged"):
        repo.git("switch", "-qc", branch, "main")
        repo.commit(branch, {branch: ""})
    repo.git("tag", "v1")
    repo.loop("init", "--check", "true")
    repo.git("push", "origin", "wip:main", status=1)
    repo.git("tag", "v2", "wip")
    repo.git("push", "origin", "v2", status=1)
    repo.git("push", "-q", "origin", "v1", "wip")


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8"])
def test_the_proof_compares_bytes_whatever_the_attributes(home, encoding):
    text = ("café\n" + LINES * 200 + "\0payload\n").replace("line 5\n", "first\n", 1)
    repo = project(home, {"file": text.replace("line 40\n", "second\n", 1).encode(encoding)})
    repo.task("a", "LC_ALL=C sed -i 's/^first$/changed/' file")
    repo.loop("accept", "a")
    own(repo, {"file": text.encode(encoding)})
    repo.git("switch", "-qc", "squashed")
    repo.git("merge", "-q", "--squash", "loop/a")
    repo.git("commit", "-qm", "Squashed")
    repo.write({".git/info/attributes": "file merge=binary\n"})
    repo.git("config", "merge.default", "binary")
    repo.loop("gate")
    repo.write({"file": (repo.path / "file").read_bytes().partition(b"\0")[0]})
    repo.git("commit", "-qa", "--amend", "-m", "Cut short")
    repo.loop("gate", status=1)


@pytest.mark.parametrize("by", ["the queue", "a forge"])
def test_a_change_follows_its_file_through_a_rename_also_on_a_server(home, by):
    repo = project(home, {"old.txt": LINES})
    repo.task("a", "sed -i 's/^line 5$/five/' old.txt")
    repo.loop("accept", "a")
    repo.git("mv", "old.txt", "new.txt")
    repo.loop("commit", "-m", "Rename")
    if by == "a forge":
        repo.git("merge", "-q", "--squash", "loop/a")
        repo.git("commit", "-q", "--no-verify", "-m", "Squashed")
    repo.loop("land", *["a"] * (by == "the queue"))
    assert "merge-accepted" not in plans.kinds(repo, "a") and "five" in repo.git("show", "main:new.txt")
    repo.loop("sync")
    repo.origin.loop("init")
    repo.git("push", "-q")


def with_a_merge_driver(home):
    repo = project(home, {"NEWS": "News\n", ".gitattributes": "NEWS merge=union\n"})
    repo.task("a", "echo From a >> NEWS")
    repo.loop("accept", "a")
    own(repo, {"NEWS": "News\nMine\n"})
    return repo


def test_the_auditor_signs_what_a_merge_driver_made(home):
    repo = with_a_merge_driver(home)
    repo.loop("land", "a")
    assert "merge-accepted" in plans.kinds(repo, "a")
    repo.git("push", "-q")


def test_with_nobody_to_sign_that_the_merged_work_is_judged_anew(home):
    repo = with_a_merge_driver(home)
    refused = repo.loop("land", "a", env={"CLAUDECODE": "1"}, status=1)
    assert "From a" not in repo.git("show", "main:NEWS")
    hints.follow(repo, refused)
    repo.loop("accept", "a", "--land")
    repo.git("push", "-q")
    assert repo.git("show", "main:NEWS") == "News\nMine\nFrom a"


def test_adopted_commits_stay_covered_through_a_rebase_but_only_together(home):
    repo = project(home, SUM)
    repo.git("switch", "-qc", "side")
    for files in ({"one": "1\n"}, {"same": "same\n"}, {"back-door": "open\n"}, {"back-door": "shut\n"}, {"two": "2\n"}):
        repo.commit("Part", files)
    repo.git("switch", "-q", "main")
    repo.loop("adopt", "side", "side", "--land")
    repo.git("push", "origin", "main~2:main", status=1)
    upstream(repo, {"same": "same\n", "theirs": ""})
    repo.git("pull", "-q", "--rebase")
    first_half = repo.json("gate", "main~2", "--since", "origin/main", status=1)
    assert [each["covered"] for each in first_half["commits"]] == [False, False]
    repo.loop("land")
    repo.git("push", "-q")
    assert repo.json("why", "one:1")["task"] == "side"


@pytest.mark.parametrize("way", ["cherry-pick", "merge"])
def test_a_change_that_was_undone_does_not_come_back_on_its_acceptance(home, way):
    repo = project(home, SUM)
    repo.land("a", "echo a > a")
    repo.loop("undo", "a")
    repo.git("push", "-q")
    repo.git(way, *["--no-verify", "--no-edit"] * (way == "merge"), repo.show("a")["commit"])
    repo.loop("land", status=1)
    assert "is not accepted" in repo.run("git", "push", status=1).stderr


def test_a_note_says_passed_only_of_a_tree_that_was_checked(home):
    repo = project(home, SUM, AT_MOST_3)
    for name in "ab":
        repo.task(name, f"echo 2 > src/{name}")
        repo.loop("accept", name)
    repo.loop("sync")
    for name in "ab":
        squash_as_a_forge(repo.mate, *(repo.show(name)[key] for key in ("commit", "base")))
    repo.git("pull", "-q")
    repo.loop("sync")
    assert (
        "Checks: test passed" in repo.git("log", "-1", "HEAD~")
        and repo.json("why", "src/a:1")["checks"] == "test passed"
    )
    assert "Checks: not checked" in repo.git("log", "-1") and "not checked" in repo.json("why", "src/b:1")["checks"]


def test_of_tasks_that_land_together_only_the_last_commit_was_checked(home):
    repo = project(home, SUM)
    for name in "abc":
        repo.task(name, f"touch {name}")
        repo.loop("accept", name)
    repo.loop("land", "a", "b", "c")
    assert ["not checked" in repo.git("log", "-1", f"HEAD~{back}") for back in range(3)] == [False, True, True]


@pytest.mark.parametrize("course", ["stages", "plan"])
def test_the_closing_checks_of_stages_and_plans_run_as_merged(home, course):
    repo = project(home, SUM | {"t.sh": AT_MOST_3})
    if course == "stages":
        nodes = [
            {"id": "w", "role": "implementer"},
            {"id": "v", "role": "verifier", "depends_on": ["w"], "command": "sh t.sh"},
        ]
        repo.loop("start", "a", "Raise a", "--command", "echo 2 > src/a")
        repo.loop("stages", "run", "a", plans.saved(repo, {"nodes": nodes}), status=None)
    else:
        steps = [plans.step(f"echo {number} > src/a", "`sh t.sh`") for number in (0, 1, 2)]
        repo.loop(
            "start",
            "a",
            "Raise a",
            "--command",
            plans.OBEYS,
            "--plan",
            plans.saved(repo, plans.plan(*steps, task_id="a")),
        )
    while (state := repo.state("a")) in ("open", "awaiting-approval"):
        repo.loop("run" if state == "open" else "approve", "a", status=None)
    own(repo, {"src/b": "2\n"})
    assert "fails when merged" in repo.loop("accept", "a", "--land", status=1).stderr


def test_an_override_waives_no_criterion(repo):
    repo.loop("policy", "set", "checks.test", "true")
    packets.approved(
        repo, "shop", packets.task("cart", check="test -e src/cart -a ! -e src/pay"), packets.task("pay", "cart")
    )
    repo.loop("feature", "run", "shop", "--command", packets.WORKER, status=1)
    assert "no passing check covers" in repo.loop("accept", "shop", "--override", "In a hurry", status=1).stderr


def test_the_commit_hook_takes_the_files_that_a_task_requires(repo):
    repo.loop("start", "a", "Study", "--scope", "src/", "--skill", "independent-crosscheck", "--require", "notes.md")
    worktree = repo.worktree("a")
    worktree.write({"checks/crosscheck-results.md": "Results\n", "notes.md": "Notes\n"})
    worktree.git("add", "-A")
    worktree.git("commit", "-qm", "Required files")
    worktree.write({"other.md": "Out of scope\n"})
    worktree.git("add", "-A")
    worktree.git("commit", "-qm", "Another file", status=1)


def test_an_agents_work_goes_to_no_remote_whoever_commits_it(repo):
    desk = Desk(repo)
    repo.loop("start", "k", "Goal", "--command", f"echo fixed > src/app.txt; {desk.gate('round')}")
    driver = repo.spawn("run", "k")
    desk.reach("round")
    driver.kill()
    driver.wait()
    repo.worktree("k").git("commit", "-qam", "What the agent left")
    repo.git("push", "origin", "loop/k", status=1)
    repo.loop("verify", "k")
    checkpoint = repo.show("k")["commit"]
    repo.loop("cancel", "k")
    for ref in ("refs/heads/side", "refs/for/main"):
        assert "agent's checkpoint" in repo.run("git", "push", "origin", f"{checkpoint}:{ref}", status=1).stderr


def test_a_graft_hides_no_commit_from_the_gate(repo):
    begun = repo.rev()
    repo.commit("Unaccepted", {"other": "other\n"})
    repo.write({".git/info/grafts": f"{repo.land()} {begun}\n"})
    assert "graft" in repo.loop("gate", status=1).stderr
    repo.git("push", status=1)


@pytest.mark.parametrize("later_work", [False, True])
def test_an_override_excuses_a_later_tip_only_while_it_is_the_newest_change(home, later_work):
    repo = project(home, SUM, f"{AT_MOST_3} && test ! -e red")
    repo.task("hot", "touch red", "--max-rounds=1", status=1)
    repo.loop("accept", "hot", "--override", "Mended next", "--land")
    if later_work:
        repo.land("mend", "rm red; echo 2 > src/a")
    upstream(repo, {"src/b": "2\n"})
    repo.git("pull", "-q", "--rebase")
    assert "test failed" in repo.loop("land", status=int(later_work)).stderr
    repo.git("push", status=int(later_work))


@pytest.mark.parametrize("undone", [False, True])
def test_a_release_branch_merges_back_unless_it_returns_what_was_undone(home, undone):
    repo = project(home, SUM)
    repo.loop("policy", "set", "protect", "--add", "release", "newer")
    repo.git("branch", "release")
    repo.land("other", "touch other")
    fix = repo.land("a", "touch a")
    repo.git("switch", "-q", "release")
    repo.git("cherry-pick", fix)
    repo.loop("adopt", "backport", "--land")
    repo.git("switch", "-q", "main")
    if undone:
        repo.loop("undo", "a")
    repo.git("push", "-q", "origin", "main", "release")
    repo.git("merge", "-q", "--no-edit", "release")
    repo.loop("land", status=int(undone))
    repo.git("push", status=int(undone))
    repo.git("push", "origin", "main:newer", status=int(undone))


@pytest.mark.parametrize("pushed", ["release", "v1", "fix:refs/heads/newer"])
def test_the_hint_for_a_release_branch_leaves_main_alone(home, pushed):
    repo = project(home, SUM)
    repo.loop("policy", "set", "protect", "--add", "release", "newer")
    main = repo.rev()
    repo.git("switch", "-qc", "fix" if ":" in pushed else "release")
    repo.git("tag", "v1", repo.commit("For the release", {"version": "1\n"}))
    repo.git("switch", "-q", "main")
    repo.run(
        "sh",
        "-c",
        repo.run("git", "push", "origin", pushed, status=1).stderr.partition("own commits: ")[2].split("\n")[0],
    )
    repo.git("push", "-q", "origin", pushed)
    assert repo.rev("main") == main


def test_adopting_a_pulls_merge_accepts_nothing_that_others_pushed(home):
    repo = project(home, SUM)
    repo.git("switch", "-qc", "theirs")
    theirs = repo.commit("Never reviewed", {"a": "theirs\n"})
    repo.git("push", "-q", "--no-verify", "origin", "theirs:main")
    repo.git("switch", "-q", "main")
    repo.land("ours", "echo ours > a")
    repo.git("pull", "--no-rebase", status=1)
    repo.commit("Both", {"a": "both\n"})
    repo.run("sh", "-c", hints.command(repo.run("git", "push", status=1)))
    repo.git("push", "-q")
    assert [each["commit"] for each in repo.json("gate", status=1)["commits"] if not each["covered"]] == [theirs]


def test_a_red_tip_gets_no_way_in_through_another_protected_branch(home):
    repo = project(home, SUM, AT_MOST_3)
    assert not repo.json("gate")["checked"] and "not judged" in repo.loop("gate").stdout
    repo.commit("Red", {"src/a": "9\n"})
    repo.git("push", "-q", "origin", "main:dev")
    repo.loop("policy", "set", "protect", "--add", "dev")
    refused = hints.follow(repo, repo.run("git", "push", status=1), status=1)
    assert "check test failed" in hints.follow(repo, refused, status=1).output


def test_what_a_fork_has_is_not_known_to_the_place_where_its_pushes_go(home):
    repo = project(home, SUM)
    home.clone(repo.origin, "fork.git", "--bare")
    stranger = home.clone(home.path / "fork.git", "stranger")
    stranger.commit("Unaccepted", {"more": "more"})
    stranger.git("push", "-q")
    repo.git("remote", "add", "fork", home.path / "fork.git")
    repo.git("remote", "set-url", "--push", "fork", repo.origin.path)
    repo.git("fetch", "-q", "fork")
    assert "not accepted" in repo.run("git", "push", "fork", "fork/main:refs/tags/v1", status=1).stderr
    repo.git("push", "-q", "fork", "main:refs/tags/v0")


def test_a_hotfix_on_a_release_branch_is_adopted_for_that_branch(home):
    repo = project(home, SUM)
    repo.loop("policy", "set", "protect", "--add", "release")
    repo.git("switch", "-qc", "release")
    repo.commit("For the release", {"version": "1\n"})
    repo.loop("adopt", "version", "--land")
    repo.git("switch", "-q", "--detach")
    hotfix = repo.commit("A hotfix", {"version": "1.1\n"})
    repo.git("switch", "-q", "main")
    assert repo.json("adopt", "hotfix", hotfix)["target"] == "release"
