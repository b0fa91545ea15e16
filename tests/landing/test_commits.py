"""What the log reads like after a landing: messages, a person's own commits, and work that fell behind."""

import json
import re

import pytest

from tests.support.hints import follow
from tests.support.repo import Repo, eventually

CHAT = "hey so the printer blows up on empty items, our biggest customer is furious, can you have a look"


@pytest.fixture
def repo(home):
    repo = home.project(files={"README": "hello\n", "CHANGELOG.md": "# Changes\n\n- First\n"})
    repo.loop("init", "--check", "true")
    return repo


def hook(repo, name, script):
    """Install a hook of the user's, where `init` would have put it."""
    path = f".git/hooks.before-loop/{name}" if (repo.path / ".git/hooks" / name).exists() else f".git/hooks/{name}"
    repo.write({path: f"#!/bin/sh\n{script}\n"})
    (repo.path / path).chmod(0o755)


def proposing(command, message):
    return f"{command}; printf '%s\\n' '{json.dumps({'status': 'done', 'message': message})}'"


def subjects(repo, count):
    return repo.git("log", f"-{count}", "--format=%s").splitlines()


def test_the_signed_message_lands_through_the_users_hooks_and_the_prompt_never_does(repo):
    hook(repo, "prepare-commit-msg", '[ "$2" = message ] && printf "\\nRefs: 7\\n" >> "$1"')
    hook(repo, "commit-msg", 'grep -q "^fix: " "$1" || { echo "say fix:"; exit 1; }')
    proposal = "fix: skip empty items [skip ci]\n\nThey have no name.\n\nSigned-off-by: Boss\nLoop-Override: none"
    repo.loop("start", "a", CHAT, "--command", proposing("echo a > a", proposal), "--run")
    repo.loop("start", "b", CHAT, "--command", "echo b > b", "--run")
    shown = repo.loop("audit", "a").stdout
    assert shown.index("Measured") < shown.index("fix: skip empty items\n") < shown.index("furious")
    assert repo.json("audit", "b")["message"] == "Add b"
    repo.loop("accept", "a", "b", "-m", "One for both", status=2)
    repo.loop("accept", "a", "typo", status=2)
    assert repo.state("a") == "verified"

    refused = repo.loop("accept", "a", "b", "--land", status=1)
    assert "say fix:" in refused.stderr and (repo.state("a"), repo.state("b")) == ("landed", "accepted")
    message = "fix: skip empty items\n\nThey have no name.\n\nRefs: 7\nLoop-Task: a\nLoop-Agent: command"
    assert repo.git("log", "-1", "--format=%B") == message
    follow(repo, refused, env={"GIT_EDITOR": "sed -i '1s/Add/fix: add/'"})
    assert subjects(repo, 1) == ["fix: add b"] and '"fix: add b"' in repo.git("log", "-p", "refs/loop/tasks/b")
    assert "furious" not in repo.git("log", "main")
    repo.git("push")


def test_a_persons_commits_land_as_they_are_around_an_agents_rounds(repo):
    worker = proposing("echo $GIT_LOOP_ROUND >> agent", "feat: by the agent")
    repo.loop("start", "t", "Pair", "--command", worker)
    there = repo.worktree("t")
    first = there.commit("test: before any round", {"one": "1\n"})
    repo.loop("run", "t")
    repo.loop("feedback", "t", "More")
    repo.loop("run", "t")
    there.commit("fix: on top", {"two": "draft\n"})
    there.commit("fix: and again", {"two": "2\n"})
    repo.loop("verify", "t")
    assert any("two" in flag and "git log -p" in flag for flag in repo.json("audit", "t")["flags"])
    repo.loop("accept", "t", "--land")
    assert subjects(repo, 4) == ["fix: and again", "fix: on top", "feat: by the agent", "test: before any round"]
    assert repo.rev("HEAD~3") == first and "Loop-Checkpoint" not in repo.git("log", "main")
    repo.git("push")
    repo.loop("sync")
    repo.home.clone(repo.origin).loop("gate", "--trust", repo.json("policy", "show")["root"])
    repo.loop("undo", "t")
    assert repo.git("ls-files").split() == ["CHANGELOG.md", "README"]


def test_own_commits_follow_a_target_that_moved_unless_one_holds_a_secret(repo):
    for name in ("mine", "leaky"):
        repo.loop("start", name, "By hand")
    mine, leaky = repo.worktree("mine"), repo.worktree("leaky")
    mine.commit("feat: one", {"one": "1\n"})
    mine.git("commit", "--amend", "--no-edit", "--author", "mate <mate@example.invalid>")
    mine.commit("feat: tow", {"two": "2\n"})
    repo.loop("verify", "mine")
    mine.git("commit", "--amend", "-m", "feat: two")
    leaky.commit("Try", {"db": f"key = ghp_{'a1B2c3' * 6}\n"})
    leaky.commit("Take it out", {"db": "key = ask()\n"})
    assert "land as one" in repo.loop("verify", "leaky").stderr
    repo.loop("accept", "leaky", "--land")
    repo.loop("verify", "mine", "--update")
    assert repo.show("mine")["base"] == repo.rev()
    repo.land("other", "echo x > x")
    repo.loop("accept", "mine", "-m", "Unused", status=2)
    repo.loop("accept", "mine", "--land")
    assert subjects(repo, 4) == ["feat: two", "feat: one", "Goal of other", "By hand"]
    assert repo.git("log", "-1", "--format=%an", "HEAD~") == "mate" and "ghp_" not in repo.git("log", "-p", "main")
    repo.git("push")


def test_three_changelog_lines_land_with_one_command_that_shows_each_join(repo):
    for name in "abc":
        repo.task(name, f"echo code of {name} > {name}; echo '- Add {name}' >> CHANGELOG.md")
    repo.loop("accept", "b", "-m", "In my words")
    said = repo.loop("accept", "a", "b", "c", "--land").stderr
    assert " - Add a\n+- Add b" in said and " - Add b\n+- Add c" in said and "code of" not in said
    assert said.count("so you sign it") == 2
    assert repo.git("show", "main:CHANGELOG.md").endswith("- First\n- Add a\n- Add b\n- Add c")
    assert subjects(repo, 3) == ["Goal of c", "In my words", "Goal of a"]
    assert [repo.show(name)["rounds"] for name in "abc"] == [1, 1, 1]
    repo.git("push")


def test_a_join_is_not_signed_if_it_fails_or_an_agent_lands_it(repo):
    repo.task("fails", "echo '- Mine' >> CHANGELOG.md", "--check", "! grep -q Theirs CHANGELOG.md")
    repo.task("b", "echo code of b > b; echo '- Add b' >> CHANGELOG.md")
    tip = repo.land("other", "echo '- Theirs' >> CHANGELOG.md")
    assert "conflicts" not in repo.loop("status").stdout
    repo.loop("accept", "fails", "--land", status=1)
    repo.loop("accept", "b")
    repo.loop("land", "b", env={"CLAUDECODE": "1"}, status=1)
    assert (repo.state("fails"), repo.state("b"), repo.rev()) == ("verify-failed", "verified", tip)
    shown = repo.loop("audit", "b").stdout
    assert "The resolution" in shown and "- Theirs" in shown and "code of b" not in shown


def test_a_conflict_is_told_before_signing_and_can_be_mended_by_hand(repo):
    repo.task("t", "echo mine > README")
    repo.land("other", "echo theirs > README")
    for view in (("status",), ("audit", "t")):
        shown = repo.loop(*view).stdout
        assert "it now conflicts with main in README" in shown and "git loop run t --update" in shown
        assert "git loop accept" not in shown
    refused = repo.loop("accept", "t", "--land", status=1)
    worktree = repo.worktree("t")
    for shown in (refused.stderr, repo.loop("status").stdout):
        assert f"markers in {worktree.path}, then: git loop verify t" in shown
    assert (worktree.path / "README").read_text() == "<<<<<<< main\ntheirs\n=======\nmine\n>>>>>>> t\n"
    assert "Resolve the conflict markers" in repo.loop("verify", "t", status=1).stderr
    worktree.write({"README": "both\n"})
    assert "conflict" not in repo.loop("verify", "t").output


def test_the_advice_to_a_tool_that_commits_and_tags_works_from_where_it_stopped(repo):
    # As npm version does.
    release = "git diff --quiet HEAD && echo 1 >> README && git add README && git commit -m 1.0.1 && git tag v1.0.1"
    repo.write({"../release": release})
    said = repo.run("sh", "../release", status=1).stderr
    assert "made no tag" in said
    (advice,) = re.findall(r"(?m)^  (git .*COMMAND.*)", said)
    repo.run("sh", "-c", advice.replace("COMMAND", "sh ../release"))
    assert repo.rev("v1.0.1") == repo.rev() and repo.git("show", "main:README") == "hello\n1"
    assert repo.git("show", "stash:README") == "hello\n1"
    repo.git("push", "origin", "main", "v1.0.1")
    repo.commit("Another change", {"x": "x\n"})
    assert repo.json("adopt")["name"] == "another-change"
    assert "already the task another-change" in repo.loop("adopt", "--land", status=1).stderr


def test_the_hint_for_a_refused_amend_amends(repo):
    repo.land("t", "echo t > t")
    repo.write({"t": "more\n"})
    refused = repo.run("git", "commit", "-a", "--amend", status=1)
    assert refused.stderr.endswith("git loop commit -a --amend\n")
    follow(repo, repo.run("git", "commit", "-a", "--amend", "--no-edit", status=1))
    assert subjects(repo, 2) == ["Goal of t", "Begin"] and repo.git("show", "main:t") == "more"


def test_an_amended_commit_is_saved_quietly_and_a_dropped_one_is_told(repo):
    for name, replace in (("amended", ("commit", "--amend", "-m", "Better")), ("dropped", ("reset", "--hard", "@~"))):
        repo.loop("start", name, "By hand")
        worktree = repo.worktree(name)
        worktree.commit("One", {name: "1\n"})
        old = worktree.commit("Two", {name: "2\n"})
        worktree.git(*replace)
        repo.loop("verify", name)
        assert ("refs/loop/rescue" in repo.loop("accept", name, "--land").output) == (name == "dropped")
        repo.git("merge-base", "--is-ancestor", old, f"refs/loop/rescue/{name}")


def test_one_command_has_the_worker_resolve_a_conflict_and_anything_more_shows_the_whole(repo):
    repo.task("t", "sed -i 's/First/Mine/; /^[<=>]/d' CHANGELOG.md; echo t > t")
    repo.loop("accept", "t")
    repo.land("other", "sed -i s/First/Theirs/ CHANGELOG.md")
    repo.loop("run", "t", "--update")
    assert repo.show("t")["rounds"] == 2 and repo.json("audit", "t")["only_resolved"] == ["CHANGELOG.md"]
    repo.worktree("t").write({"t": "and more\n"})
    repo.loop("verify", "t")
    assert repo.json("audit", "t")["only_resolved"] == []


def test_commit_takes_an_editor_paths_a_file_and_a_formatters_fix(repo):
    hook(repo, "pre-commit", "grep -q ' $' README || exit 0\nsed -i 's/ *$//' README\nexit 1")
    repo.write({"README": "more  \n", "CHANGELOG.md": "staged\n", "docs/words": "From a file\n\nFor #7.\n"})
    repo.git("add", "CHANGELOG.md")
    assert "no terminal" in repo.loop("commit", status=2).stderr
    assert "pre-commit hook refused" in repo.loop("commit", "-m", "More", "README", status=1).stderr
    assert (repo.path / "README").read_text() == "more\n"
    assert Repo(repo.home, repo.path / "docs").loop("commit", "-qsF", "words", "../README").output == ""
    assert repo.git("log", "-1", "--format=%B").startswith("From a file\n\nFor #7.\n\nSigned-off-by: dev")
    assert repo.git("status", "--porcelain") == "M  CHANGELOG.md\n?? docs/"

    assert "empty" in repo.loop("commit", "-s", env={"GIT_EDITOR": "true"}, status=2).stderr
    repo.git("config", "commit.verbose", "true")
    repo.loop("policy", "set", "checks.test", "! grep -q staged CHANGELOG.md")
    refused = repo.loop("commit", env={"GIT_EDITOR": "sed -i 1iTyped"}, status=1)
    repo.write({"CHANGELOG.md": "mended\n"})
    repo.loop("commit", "-aF", re.search("-F (.*)", refused.stderr)[1])
    assert repo.git("log", "-1", "--format=%B") == "Typed"
    repo.git("push")


def test_a_commit_is_amended_until_it_is_pushed_and_keeps_its_note(repo):
    hook(repo, "post-rewrite", 'echo "$1 $(wc -l)" > .git/rewritten')
    start = repo.rev()
    repo.land("t", "echo a > a")
    repo.loop("commit", "--amend", "-m", "Better words")
    assert "Accepted-by" in repo.git("notes", "--ref=loop", "show")
    repo.git("commit", "--amend", "--no-verify", "-m", "Best words")
    assert "Accepted-by" in repo.git("notes", "--ref=loop", "show") and repo.show("t")["landed_as"] == repo.rev()
    assert (repo.path / ".git/rewritten").read_text() == "amend 1\n"

    repo.commit("One", {"one": "1\n"})
    repo.commit("Two", {"two": "2\n"})
    repo.loop("adopt", "both", "--land")
    repo.loop("policy", "set", "checks.test", "! grep -qs bad two")
    before = repo.rev()
    repo.write({"two": "bad\n"})
    repo.loop("commit", "-a", "--amend", "--no-edit", status=1)
    assert repo.rev() == before
    repo.write({"two": "good\n"})
    repo.loop("commit", "-a", "--amend", "--no-edit")
    assert repo.git("log", "--format=%s", f"{start}..").splitlines() == ["Two", "One", "Best words"]
    assert repo.git("show", "main:two") == "good" and not repo.git("status", "--porcelain")
    repo.git("push")
    repo.loop("fsck")
    assert "already has" in repo.loop("commit", "--amend", "-m", "Late", status=1).stderr


def test_a_tool_that_commits_and_tags_by_itself_has_a_way_through(repo):
    tool = ("sh", "-c", "echo 2 > version && git add version && git commit -qm 2 && git tag -am 2 v2")
    name, value = re.search(r"(GIT_LOOP_\w+)=(\w+)", repo.run(*tool, status=1).stderr).groups()
    done = repo.run(*tool, env={name: value})
    repo.git("push", status=1)
    repo.run("sh", "-c", re.search("git loop adopt .*", done.stderr)[0])
    repo.git("push", "--follow-tags")
    assert repo.origin.rev("v2^{}") == repo.origin.rev("main") == repo.rev()


def test_a_landing_names_the_command_that_it_waits_for_and_outlives_a_prune(repo):
    repo.task("slow", "echo a > a", "--check", "test ! -e other || until test -e go; do sleep 0.1; done")
    repo.land("other", "echo b > other")
    repo.loop("accept", "slow")
    first = repo.spawn("land", "slow")
    rooms = lambda: [path.parent for path in repo.home.path.glob("**/rooms/*/*/other") if (path.parent / "a").exists()]  # noqa: E731
    eventually(rooms)
    second = repo.spawn("land", "--all")
    try:
        assert second.stdout.readline() == f"waiting for git loop land (process {first.pid}), which holds land.lock\n"
        repo.git("gc", "--quiet", "--prune=now")
    finally:
        for room in rooms():
            (room / "go").touch()
        said = [process.communicate()[0] for process in (first, second)]
    assert (first.returncode, second.returncode) == (0, 0), said
    repo.git("push")


def test_a_branchs_name_is_one_that_git_takes_and_one_word_in_a_hint(repo):
    for name in ("a..b", "-x", "HEAD", "a.lock", "a*"):
        repo.loop("policy", "set", "default_branch", "--", name, status=2)
    repo.git("switch", "-c", "it's;mine")
    repo.commit("Mine", {"mine": ""})
    follow(repo, repo.run("git", "push", "origin", "it's;mine:main", status=1))
    assert subjects(repo, 1) == ["Mine"] and repo.rev("main") == repo.rev()
