"""What a worker is told beyond its own task."""

from collections.abc import Iterator

from gitloop.model.task import Task
from gitloop.repo.tasks import TaskLedger


def background_for(ledger: TaskLedger, task: Task) -> Iterator[tuple[str, str]]:
    yield "Skills to follow", ", ".join(each.name for each in task.started.skills)
