import os
import statistics
from itertools import count

from tests.bench.timing import Row, floor, many_files, medians, timed
from tests.support.workers import report

ROUNDS = 10


def rows(home):
    yield round_overhead(home)
    yield many_tasks(home)
    yield from flood(home)


def round_overhead(home):
    """What each further round adds to a run."""
    repo, plain = (home.project(name, many_files(5000)) for name in ("rounds", "plain"))
    repo.loop("init", "--check", "true")
    edit = "echo more >> pkg0/file0.txt"
    repo.task("work", f"{edit}; {report('in_progress')}", "--max-rounds", 1, status=1)
    long, short, commit, unit = medians(
        lambda: repo.loop("extend", "work", "--rounds", 1 + ROUNDS, "--run", status=1),
        lambda: repo.loop("extend", "work", "--rounds", 1, "--run", status=1),
        lambda: plain.run("sh", "-c", f"{edit}; git add -A && git commit -qm More"),
        floor(repo),
        runs=3,
    )
    allowed = 3 * commit + unit / 2
    return Row("A round on 5,000 files", (long - short) / ROUNDS, "3 commits + half the import floor", allowed, 1)


def many_tasks(home):
    times = []
    for turn in range(3):
        repo = home.project(f"many{turn}")
        repo.loop("init", "--check", "true")
        for number in range(24):
            repo.loop("start", f"t{number}", "A goal", "--command", f"sleep 2; touch file{number}")
        times.append(timed(lambda repo=repo: repo.loop("run", "--all", "--jobs", 8)))
    return Row("24 tasks of 2 s, `--jobs 8`", statistics.median(times), "ideal", 6000, 1.3)


def flood(home):
    repo, numbers = home.project("flood"), count()
    repo.loop("init", "--check", "true")
    gigabyte = "yes 'a line of an ordinary length, as a test runner prints it' | head -c 1G"
    jobs = {"worker": ("--command", f"{gigabyte}; touch new"), "check": ("--command", "touch new", "--check", gigabyte)}
    for job, options in jobs.items():
        driver = repo.spawn("start", f"t{next(numbers)}", "A goal", *options, "--run")
        _, status, usage = os.wait4(driver.pid, 0)
        assert status == 0, driver.stdout.read()
        yield Row(f"Peak memory, a {job} that prints 1 GB", usage.ru_maxrss / 1024, "limit", 150, 1, "MB")
