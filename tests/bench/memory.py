"""What memory and skills add to a worker's prompt, in a long-lived repository."""

import statistics
import sys

from tests.bench.history import grow
from tests.bench.timing import Row, floor, medians

TASKS = 10_000
# In a process that has its task loaded, as a driver has: the first prompt of a run, then the next.
COMPOSE = """
import sys, time
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks.prompt import compose
ledger = TaskLedger(Project(), sys.argv[1])
task = ledger.load()
ledger.project.redactor
for _ in range(2):
    began = time.perf_counter()
    compose(ledger, task)
    print((time.perf_counter() - began) * 1000)
"""


def rows(home):
    repo = home.project("memory")
    repo.loop("init", "--check", "true")
    repo.loop("start", "plain", "A goal", "--scope", "src/")
    repo.loop("start", "skilled", "A goal", "--scope", "src/", "--profile", "physics-sim")
    (unit,) = medians(floor(repo))
    yield Row("A prompt with no memory or skill, 2 tasks", prompts(repo, "plain")[0], "import floor", unit, 0.1)
    grow(repo, TASKS)
    status, handoff = medians(lambda: repo.loop("status"), lambda: repo.loop("handoff"), runs=3)
    yield Row(f"`handoff`, {TASKS:,} tasks", handoff, "`status`", status, 2)
    first, later = prompts(repo, "plain")
    yield Row(f"A run's first prompt, {TASKS:,} tasks", first, "`status`", status, 1)
    yield Row(f"Each later prompt, {TASKS:,} tasks", later, "import floor", unit, 0.1)
    for number in range(20):
        repo.loop("memory", "add", f"Lesson {number}", "--scope", f"pkg{number}/")
    yield Row("The same, with 20 lessons and 7 skills", prompts(repo, "skilled")[1], "import floor", unit, 0.5)


def prompts(repo, name):
    runs = [map(float, repo.run(sys.executable, "-c", COMPOSE, name).stdout.split()) for _ in range(5)]
    return [statistics.median(each) for each in zip(*runs, strict=True)]
