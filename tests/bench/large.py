"""Every command, hook and request, on a small repository and on a very large one."""

import sys
from statistics import median

from tests.bench.history import grow
from tests.bench.timing import many_files
from tests.bench.tour import ONE_TASK, Tour
from tests.support.mcp_client import Client
from tests.support.page import serving
from tests.support.repo import Home

TURNS = 3
FILES = {"src/app.txt": "broken\n", "README.md": "A project.\n", "old.txt": "No task changes this.\n"}


def rows(home):
    """A table of its own, in import floors."""
    few, many = (floors(make(Home(home.path / make.__name__))) for make in (small, large))
    yield "\n| Work | Small | Large | At most | |\n|---|---|---|---|---|"
    for work in few:
        target = "2 | " + ("met" if many[work] <= 2 else "**missed**") if work.strip("`") in ONE_TASK else "|"
        yield f"| {work} | {few[work]:.2f} | {many[work]:.2f} | {target} |"


def floors(repo):
    repo.git("push", "-q", "--no-verify", "origin", "main", "refs/loop/*", "^refs/loop/notes")
    repo.loop("sync")
    for each in (repo, repo.origin):
        each.git("gc", "-q")
    repo.land("last", "echo last > README.md")
    repo.task("ready", "echo ready > src/app.txt")
    tour = Tour(repo)
    tour.reading()  # The first reading builds the indexes, which has a row of its own in another group.
    tour.times.clear()
    tour.floors.clear()
    with serving(repo) as server, Client(repo) as client:
        server.enter()
        for tour.turn in range(TURNS):
            for part in (tour.reading, tour.one_task, tour.by_hand, tour.plan, tour.feature, tour.agent_hooks):
                part()
            tour.page(server)
            tour.mcp(client)
    tour.once()
    print(f"the import floor: {median(tour.floors):.0f} ms", file=sys.stderr)
    return {work: median(times) / median(tour.floors) for work, times in tour.times.items()}


def small(home):
    repo = home.project("small", FILES)
    repo.loop("init", "--check", "true")
    return repo


def large(home):
    """50,000 files, 100,000 commits and 10,000 tasks."""
    repo = home.project("large", many_files(50_000) | FILES)
    commit = "commit refs/heads/main\ncommitter Dev <dev@example.com> {time} +0000\ndata 4\nOld\n{parent}\n"
    began = int(repo.git("log", "-1", "--format=%ct")) - 100_000
    stream = [commit.format(time=began + n, parent=f"from {repo.rev()}\n" if n == 0 else "") for n in range(90_000)]
    repo.git("fast-import", "--quiet", stdin="".join(stream))
    repo.loop("init", "--check", "true")
    print("building 10,000 tasks", file=sys.stderr)
    grow(repo, 9999)
    return repo
