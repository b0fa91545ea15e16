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
    stages = _stages(task)
    assert stages.graph
    yield "The work as a whole", "\n\n".join(step_checks.context(stages.graph.context))
    for earlier in stages.before(stage.id):
        if ended := stages.done.get(earlier.id):
            output = prompt.ends(ledger.evidence.text(ended.evidence, ended.output), HANDED_ON)
            yield f"What the stage {earlier.id} handed on", output
    bounds = [f"Change only paths that match: {', '.join(scope)}" for scope in stage.allowed]
    bounds += [f"Change nothing that matches: {', '.join(stage.forbidden)}"] if stage.forbidden else []
    role = f" ({stage.role})" if stage.role else ""
    told = [stage.prompt or "Do this stage's part of the goal.", *(bounds if stage.mode == "writes" else ())]
    yield f"Your stage: {stage.id}{role}", "\n\n".join(told)


def advance(ledger: TaskLedger, task: Task, settings: JobSettings) -> Task | Halted | None:
    """Run every stage that can run before the next writer. None: there was no such stage."""
    stages = _stages(task)
    if not (readers := stages.readers):
        if stages.writer:
            return None
        reason = (
            f"its stages are finished and none may write, so there is nothing to land: git loop stages show {task.name}"
        )
        return Halted(state="blocked", reason=reason)
    if spent := over_budget(task):
        return Halted(state="budget-exceeded", reason=spent[0])

    def work(name: str) -> bool:
        return name in _stages(_run(ledger, ledger.load(), stages.stages[name], settings)).done

    with settings.watch():
        scheduler.run({stage.id: stage.needs for stage in readers}, work, JOBS)
    task = ledger.load()
    # A failure that sent no writer back would only repeat itself.
    for stage in _stages(task).readers:
        if (ended := _stages(task).failed.get(stage.id)) and _stages(task).ready(stage):
            return Halted(state="failed", reason=f"stage {stage.id}: {ended.outcome}")
    return task


def _run(ledger: TaskLedger, task: Task, stage: Stage, settings: JobSettings) -> Task:
    if settings.stopping():
        raise Stopped
    ledger.project.say(f"{task.name}: stage {stage.id}")
    bundle = Bundle(ledger.project, f"stage-{stage.id}")
    settings = settings._replace(check_timeout=stage.timeout or settings.check_timeout)
    output, facts = (_check if stage.mode == "checks" else _read)(ledger, task, stage, settings, bundle)
    return _end(ledger, task, stage, bundle, output, base=task.base, commit=task.commit, **facts)


def _check(
    ledger: TaskLedger, task: Task, stage: Stage, settings: JobSettings, bundle: Bundle
) -> tuple[str, dict[str, Any]]:
    lines = [stage.line] if stage.commands else []
    trial, problems, not_run = step_checks.try_out(settings, task, task.commit, stage.named_checks, lines, bundle)
    logs = [bundle.files[each.log].decode(errors="replace") for each in trial.results] if trial else []
    output = "\n".join([*logs, *problems, *(f"Not run: {each}" for each in not_run)])
    return output, {"trial": trial, "problems": problems, "not_run": not_run}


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
    """The writer says that it is done. `problems` are those of the task's whole change."""
    project, stages, (base, commit) = ledger.project, _stages(task), checkpoint[:2]
    stage, report = stages.writer, task.last_round.report if task.last_round else None
    assert stage
    before, files = step_checks.since(project, stages.mark, base, commit)
    if strays := [path for path in files if not stage.may_write(path) and printable(path) not in task.conflicts]:
        problems = [*problems, f"it may not write {listing(strays, 20)}"]
    output = "\n\n".join(
        filter(None, (report.summary if report else "", diff(project, before, commit) or "No change."))
    )
    bundle = Bundle(project, f"stage-{stage.id}")
    return _end(ledger, task, stage, bundle, output, base=base, commit=commit, problems=[*map(printable, problems)])


def _end(ledger: TaskLedger, task: Task, stage: Stage, bundle: Bundle, output: str, **facts: Any) -> Task:
    path = bundle.add("output.md", output or "It gave no output.")
    ended = StageEnded.model_validate({"proposal": _stages(task).proposal, "stage": stage.id, "output": path, **facts})
    return ledger.append(ended, bundle)
