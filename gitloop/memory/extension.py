"""What the memory adds to the task machine."""

from collections.abc import Iterable

from gitloop.core.task import Task
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks.extensions import Extension, Section


class MemoryExtension(Extension):
    def rules(self, project: Project) -> Iterable[Section]:
        from gitloop.memory.recall import rules_of

        return rules_of(project)

    def background(self, ledger: TaskLedger, task: Task) -> Iterable[Section]:
        from gitloop.memory.recall import background_for

        return background_for(ledger, task)


EXTENSION = MemoryExtension()
