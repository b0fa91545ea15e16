"""Only one of several tries is kept."""

from gitloop.base.errors import LoopError, Refused
from gitloop.core.task import Task
from gitloop.ledger.local_state import LocalState
from gitloop.ledger.project import Project
from gitloop.tasks import steer
from gitloop.tasks.extensions import Extension
from gitloop.tries import group


class Tries(Extension):
    def require_acceptable(self, project: Project, task: Task) -> None:
        for other in group.rivals(project, task):
            if other.state in ("accepted", "landed"):
                hint = f"git loop cancel {other.name if other.state == 'accepted' else task.name}"
                raise Refused(f"{other.name}, another try at the same goal, is already {other.state}", hint)

    def after_acceptance(self, project: Project, task: Task) -> None:
        for other in group.rivals(project, task):
            # A cancelled try that still has a worktree was cut short.
            local = LocalState(project, other.name)
            is_gone = other.state == "cancelled" and (local.lingering or not local.placed)
            if is_gone or other.state in ("accepted", "landed"):
                continue
            try:
                kept = steer.cancel(project, other.name, f"{task.name} was accepted in its place")
                project.say(f"{other.name}: cancelled; {kept}")
            except LoopError as error:
                project.say(f"{other.name}: not cancelled, since {error.message}; git loop cancel {other.name}")


EXTENSION = Tries()
