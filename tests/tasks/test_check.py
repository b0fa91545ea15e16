"""`git loop check`: the worker asks for the verdict, and gets nothing else."""

from tests.support.suites import BREAK, FIX, TEST, WHOLE, counting_project

CHECK = "git loop check; echo status=$?"


def test_a_worker_fails_mends_and_passes_in_one_round_and_nothing_runs_again(home):
    repo = counting_project(home)
    steps = (
        *("grep -q 'git loop check' || exit 9", BREAK, CHECK, f"cp {repo.log} {repo.log}.1", FIX, CHECK),
        *(
            f"cp {repo.log} {repo.log}.2",
            "sed -i 's/return 0/return x/' m3.py",
            TEST,
            "echo 'LIMIT = 0' >> m2.py",
            CHECK,
        ),
        *("git status --short", f"cp {repo.log} {repo.log}.3"),
    )
    repo.task("fix", "; ".join(steps))
    first, second, third = (repo.log.with_suffix(f".{n}").read_text().split() for n in (1, 2, 3))
    assert len(first) >= WHOLE and {name[:16] for name in second[len(first) :]} == {"tests/test_m3.py"}
    assert repo.ran() == third
    said = repo.loop("logs", "fix").stdout
    assert [line[-1] for line in said.splitlines() if line.startswith("status=")] == ["1", "1", "0"]
    assert "Failing tests: tests/test_m3.py::test_1" in said and "no new test notices m2.py:3" in said
    assert " M m0.py" in said
    assert (repo.show("fix")["rounds"], repo.show("fix")["tested"]) == (1, "partly")


def test_it_tells_of_scope_and_secrets_records_nothing_and_vouches_for_no_later_edit(repo):
    steps = (
        *("echo fixed > src/app.txt", "touch stray .env", CHECK, "rm stray .env", CHECK),
        *('touch "$GIT_LOOP_CHECK/answers/mine" || echo read-only', "echo no > src/app.txt"),
    )
    repo.task("fix", "; ".join(steps), "--scope", "src/", "--max-rounds", "1", status=1)
    said = repo.loop("logs", "fix").stdout
    assert "out of scope: stray" in said and ".env" in said and "verified\nstatus=0" in said and "read-only" in said
    assert repo.json("audit", "fix")["verdict"] == "verify-failed"
    assert "verified" not in repo.git("log", "--format=%s", "refs/loop/tasks/fix").lower()


def test_outside_a_job_it_points_to_verify(repo):
    assert "git loop verify" in repo.loop("check", status=1).stderr
