from tests.bench.history import grow
from tests.bench.timing import Row, medians, peak_megabytes


def rows(home):
    one, open_tasks, large = (project(home, name) for name in ("one", "open", "large"))
    start(one, 1)
    start(open_tasks, 200)
    many, unit = medians(lambda: open_tasks.loop("status"), lambda: one.loop("status"))
    yield Row("`status`, 200 open tasks", many, "one task", unit, 1.5)

    grow(large, 9949)
    start(large, 50)
    warm, unit = medians(lambda: large.loop("status"), lambda: one.loop("status"))
    yield Row("`status`, 10,000 tasks, 50 open", warm, "one task", unit, 3)

    def forget():
        (large.path / ".git/loop/index").unlink()

    (cold,) = medians(lambda: large.loop("status"), runs=3, before=forget)
    yield Row("The same, with the index deleted", cold, "one task", unit, 40)
    yield Row("Its memory, warm", peak_megabytes(large, "status"), "limit", 200, 1, "MB")
    forget()
    yield Row("Its memory, with the index deleted", peak_megabytes(large, "status"), "limit", 200, 1, "MB")


def project(home, name):
    repo = home.project(name)
    repo.loop("init", "--check", "true")
    return repo


def start(repo, count):
    """One task in five is verified, and every other one of those changes the same file."""
    for number in range(count):
        path = "shared" if number % 10 == 0 else f"file{number}"
        repo.loop(
            "start", f"open{number}", "A goal", "--command", f"echo {number} > {path}", *["--run"] * (number % 5 == 0)
        )
