"""Every command, hook and request, on a small repository and on a very large one."""

import sys

from tests.bench.history import grow
from tests.bench.timing import Row, floor, many_files, medians

# These read one task or none, so the repository's size should not show.
ONE_TASK = (
    *(("show", "ready"), ("log", "ready"), ("diff", "ready"), ("audit", "ready"), ("resume", "ready")),
    *(("logs", "ready"), ("report", "ready"), ("preflight", "ready"), ("why", "src/app.txt:1"), ("wait", "ready")),
    *(("policy", "show"), ("key", "list"), ("gate", "--since", "HEAD~1"), ("skills", "list"), ("feature", "list")),
)
EVERY_TASK = (
    ("status",),
    ("handoff",),
    ("report",),
    ("metrics",),
    ("overlaps",),
    ("doctor",),
    ("prune",),
    ("land", "--all"),
)


def rows(home):
    for size, repo in (("small", small(home)), ("large", large(home))):
        repo.land("last", "echo last > src/app.txt")
        repo.task("ready", "echo ready > src/app.txt")
        repo.loop("status")
        for commands, most in ((ONE_TASK, 2), (EVERY_TASK, None)):
            for args in commands:
                ours, unit = medians(lambda repo=repo, args=args: repo.loop(*args), floor(repo), runs=3)
                yield Row(f"`{' '.join(args)}`, {size}", ours, "import floor", unit, most)
        yield from writing(repo, size)


def writing(repo, size):
    names = []

    def start():
        names.append(f"w{len(names)}")
        repo.loop("start", names[-1], "A goal", "--command", f"echo 1 > {names[-1]}.txt")

    def commit():
        repo.write({"README.md": f"{names[-1]}\n"})
        repo.loop("commit", "-am", "Reword")

    steps = {
        "`start`": start,
        "`feedback`": lambda: repo.loop("feedback", names[-1], "Mind the gap"),
        "`run`": lambda: repo.loop("run", names[-1]),
        "`verify`": lambda: repo.loop("verify", names[-1]),
        "`accept`": lambda: repo.loop("accept", names[-1]),
        "`land`": lambda: repo.loop("land", names[-1]),
        "`commit`": commit,
        "`git push`": lambda: repo.git("push", "-q"),
    }
    *times, unit = medians(*steps.values(), floor(repo), runs=3)
    for step, ours in zip(steps, times, strict=True):
        yield Row(f"{step}, {size}", ours, "import floor", unit, None)


def small(home):
    repo = home.project("small")
    repo.loop("init", "--check", "true")
    return repo


def large(home):
    """50,000 files, 100,000 commits and 10,000 tasks."""
    repo = home.project("large", many_files(50_000) | {"src/app.txt": "broken\n", "README.md": "A project.\n"})
    commit = "commit refs/heads/main\ncommitter Dev <dev@example.com> {time} +0000\ndata 4\nOld\n{parent}\n"
    began = int(repo.git("log", "-1", "--format=%ct")) - 100_000
    stream = [commit.format(time=began + n, parent=f"from {repo.rev()}\n" if n == 0 else "") for n in range(90_000)]
    repo.git("fast-import", "--quiet", stdin="".join(stream))
    repo.loop("init", "--check", "true")
    print("building 10,000 tasks", file=sys.stderr)
    grow(repo, 9999)
    repo.git("push", "-q", "--no-verify")
    return repo
