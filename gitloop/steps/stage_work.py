"""Working through stages. Those that write are rounds of the driver; the others run here, side by side."""

from collections.abc import Iterator
from string import Template
from typing import Any

from gitloop.base import scheduler
from gitloop.base.errors import Refused, Stopped
from gitloop.base.places import shipped
from gitloop.base.text import listing, printable
from gitloop.checks.job_settings import JobSettings
from gitloop.core.limits import over_budget
from gitloop.core.records.stages import Stage, StageEnded
from gitloop.core.records.task import Halted
from gitloop.core.stages import Stages
from gitloop.core.task import Task
from gitloop.git.diffs import diff
from gitloop.ledger.evidence import Bundle
from gitloop.ledger.tasks import TaskLedger
from gitloop.steps import step_checks
from gitloop.tasks import preflight, prompt
from gitloop.worktrees.checkpoints import Checkpoint

JOBS = 4
# How much of one stage's output a later stage is handed, in characters. The evidence has all of it.
HANDED_ON = 12_000


def _stages(task: Task) -> Stages:
    assert isinstance(task.steps, Stages)
    return task.steps


def sections(ledger: TaskLedger, task: Task, stage: Stage) -> Iterator[tuple[str, str]]:
    """Yield the sections of a stage's prompt: the whole work, what earlier stages handed on, and its own part."""
    stages = _stages(task)
    assert stages.graph
    yield "The work as a whole", "\n\n".join(step_checks.context(stages.graph.context))
    for earlier in stages.before(stage.id):
        if ended := stages.done.get(earlier.id):
            output = prompt.ends(ledger.evidence.text(ended.evidence, ended.output), HANDED_ON)
            yield f"What the stage {earlier.id} handed on", output
    told = [stage.prompt or "Do this stage's part of the goal."]
    if stage.mode == "writes":
        told += [f"Change only paths that match: {', '.join(scope)}" for scope in stage.allowed]
        if stage.forbidden:
            told.append(f"Change nothing that matches: {', '.join(stage.forbidden)}")
    role = f" ({stage.role})" if stage.role else ""
    yield f"Your stage: {stage.id}{role}", "\n\n".join(told)


def advance(ledger: TaskLedger, task: Task, settings: JobSettings) -> Task | Halted | None:
    """Run every stage that can run before the next writer. Return None if there was no such stage."""
    stages = _stages(task)
    readers = stages.readers
    if not readers:
        if stages.writer:
            return None
        reason = (
            f"its stages are finished and none may write, so there is nothing to land: git loop stages show {task.name}"
        )
        return Halted(state="blocked", reason=reason)
    if spent := over_budget(task):
        return Halted(state="budget-exceeded", reason=spent[0])

    def work(name: str) -> bool:
        after = _run(ledger, ledger.load(), stages.stages[name], settings)
        return name in _stages(after).done

    with settings.watch():
        scheduler.run({stage.id: stage.needs for stage in readers}, work, JOBS)
    task = ledger.load()
    now = _stages(task)
    # A failure that sent no writer back would only repeat itself.
    for stage in now.readers:
        ended = now.failed.get(stage.id)
        if ended and now.ready(stage):
            return Halted(state="failed", reason=f"stage {stage.id}: {ended.outcome}")
    return task


def _run(ledger: TaskLedger, task: Task, stage: Stage, settings: JobSettings) -> Task:
    if settings.stopping():
        raise Stopped
    ledger.project.say(f"{task.name}: stage {stage.id}")
    bundle = Bundle(ledger.project, f"stage-{stage.id}")
    settings = settings._replace(check_timeout=stage.timeout or settings.check_timeout)
    work = _check if stage.mode == "checks" else _read
    output, facts = work(ledger, task, stage, settings, bundle)
    return _end(ledger, task, stage, bundle, output, base=task.base, commit=task.commit, **facts)


def _check(
    ledger: TaskLedger, task: Task, stage: Stage, settings: JobSettings, bundle: Bundle
) -> tuple[str, dict[str, Any]]:
    lines = [stage.line] if stage.commands else []
    check_run, problems, not_run = step_checks.run(settings, task, task.commit, stage.named_checks, lines, bundle)
    logs = [bundle.files[result.log].decode(errors="replace") for result in check_run.results] if check_run else []
    output = "\n".join([*logs, *problems, *(f"Not run: {skipped}" for skipped in not_run)])
    return output, {"trial": check_run, "problems": problems, "not_run": not_run}


def _read(
    ledger: TaskLedger, task: Task, stage: Stage, settings: JobSettings, bundle: Bundle
) -> tuple[str, dict[str, Any]]:
    from gitloop.tasks.ask import consult

    told = prompt.joined([*prompt.task_sections(ledger, task), *sections(ledger, task, stage)])
    asked = Template(shipped("templates/stage.md").read_text()).substitute(
        name=task.name, goal=task.started.goal, sections=told
    )
    bundle.add("prompt.md", asked)
    agent = preflight.agent_for(ledger.project, task.worker, stage=stage)
    settings = settings._replace(check_timeout=stage.timeout or task.limits.round_timeout)
    try:
        turn = consult(settings, agent, task.commit, asked, preflight.model_for(agent, task.worker, stage))
    except Stopped:
        raise
    except Refused as error:
        return error.message, {"problems": [printable(error.message)]}
    return turn.text, {"usage": turn.usage}


def judge(ledger: TaskLedger, task: Task, checkpoint: Checkpoint, problems: list[str]) -> Task:
    """Record the end of the writing stage, whose worker says that it is done.

    `problems` are those of the task's whole change.
    """
    project = ledger.project
    stages = _stages(task)
    base, commit = checkpoint.base, checkpoint.commit
    stage = stages.writer
    report = task.last_round.report if task.last_round else None
    assert stage
    before, files = step_checks.since(project, stages.mark, base, commit)
    out_of_scope = [path for path in files if not stage.may_write(path) and printable(path) not in task.conflicts]
    if out_of_scope:
        problems = [*problems, f"it may not write {listing(out_of_scope, 20)}"]
    output = diff(project, before, commit) or "No change."
    if report and report.summary:
        output = f"{report.summary}\n\n{output}"
    bundle = Bundle(project, f"stage-{stage.id}")
    return _end(ledger, task, stage, bundle, output, base=base, commit=commit, problems=[*map(printable, problems)])


def _end(ledger: TaskLedger, task: Task, stage: Stage, bundle: Bundle, output: str, **facts: Any) -> Task:
    path = bundle.add("output.md", output or "It gave no output.")
    ended = StageEnded.model_validate({"proposal": _stages(task).proposal, "stage": stage.id, "output": path, **facts})
    return ledger.append(ended, bundle)
