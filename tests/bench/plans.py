import statistics
import sys
import time

import pygit2
from pygit2.enums import Option

from gitloop.features.ledger import FeatureLedger
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from tests.bench.timing import Row, floor, medians
from tests.support import packets
from tests.support.packets import WORKER, task


def rows(home):
    yield diamond(home)
    yield review(home, 200, 2)
    yield review(home, 2000, 10)


def diamond(home):
    """One task, then ten side by side, then one: with four at once, five turns of 2 s at best.

    The clock stops when the last task is collected. The run then verifies the head, which no schedule can hasten.
    """
    middle, times = [f"m{number}" for number in range(10)], []
    for turn in range(3):
        repo = home.project(f"diamond{turn}")
        repo.loop("init", "--check", "true")
        packets.approved(repo, "f", task("top"), *(task(name, "top") for name in middle), task("end", *middle))
        run = ("feature", "run", "f", "--jobs", 4, "--command", f"sleep 2; {WORKER}")
        began = time.perf_counter()
        with repo.spawn(*run) as running:
            times += [1000 * (time.perf_counter() - began) for line in running.stdout if "f-end: collected" in line]
        assert (running.returncode, len(times)) == (0, turn + 1)
    return Row("A diamond of 12 tasks of 2 s, `--jobs 4`", statistics.median(times), "best schedule", 10_000, 1.4)


def review(home, count, most):
    """Every task has a criterion of its own, and all but the last are collected."""
    repo = home.project(f"review{count}")
    repo.loop("init", "--check", "true")
    packets.approved(
        repo, "f", task("t0"), *(task(f"t{number}", f"t{(number - 1) // 4}") for number in range(1, count))
    )
    repo.loop("feature", "run", "f", "--task", "t0", "--command", WORKER)
    repo.run(sys.executable, "-m", __name__, env={"PYTHONPATH": sys.path[0]}, timeout=1800)
    assert list(packets.states(repo.json("feature", "review", "f")).values()).count("collected") == count - 1
    ours, unit = medians(lambda: repo.loop("feature", "review", "f"), floor(repo))
    return Row(f"`feature review`, {count:,} tasks", ours, "import floor", unit, most)


def copy_the_first_task():
    """Sign the records of the task that really ran again, under each other name."""
    project = Project()
    pygit2.option(Option.ENABLE_FSYNC_GITDIR, False)
    first, *others, _ = FeatureLedger(project, "f").load().parts.values()
    model = TaskLedger(project, first.task).load()
    for number, part in enumerate(others):
        ledger, parents = TaskLedger(project, part.task), []
        for entry, _, _ in model.history:
            event = entry.event if parents else entry.event.model_copy(update={"name": part.task})
            parents = [ledger.sign(event, f"{number:032x}", parents)]
        ledger.publish(None, parents[0])


if __name__ == "__main__":
    copy_the_first_task()
