"""What plans and stages add to the task machine."""

from collections.abc import Iterable

from gitloop.base.errors import Refused
from gitloop.checks.job_settings import JobSettings
from gitloop.core.next_step import next_command
from gitloop.core.records.task import Halted
from gitloop.core.task import Task
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.steps import plan_step, stage_work, step_checks
from gitloop.tasks.extensions import Extension, Section, Work


class Stepwise(Extension):
    def instructions(self, ledger: TaskLedger, task: Task) -> Iterable[Section]:
        stage = task.steps.writer if task.steps else None
        return stage_work.sections(ledger, task, stage) if stage else plan_step.sections(task)

    def require_runnable(self, project: Project, task: Task) -> None:
        step_checks.require_permitted(project, task)

    def work_before_round(self, ledger: TaskLedger, task: Task, settings: JobSettings) -> Task | Halted | None:
        assert task.steps
        if task.steps.kind != "stages" or (task.reported_done and task.steps.writer):
            return None
        return stage_work.advance(ledger, task, settings)

    def require_verifiable(self, task: Task) -> None:
        assert task.steps
        left = task.steps.lacks((task.base, task.commit))
        if left and task.steps.kind == "stages":
            raise Refused(f"{task.name} cannot be verified yet: {left}", next_command(task, "stalled"))

    def judge_part(self, ledger: TaskLedger, task: Task, settings: JobSettings, work: Work) -> Task | None:
        assert task.steps
        step_checks.require_permitted(ledger.project, task)
        if not task.steps.missing((work.checkpoint.base, work.checkpoint.commit)):
            return None
        if task.steps.kind == "stages":
            # A stage need not answer the feedback, since a later one may make the change.
            return stage_work.judge(ledger, task, work.checkpoint, work.problems)
        problems = [*work.problems, *work.unanswered]
        return plan_step.judge(ledger, task, settings, work.checkpoint, problems, work.delivered)

    def source_of_checks(self, project: Project, task: Task) -> str | None:
        return task.steps.kind if task.steps else None


EXTENSION = Stepwise()
