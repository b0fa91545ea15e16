"""What features add to the task machine: a head is held to its feature's criteria."""

from collections.abc import Collection, Iterable

from gitloop.core.task import Task
from gitloop.ledger.project import Project
from gitloop.tasks.extensions import Extension


class Features(Extension):
    def doubts(self, project: Project, task: Task, passed_before: Collection[str]) -> Iterable[str]:
        if not passed_before:
            return ()
        from gitloop.features import finish

        return finish.unproven(project, task, passed_before)

    def require_acceptable(self, project: Project, task: Task) -> None:
        from gitloop.features import finish

        finish.require_covered(project, task)

    def require_as_judged(self, project: Project, task: Task) -> None:
        from gitloop.features import finish, task_specs

        if task.state != "landed" and (feature := finish.feature_of_head(project, task)):
            task_specs.require_unedited(project, feature)

    def require_adoptable(self, project: Project, task: Task, adopter: str) -> None:
        from gitloop.features import members

        members.require_adoptable(project, task, adopter)

    def replacement(self, project: Project, task: Task) -> str | None:
        from gitloop.features import members

        feature = members.feature_of(project, task)
        if feature and feature.head and feature.head.task != task.name and task.started.target == feature.target:
            return feature.head.task
        return None

    def source_of_checks(self, project: Project, task: Task) -> str | None:
        from gitloop.features import finish

        return "feature" if finish.feature_of_head(project, task) else None


EXTENSION = Features()
