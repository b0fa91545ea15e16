from gitloop.checks.progress import Progress
from gitloop.sandbox.jobs import Job, shell


def test_a_long_check_says_its_time_and_its_tests_so_far(tmp_path):
    job = Job(shell("pytest"), tmp_path, tmp_path / "log", 60, None, env={"GIT_LOOP_TASK": "fix"})
    said, clock = [], iter([0, 4, 5, 9, 10, 70])
    progress = Progress(job, said.append, lambda: next(clock))
    for text in ("", "", "t.py::test_a PASSED\n", "t.py::test_b FAI", "LED\n"):
        with job.log.open("a") as log:
            log.write(text)
        progress.report_if_due()
    assert said == [
        "fix: 5s: pytest",
        "fix: 10s, 1 test so far: pytest",
        "fix: 1m 10s, 2 tests so far, 1 failed: pytest",
    ]
