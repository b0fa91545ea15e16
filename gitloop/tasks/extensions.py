"""The one seam through which memory, research, steps, features and tries extend the task machine.

The machine asks each extension that applies to a task, and names none of them anywhere else. Whether one applies is
read from the records, so no setting can leave one out. One that cannot be loaded stops the command.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from gitloop.base.errors import Untrusted
from gitloop.core.records.task import Halted
from gitloop.core.task import Task
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger

if TYPE_CHECKING:
    from gitloop.checks.job_settings import JobSettings
    from gitloop.worktrees.checkpoints import Checkpoint

# A title and a text, for a prompt.
Section = tuple[str, str]


class Work(NamedTuple):
    """A checkpoint that is to be judged, with what is known of it before any check has run."""

    checkpoint: "Checkpoint"
    # What is wrong with the task's whole change.
    problems: list[str]
    # What is wrong with it, if this is to be its last change.
    unanswered: list[str]
    # The feedback that a person has dealt with.
    delivered: tuple[str, ...]


class Extension:
    """What an extension can add. Each method does nothing until it is overridden."""

    def rules(self, project: Project) -> Iterable[Section]:
        """Return what an agent is told that works on no task, or only judges one."""
        return ()

    def background(self, ledger: TaskLedger, task: Task) -> Iterable[Section]:
        """Return what every agent on the task is told."""
        return ()

    def instructions(self, ledger: TaskLedger, task: Task) -> Iterable[Section]:
        """Return what the worker is told of its next round."""
        return ()

    def require_runnable(self, project: Project, task: Task) -> None:
        """Raise if nothing may run for the task."""

    def work_before_round(self, ledger: TaskLedger, task: Task, settings: "JobSettings") -> Task | Halted | None:
        """Do what must come before the worker's next round. Return None if there was nothing."""
        return None

    def require_verifiable(self, task: Task) -> None:
        """Raise if a person may not verify the task yet."""

    def judge_part(self, ledger: TaskLedger, task: Task, settings: "JobSettings", work: Work) -> Task | None:
        """Judge a checkpoint that is only a part of the task. Return None if it is the whole."""
        return None

    def problems(self, project: Project, task: Task, commit: str) -> Iterable[str]:
        """Return what is wrong with the evidence that the finished work must have. An owner may waive it."""
        return ()

    def doubts(self, project: Project, task: Task, passed_before: Collection[str]) -> Iterable[str]:
        """Return what a person must judge, given the task's own checks that passed on the base too."""
        return ()

    def is_as_judged(self, project: Project, task: Task) -> bool:
        """Return False if something that the last verdict rested on has changed."""
        return True

    def require_as_judged(self, project: Project, task: Task) -> None:
        """Raise unless `is_as_judged`. It is called before each acceptance and each landing."""

    def require_acceptable(self, project: Project, task: Task) -> None:
        """Raise if the task may not be accepted, even with an override."""

    def require_adoptable(self, project: Project, task: Task, adopter: str) -> None:
        """Raise if the task `adopter` may not take this one's work, since that would go round a gate."""

    def replacement(self, project: Project, task: Task) -> str | None:
        """Return the task that has taken the place of this cancelled one."""
        return None

    def after_acceptance(self, project: Project, task: Task) -> None:
        """Do what follows from the task's acceptance. It is called again when it lands, so it must bear repeating."""

    def source_of_checks(self, project: Project, task: Task) -> str | None:
        """Return a word for what gives the task checks of its own, such as "plan". A new task would lack those."""
        return None

    def objections(self, task: Task) -> Iterable[str]:
        """Return lines on what a reviewer holds against the work. The audit begins with them."""
        return ()

    def audit_flags(self, project: Project, task: Task, changed: Collection[str]) -> Iterable[str]:
        """Return what an auditor should look at."""
        return ()


# Each has a module `extension` that defines EXTENSION. They are asked in this order.
_APPLIES: dict[str, Callable[[Project, Task], bool]] = {
    "memory": lambda project, task: True,
    "research": lambda project, task: True,
    "steps": lambda project, task: task.steps is not None,
    "features": lambda project, task: bool(project.store.names("refs/loop/features/")),
    "tries": lambda project, task: task.started.try_of is not None,
}


def of(project: Project, task: Task) -> Iterator[Extension]:
    """Yield the extensions that apply to a task."""
    for name, applies in _APPLIES.items():
        if applies(project, task):
            yield _load(name)


def after_acceptance(project: Project, task: Task) -> None:
    for extension in of(project, task):
        extension.after_acceptance(project, task)


def replacement(project: Project, task: Task) -> str | None:
    if task.state != "cancelled":
        return None
    return next(filter(None, (extension.replacement(project, task) for extension in of(project, task))), None)


def rules(project: Project) -> Iterable[Section]:
    """Return the project's rules. An agent on a task gets them with its background."""
    return _load("memory").rules(project)


def _load(name: str) -> Extension:
    try:
        extension: Extension = import_module(f"gitloop.{name}.extension").EXTENSION
    except ImportError as error:
        raise Untrusted(f"the {name} of git loop cannot be loaded: {error}", "install git loop again") from error
    return extension
