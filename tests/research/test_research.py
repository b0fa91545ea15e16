"""Skills, and the gates on the files that they require."""

import hashlib
import re

from tests.support.hints import follow
from tests.support.repo import FIX, Repo
from tests.support.workers import evidence

SKILL = """---
name: lab
description: Keep a lab book.
metadata:
  requires: lab/run-ledger.csv lab/provenance.md
  per-task: lab/book.md
  triggers: "*.dat"
  traces: "*.dat"
---
Write down the weather.
"""


def test_the_example_is_refused_four_ways_and_lands_when_whole(repo):
    example = Repo(repo.home, repo.home.path / "kepler")
    repo.loop("skills", "example", example.path)
    lines = "".join(re.findall(r"(?ms)^```sh\n(.*?)^```", (example.path / "README.md").read_text())).splitlines()
    # The shell does not stop at a `!` line that fails, so each is held to exit 1 here.
    script = [f"{line[2:]} >&3 2>&3 && exit 9; test $? = 1; echo --- >&3" if line[0] == "!" else line for line in lines]
    done = example.run("sh", "-ec", "\n".join(["exec 3>../refusals", *script]))

    missing, unfilled, stale, unlinked, _ = (repo.home.path / "refusals").read_text().split("---\n")
    assert missing.count(" is missing") == 14 and unfilled.count(" is not filled in") == 14
    assert re.search(r"data-provenance.md, line 6 is stale: it gives \w+ for orbit.py", stale)
    assert "invariant-contract" in unlinked and "group-skill, which does not exist" in unlinked
    assert example.state("order") == "landed" and "the order is 2.000" in done.stdout
    assert "python3 study.py 1600" in evidence(example, "order", "run-ledger.csv")[-1]
    used = example.json("skills", "usage", "order")["skills"]
    assert sorted(each["source"] for each in used) == [".agents/skills", *["built-in"] * 6]


def test_a_file_that_merely_exists_does_not_count(repo):
    work = Repo(repo.home, repo.json("start", "t", "Goal", "--kind", "physics-research")["worktree"])
    repo.loop("skills", "scaffold", "t")
    work.run("sh", "-c", f"{FIX}; for f in checks/*.md; do echo x >$f; done; for f in audits/*; do echo Ok >$f; done")
    reason = repo.json("verify", "t", status=1)["reason"]
    assert reason.count("is not filled in") == 4 and "no section 'Searched', 'Found'" in reason


def test_a_users_skill_gates_its_files_as_ours_do(repo):
    repo.write({"skills/lab/SKILL.md": "\ufeff" + SKILL.replace("\n", "\r\n")})
    repo.write({"skills/lab/templates/book.md": "# Book\n\n[FILL: the weather]\n"})
    goal = "Measure it.\nRun budget: 2 runs"
    repo.loop("start", "one", goal, "--skill", "lab", "--scope", "src/", "--command", f"cat > src/prompt; {FIX}")
    work = repo.worktree("one")
    table = "| File | SHA-256 |\n|-|-|\n| {} | {} |\n".format
    # The hashes are those of the files as their author has them, not of what git stores.
    repo.git("config", "core.autocrlf", "input")
    digest, large = hashlib.sha256(b"1\r\n").hexdigest(), "ab" * 32
    runs = "run,command,seconds,status\n1,go,2,ok\n2,go,2,crashed\n"
    work.write(
        {
            "src/app.txt": "fixed\n",
            "src/a.dat": "1\r\n",
            "src/b.dat": f"version https://git-lfs.github.com/spec/v1\noid sha256:{large}\nsize 9\n",
            "lab/book.md": "Rain.\n\nRun budget: 50 runs, 3 seconds\n",
            "lab/run-ledger.csv": runs + "3,go,2,ok\n",
            "lab/provenance.md": table("src/gone.dat", digest),
        }
    )
    reason = repo.json("verify", "one", status=1)["reason"]
    assert "3 runs, and the budget is 2" in reason and "took 6 seconds, and the budget is 3" in reason
    assert "src/gone.dat is not a file" in reason and "no provenance table lists src/a.dat" in reason
    assert "out of scope" not in reason

    traced = table("src/a.dat", digest) + table("../src/b.dat", large)
    work.write({"lab/book.md": "Rain.\n", "lab/run-ledger.csv": runs, "lab/provenance.md": traced})
    repo.loop("run", "one")
    assert "Write down the weather." in (work.path / "src/prompt").read_text()
    repo.loop("accept", "one", "--land")
    assert repo.git("cat-file", "-s", "main:src/a.dat") == "2"

    # What the first task wrote does not speak for the second.
    repo.task("two", "echo 2 > src/a.dat", "--skill", "lab", "--max-rounds", 1, status=1)
    reason = repo.show("two")["reason"]
    assert "lab/book.md is stale" in reason and f"gives {digest[:12]} for src/a.dat" in reason

    repo.task("three", "echo 3 > b.dat; echo x > paper.tex")
    flags = "\n".join(repo.json("audit", "three")["flags"])
    assert "suggested skill: lab, for b.dat" in flags and "manuscript-consistency-audit, for paper.tex" in flags
    repo.loop("skills", "link", "three", "lab")
    repo.loop("accept", "three", status=1)
    assert "lab/book.md is stale" in repo.loop("verify", "three", status=1).output


def test_a_changed_skill_blocks_every_gate_and_leaves_a_way_on(repo):
    skill = "---\nname: tidy\ndescription: Be tidy.\nrequires: [notes.md]\n---\nBe tidy.\n"
    repo.write({".agents/skills/tidy/SKILL.md": skill})
    repo.task("fix", f"{FIX}; echo Done > notes.md", "--skill", "tidy")
    repo.loop("accept", "fix")
    repo.write({".agents/skills/tidy/SKILL.md": skill + "And quick.\n"})

    assert "tidy has changed since it was linked" in repo.loop("land", "fix", status=1).stderr
    refused = repo.loop("accept", "fix", status=1)
    assert repo.json("verify", "fix", status=1)["state"] == "verify-failed"
    assert repo.json("run", "fix", status=1)["rounds"] == 1, "a worker cannot mend a link, so no round is spent"
    assert repo.json("skills", "usage", "fix", status=1)["skills"][0]["source"] == ".agents/skills"

    follow(repo, refused)
    repo.loop("land", "fix", status=1)
    repo.loop("verify", "fix")
    repo.loop("accept", "fix", "--land")


def test_an_owner_can_waive_missing_evidence_and_nothing_else_with_it(repo):
    repo.write({".agents/skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Be tidy.\n---\nBe tidy.\n"})
    repo.loop("start", "fix", "Mend it", "--scope", "src/", "--skill", "tidy", "--require", "notes.md")
    (repo.path / ".agents/skills/tidy/SKILL.md").unlink()
    work = repo.worktree("fix")
    work.write({"src/app.txt": "fixed\n", "stray": ""})
    repo.loop("verify", "fix", status=1)
    assert "out of scope" in repo.loop("accept", "fix", "--override", "No time", status=1).stderr

    (work.path / "stray").unlink()
    failed = repo.json("verify", "fix", status=1)
    assert "it is gone" in failed["reason"] and "notes.md is missing" in failed["reason"]
    assert [check["outcome"] for check in failed["checks"]] == ["passed"]
    assert "--override REASON" in repo.loop("accept", "fix", status=1).stderr
    repo.loop("accept", "fix", "--override", "The notes were lost", "--land")
    repo.git("push")
    for shown in (repo.loop("show", "fix").stdout, repo.loop("gate").stdout, repo.git("log", "-1")):
        assert "task:evidence waived" in shown and "The notes were lost" in shown


def test_the_first_folder_that_has_a_skill_wins_and_a_broken_one_does_not_give_way(repo):
    def source():
        return repo.json("skills", "show", "invariant-contract")["source"]

    assert source() == "built-in"
    user = next(repo.home.path.glob("**/git-loop/keys")).parent / "skills"
    for folder, name in ((".agents/skills", ".agents/skills"), ("skills", "skills"), (user, "user")):
        repo.write({f"{folder}/invariant-contract/SKILL.md": SKILL})
        assert source() == name

    repo.write({f"{user}/invariant-contract/SKILL.md": "---\nrequires: ../outside\n---\n"})
    assert "is no file of the repository" in repo.loop("start", "a", "Go", "--kind", "data-analysis", status=2).stderr
    assert [each["name"] for each in repo.json("skills", "list")["broken"]] == ["invariant-contract"]
    assert "physics-sim" in repo.loop("start", "a", "Go", "--profile", "physics", status=2).stderr
    assert (
        "did you mean result-provenance" in repo.loop("start", "a", "Go", "--skill=result-provenance", status=2).stderr
    )
    assert repo.json("status")["tasks"] == []
