"""What steps add to the task machine."""

from collections.abc import Iterable

from gitloop.base.errors import Refused
from gitloop.checks.job_settings import JobSettings
from gitloop.core.next_step import next_command
from gitloop.core.records.task import Halted
from gitloop.core.task import FINISHED, Task
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.steps import offers, prompts, proposals, runner
from gitloop.steps.proposals import steps_of
from gitloop.tasks.extensions import Extension, Section, Work


class Stepwise(Extension):
    def instructions(self, ledger: TaskLedger, task: Task) -> Iterable[Section]:
        writer = steps_of(task).writer
        return prompts.sections(ledger, task, writer) if writer else ()

    def require_runnable(self, project: Project, task: Task) -> None:
        proposals.require_permitted(project, task)

    def work_before_round(self, ledger: TaskLedger, task: Task, settings: JobSettings) -> Task | Halted | None:
        return None if task.reported_done and steps_of(task).writer else runner.advance(ledger, task, settings)

    def require_verifiable(self, task: Task) -> None:
        steps = steps_of(task)
        left, writer = steps.missing((task.base, task.commit)), steps.writer
        # A person may do a step that they will approve, or mend one that was sent back.
        is_theirs = writer and not steps.readers and (writer.approval or steps.standing or steps.failed)
        if not is_theirs and (left or (steps.gated and not writer)):
            message = f"{task.name} cannot be verified yet: {left or 'none of its stages may write'}"
            raise Refused(message, next_command(task, "stalled"))

    def judge_part(self, ledger: TaskLedger, task: Task, settings: JobSettings, work: Work) -> Task | None:
        proposals.require_permitted(ledger.project, task)
        steps = steps_of(task)
        if not steps.missing((work.checkpoint.base, work.checkpoint.commit)):
            return None
        standing = [each.ended for each in steps.standing.values() if each.step.mode != "writes"]
        is_unchanged = work.checkpoint.commit == task.commit and not (work.problems or work.delivered)
        if is_unchanged and any(ended.can_be_approved for ended in standing):
            return task  # Or a reviewer could be asked until it said yes.
        if not steps.writer:
            raise Refused(f"{task.name} has a change, and none of its stages may write", f"git loop cancel {task.name}")
        return runner.judge(ledger, task, settings, work)

    def require_adoptable(self, project: Project, task: Task, adopter: str) -> None:
        if task.state not in FINISHED:
            name, kind = task.name, steps_of(task).kind
            raise Refused(
                f"these commits hold the work of {name}, which lands only through its {kind}",
                f"go on with it: {next_command(task, task.state)}; or first: git loop cancel {name}",
            )

    def source_of_checks(self, project: Project, task: Task) -> str | None:
        return steps_of(task).kind

    def objections(self, task: Task) -> Iterable[str]:
        return offers.objections(task)


EXTENSION = Stepwise()
