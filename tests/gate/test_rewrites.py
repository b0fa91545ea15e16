"""An acceptance follows its change through a rewrite, and covers nothing else."""

import pytest

from gitloop.gate import history
from gitloop.ledger.project import Project
from tests.support.team import Team

LINES = "".join(f"line {number}\n" for number in range(20))


@pytest.fixture
def team(tmp_path):
    team = Team(tmp_path)
    team.owner.write({"long.txt": LINES, ".gitattributes": "* merge=union\n"})
    team.owner.git("add", "-A")
    team.owner.loop("commit", "-m", "Add a long file")
    team.owner.git("push", "-q")
    team.bot = team.clone("bot")
    team.bots = team.bot.commit("Change its end", {"long.txt": LINES.replace("line 19", "the end")})
    team.bot.git("push", "-q")
    return team


@pytest.mark.parametrize("pull", ["--rebase", "--no-rebase"])
def test_after_a_pull_one_command_checks_the_new_tip(team, pull):
    one = team.owner
    one.land("fix", "sed -i 's/line 0/the start/' long.txt")
    one.git("switch", "-qc", "topic")
    for number in (1, 2):
        one.commit(f"Step {number}", {"steps.txt": f"{number}\n"})
    one.loop("adopt", "steps", "--land")
    one.git("switch", "-q", "main")
    one.git("pull", "-q", "--no-edit", pull)
    assert "git loop land" in one.run("git", "push", status=1).stderr
    one.loop("land")
    one.git("push", "-q")
    report = team.clone("ci").json("gate", "--trust", team.root, status=1)
    assert [each["commit"] for each in report["commits"] if not each["covered"]] == [team.bots] and report["checked"]


def test_one_changed_byte_a_part_or_a_second_use_is_not_covered(team):
    one = team.owner
    one.task("fix", "sed -i 's/line 0/the start/' long.txt; echo new > new.txt")
    task = one.json("accept", "fix")
    one.git("pull", "-q")

    def covered(files=None):
        one.git("reset", "-q", "--hard", start)
        one.git("cherry-pick", "--no-commit", task["commit"])
        for path, content in (files or {}).items():
            one.git("rm", "-qf", path) if content is None else one.write({path: content})
        one.commit("Loop-Task: fix", {})
        return one.loop("gate", "--since", start, status=None).returncode == 0

    start = one.rev()
    assert not covered({"new.txt": "neW\n"})
    assert not covered({"new.txt": None})
    assert not covered({"extra.txt": "riding along\n"})
    assert covered()
    one.git("revert", "--no-commit", "HEAD")
    start = one.commit("Revert it", {})
    assert not covered()


def test_a_reworded_commit_keeps_its_pass(team):
    one = team.owner
    one.git("pull", "-q")
    one.land("fix")
    one.git("commit", "-q", "--amend", "--no-verify", "-m", "In other words")
    one.git("push", "-q")
    assert team.clone("ci").json("gate", "--trust", team.root, "--since", team.bots)["commits"][0]["task"] == "fix"


def test_tasks_that_landed_in_a_commits_own_past_are_not_verified_to_judge_it(repo, monkeypatch):
    start, fix, more = repo.rev(), repo.land(), repo.land("more", "echo more > more")
    unaccepted = repo.commit("By hand", {"more": "mine\n"})
    repo.git("switch", "-q", "--detach", start)
    repo.git("cherry-pick", "--no-commit", more)
    copy = repo.commit("No trailer", {})
    monkeypatch.setattr(history, "WORTH_INDEXING", 1)
    seen = history.History(Project(repo.path), strict=True)

    def candidates(oid):
        return [proof.task for proof in seen.candidates(seen.commit(oid))]

    assert candidates(unaccepted) == [] and not seen._proofs
    assert (candidates(more), list(seen._proofs)) == (["more"], ["more"])
    assert (candidates(copy), candidates(fix)) == (["more"], ["fix"])
