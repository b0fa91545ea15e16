"""A team's pull requests on a real Gitea. Carol has no git loop, and neither has the bot."""

import time

import pytest

from tests.support.office import FILES, Office
from tests.support.workers import SOAK


def edit(name, line, text="better"):
    return f"sed -i 's/^{name} {line}$/{name} {line} {text}/' src/{name}"


def test_a_request_is_reviewed_once_with_one_command_or_with_none(gitea, tmp_path):
    office = Office(gitea, tmp_path, members=["alice"], others=["carol"])
    alice = office.people["alice"]
    office.protect()
    office.allow("require_ci")

    first = office.propose("carol", "first", edit("a", 1), edit("b", 1))
    shown = alice.loop("accept", "--pr", first).stdout
    assert "+a 1 better" in shown and "pass in CI" in shown
    office.push("carol", first, edit("c", 1))
    shown = alice.loop("accept", "--pr", first).stdout
    assert "+c 1 better" in shown and "+a 1 better" not in shown

    second = office.propose("alice", "second", edit("d", 1))
    alice.loop("accept", "--pr", second, status=1)
    office.review("carol", second)
    office.check()
    assert office.status(first) == "success: accepted by alice@example.com"
    assert office.status(second).startswith("pending")
    office.merge("alice", second, ok=(405,))
    office.merge("carol", first)

    office.allow("forge_approvals")
    office.check()
    assert office.status(second) == "success: accepted by carol (approved on the forge, witnessed by machine:ci)"
    office.merge("alice", second, "merge")
    history = office.gate("main", pushed="main")
    assert "witnessed by machine:ci" in history and "is checked" in history
    alice.loop("sync")
    assert alice.state(f"pr-{first}") == alice.state(f"pr-{second}") == "landed"


@pytest.mark.skipif(SOAK < 2, reason="it takes minutes: set GIT_LOOP_SOAK")
def test_a_fortnight_needs_no_rescue_and_no_approval_of_ones_own(gitea, tmp_path):
    files = FILES | {"CODEOWNERS": "/src/c @bob\n"}
    office = Office(gitea, tmp_path, members=["alice", "bob"], others=["carol", "bot"], files=files)
    owner, alice, bob, carol = (office.people[name] for name in ("owner", "alice", "bob", "carol"))
    office.protect()
    office.allow("require_ci", "code_owners")
    owner.run("git", "-C", office.bare, "loop", "init", "--server", "--trust", office.root)
    merged = []

    def merge(*requests):
        """Merge each once CI has passed it against the branch as it then is."""
        for number, style in requests:
            office.check()
            assert office.status(number).startswith("success"), (number, office.status(number))
            office.merge("carol", number, style)
            merged.append(number)

    def stands(number, result, words=""):
        office.check()
        assert office.status(number).startswith(result) and words in office.status(number), office.status(number)

    # The first week: each review is one command. Every request is merged after the one before it has moved main.
    several = office.propose("alice", "several", edit("a", 1), edit("b", 1))
    rebased = office.propose("bob", "rebased", edit("a", 6), edit("b", 6))
    joined = office.propose("carol", "joined", edit("a", 11), edit("b", 11))
    bump = office.propose("bot", "bump", "echo 2 > lock")
    alice.loop("accept", "--pr", several, status=1)
    for reviewer, number in ((bob, several), (alice, rebased), (owner, joined), (alice, bump)):
        reviewer.loop("accept", "--pr", number)
    merge((several, "squash"), (rebased, "rebase"), (joined, "merge"), (bump, "rebase-merge"))

    lower = office.propose("alice", "lower", edit("a", 16))
    upper = office.propose("alice", "upper", edit("b", 16), start="lower")
    assert "a 16 better" not in bob.loop("accept", "--pr", upper).stdout
    bob.loop("accept", "--pr", lower)
    merge((lower, "squash"))
    office.api("alice", "PATCH", f"pulls/{upper}", {"base": "main"})
    merge((upper, "squash"))

    suggested = office.propose("carol", "suggested", edit("a", 21))
    office.push("carol", suggested, edit("a", 26), message="Apply it\n\nCo-authored-by: Bob <bob@noreply.example.com>")
    bob.loop("accept", "--pr", suggested, status=1)
    alice.loop("accept", "--pr", suggested)
    merge((suggested, "squash"))

    # The second week: a review is the forge's button, and nobody but the agent's owner runs a command.
    office.allow("forge_approvals")
    updated = office.propose("alice", "updated", edit("d", 1))
    replayed = office.propose("alice", "replayed", edit("d", 6), edit("d", 11))
    kept = office.propose("bob", "kept", edit("d", 16))
    old_name = office.propose("carol", "old-name", edit("b", 21))
    rename = office.propose("bob", "rename", "git mv src/b src/renamed")
    for number in (kept, old_name, rename):
        office.review("alice", number)
    merge((rename, "squash"))
    office.update("carol", old_name)  # Gitea's own test for conflicts does not follow a rename.
    merge((old_name, "squash"))
    # Whoever only brings a branch up to date may approve it, and an approval outlasts that.
    office.update("bob", updated)
    office.update("bob", replayed, "rebase")
    office.update("carol", kept)
    office.review("bob", updated)
    office.review("bob", replayed)
    merge((updated, "merge"), (replayed, "rebase"), (kept, "squash"))

    office.api("carol", "POST", "forks", {})
    carol.git("remote", "add", "fork", f"{gitea.url}/carol/{office.name}.git")
    forked = office.propose("carol", "forked", edit("d", 21), remote="fork")
    office.review("alice", forked)
    merge((forked, "merge"))

    owned = office.propose("bot", "owned", edit("c", 1))
    office.review("alice", owned)
    stands(owned, "pending", "code owner")
    office.review("bob", owned)
    merge((owned, "squash"))

    broken = office.propose("carol", "broken", edit("d", 26, "bug"))
    office.review("alice", broken)
    stands(broken, "failure")
    office.push("bob", broken, "sed -i s/bug/mended/ src/d")
    office.review("bob", broken)
    stands(broken, "pending")  # Alice approved another commit, and Bob now has a hand in it.
    office.review("alice", broken)
    stands(broken, "success")
    assert "bob" not in office.status(broken)
    office.review("owner", broken, "REQUEST_CHANGES", "Not yet")
    stands(broken, "pending")
    time.sleep(1)  # Gitea keeps times to the second.
    office.review("owner", broken)
    merge((broken, "squash"))

    backport = office.propose("alice", "backport", edit("a", 1), start="release/1")
    stands(backport, "pending")
    office.review("bob", backport)
    merge((backport, "squash"))

    # An approval of the top of a stack does not come to cover what lies under it.
    under = office.propose("carol", "under", "echo unread > src/unread")
    over = office.propose("carol", "over", "echo read > src/read", start="under")
    office.review("alice", over)
    office.api("carol", "PATCH", f"pulls/{over}", {"base": "main"})
    stands(over, "pending")
    office.api("carol", "PATCH", f"pulls/{under}", {"state": "closed"})
    office.review("alice", over)
    merge((over, "rebase"))

    # Two requests that each pass, and fail together.
    uses = office.propose("alice", "uses", "touch needs/read")
    removes = office.propose("bob", "removes", "git rm -q src/read")
    office.review("carol", uses)
    office.review("carol", removes)
    merge((uses, "squash"))
    office.merge("carol", removes, ok=range(400, 600))
    stands(removes, "failure", "failed")
    office.update("bob", removes)
    office.push("bob", removes, "git rm -q needs/read")
    office.review("carol", removes)
    merge((removes, "squash"))

    alice.git("switch", "-q", "main")
    alice.git("pull", "-q")
    alice.task("agent", "grep -q shorter && echo short > src/new || echo very long > src/new")
    alice.loop("pr", "draft", "agent")
    drafted = int(alice.show("agent")["pull_request"].rpartition("/")[2])
    office.review("carol", drafted, "COMMENT", "Make it shorter")
    alice.loop("run", "agent")
    office.settled(drafted)
    office.api("alice", "PATCH", f"pulls/{drafted}", {"title": "A new file"})
    office.review("carol", drafted)
    merge((drafted, "squash"))

    office.check()
    owner.git("pull", "-q")
    owner.git("tag", "v1")
    owner.git("push", "-q", "origin", "v1")
    assert (owner.path / "src/new").read_text() == "short\n" and len(merged) >= 20
    for revision, pushed in (("main", "main"), ("release/1", "release/1"), ("v1", "")):
        history = office.gate(revision, pushed=pushed)
        assert "acknowledged" not in history and "override" not in history
    owner.loop("sync")
    assert owner.json("gate")["checked"]
    assert {task["state"] for task in owner.json("status", "--all")["tasks"]} <= {"landed", "cancelled"}
    print(f"{len(merged)} requests merged\n{history}")
