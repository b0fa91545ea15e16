"""What skills add to the task machine. Most tasks have none, and need not import what reads one."""

from collections.abc import Collection, Iterable, Iterator

from gitloop.base.text import listing
from gitloop.core.task import FINISHED, Task
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks.extensions import Extension, Section


class Research(Extension):
    def background(self, ledger: TaskLedger, task: Task) -> Iterable[Section]:
        if not task.started.skills:
            return ()
        from gitloop.research import links

        return links.prompt_sections(ledger.project, task)

    def problems(self, project: Project, task: Task, commit: str) -> Iterable[str]:
        if not task.started.skills:
            return ()
        from gitloop.research import links

        return links.problems(project, task, commit)

    def is_as_judged(self, project: Project, task: Task) -> bool:
        if not task.started.skills:
            return True
        from gitloop.research import links

        return links.is_as_judged(project, task)

    def require_as_judged(self, project: Project, task: Task) -> None:
        if not self.is_as_judged(project, task):
            from gitloop.research import links

            links.linked(project, task)

    def audit_flags(self, project: Project, task: Task, changed: Collection[str]) -> Iterator[str]:
        from gitloop.research import links

        for skill, paths in links.suggested(project, task, changed).items():
            command = f"git loop skills link {task.name} {skill}"
            yield f"suggested skill: {skill}, for {listing(paths, 3)}; to require it: {command}"
        if task.state not in FINISHED:
            yield from links.faults(project, task)


EXTENSION = Research()
