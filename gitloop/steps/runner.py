"""Doing steps. Those that write are rounds of the driver, and are judged here; the others run here, side by side."""

from typing import Any

from gitloop.base import scheduler
from gitloop.base.errors import Refused, Stopped
from gitloop.base.text import listing, printable
from gitloop.checks.job_settings import JobSettings
from gitloop.core.limits import over_budget
from gitloop.core.records.report import Usage
from gitloop.core.records.steps import StageEnded, Step, StepChecked
from gitloop.core.records.task import Halted
from gitloop.core.task import Task
from gitloop.git.diffs import diff
from gitloop.ledger.evidence import Bundle
from gitloop.ledger.tasks import TaskLedger
from gitloop.steps import gates, offers, prompts, step_checks, verdicts
from gitloop.steps.proposals import steps_of
from gitloop.tasks import preflight
from gitloop.tasks.extensions import Work

JOBS = 4
# An answer with no clear verdict goes back to the agent once, with the reason.
ASKS = 2

# What a step hands on, and the fields of its result.
Outcome = tuple[str, dict[str, Any]]


def advance(ledger: TaskLedger, task: Task, settings: JobSettings) -> Task | Halted | None:
    """Run every step that can run before the next writer. Return None if that writer's round is next."""
    steps = steps_of(task)
    if not steps.readers:
        if steps.writer:
            step_checks.require_programs(settings, task, steps.writer)
            return None
        if steps.standing:
            return Halted(state="blocked", reason=f"say what should change: git loop feedback {task.name} TEXT")
        reason = (
            f"its stages are finished and none may write, so there is nothing to land: git loop stages show {task.name}"
        )
        return Halted(state="blocked", reason=reason)
    if spent := over_budget(task):
        return Halted(state="budget-exceeded", reason=spent[0])

    def work(name: str) -> bool:
        return name in steps_of(_run(ledger, ledger.load(), steps.graph[name], settings)).done

    with settings.watch():
        scheduler.run({step.id: step.needs for step in steps.readers}, work, JOBS)
    task = ledger.load()
    now = steps_of(task)
    # A failure that sent no writer back would only repeat itself.
    for step in now.readers:
        ended = now.failed.get(step.id)
        if ended and now.ready(step) and not ended.objects:
            return Halted(state="failed", reason=f"{now.label(step)}: {ended.outcome}")
    return task


def _run(ledger: TaskLedger, task: Task, step: Step, settings: JobSettings) -> Task:
    if settings.stopping():
        raise Stopped
    steps = steps_of(task)
    ledger.project.say(f"{task.name}: {steps.label(step)}")
    bundle = Bundle(ledger.project, f"stage-{step.id}")
    facts: dict[str, Any]
    if step.static:
        output, facts = step.static, {"problems": ["it is set to fail"] if step.fails else []}
    elif step.mode == "checks":
        output, facts = _check(ledger, task, step, settings, bundle)
    else:
        output, facts = _read(ledger, task, step, settings, bundle)
    stands = facts.get("verdict") in ("REWORK", "BLOCKED") or (step.approval and not facts.get("problems"))
    if stands and not steps.goes_back_to(step):
        facts["delivered"] = tuple(task.feedback)  # No writer comes before it, so the readers have answered that.
    return _end(ledger, task, step, bundle, output, base=task.base, commit=task.commit, **facts)


def _check(ledger: TaskLedger, task: Task, step: Step, settings: JobSettings, bundle: Bundle) -> Outcome:
    check_run, problems, not_run = step_checks.run(settings, task, task.commit, step, bundle)
    logs = [bundle.files[result.log].decode(errors="replace") for result in check_run.results] if check_run else []
    output = "\n".join([*logs, *problems, *(f"Not run: {skipped}" for skipped in not_run)])
    facts = {"trial": check_run, "problems": problems, "not_run": not_run}
    if not step.gates or problems or (check_run and check_run.failed):
        return output, facts
    verdict, judged = gates.judge(ledger, steps_of(task), step)
    return f"{output}\n{judged}".strip(), facts | verdict.as_result()


def _read(ledger: TaskLedger, task: Task, step: Step, settings: JobSettings, bundle: Bundle) -> Outcome:
    from gitloop.tasks.ask import Unusable, consult, until_usable

    asked = prompts.for_reader(ledger, task, step)
    bundle.add("prompt.md", asked)
    agent = preflight.agent_for(ledger.project, task.worker, stage=step)
    settings = settings._replace(check_timeout=step.timeout or task.limits.round_timeout)
    output, usage = "", Usage()

    def answer_to(text: str) -> str:
        nonlocal output, usage
        turn = consult(settings, agent, task.commit, text, preflight.model_for(agent, task.worker, step))
        output, usage = turn.text, usage + turn.usage
        return output

    facts: dict[str, Any] = {}
    try:
        if step.verdict:
            facts = until_usable(answer_to, asked, verdicts.read, ASKS).as_result()
        else:
            answer_to(asked)
    except Stopped:
        raise
    except Unusable as error:
        facts = verdicts.Verdict("BLOCKED", f"it gave no clear verdict ({error.message})").as_result()
    except Refused as error:
        output, facts = error.message, {"problems": [printable(error.message)]}
    return output, facts | {"usage": usage}


def judge(ledger: TaskLedger, task: Task, settings: JobSettings, work: Work) -> Task:
    """Check the work of the step that writes, and record the result."""
    project = ledger.project
    steps = steps_of(task)
    step = steps.writer
    assert step
    base, commit = work.checkpoint.base, work.checkpoint.commit
    # A step that no person reads need not answer the feedback, since a later one may make the change.
    problems = [*work.problems, *(work.unanswered if step.approval else ())]
    before, files = step_checks.since(project, steps.marks[-1], base, commit)
    # A conflict is no choice of the worker's, and may be in any file.
    chosen = [path for path in files if printable(path) not in task.conflicts]
    if out_of_bounds := [path for path in chosen if not step.may_write(path)]:
        problems.append(f"it may not write {listing(out_of_bounds, 20)}")
    if step.max_files and len(chosen) > step.max_files:
        problems.append(f"it changed {len(chosen)} files ({listing(chosen)}), and a step may change {step.max_files}")

    bundle = Bundle(project, f"step-{steps.number(step)}" if steps.kind == "plan" else f"stage-{step.id}")
    facts: dict[str, Any] = {"base": base, "commit": commit, "delivered": work.delivered}
    if not problems:
        facts["trial"], problems, facts["not_run"] = step_checks.run(settings, task, commit, step, bundle)
    if step.approval or step.verification:
        facts["files"] = tuple(map(printable, files))
    output = diff(project, before, commit) or "no change\n"
    report = task.last_round.report if task.last_round else None
    if report and report.summary and steps.kind == "stages":
        output = f"{report.summary}\n\n{output}"
    return _end(ledger, task, step, bundle, output, problems=tuple(map(printable, problems)), **facts)


def _end(ledger: TaskLedger, task: Task, step: Step, bundle: Bundle, output: str, **facts: Any) -> Task:
    """Record a step's result, and show it if a person can approve it."""
    steps = steps_of(task)
    assert steps.proposal
    ended: StepChecked | StageEnded
    if steps.kind == "plan":
        bundle.add("diff.patch", output)
        ended = StepChecked(proposal=steps.proposal, step=steps.number(step), **facts)
    else:
        path = bundle.add("output.md", output or "It gave no output.")
        ended = StageEnded(proposal=steps.proposal, stage=step.id, output=path, **facts)
    task = ledger.append(ended, bundle)
    if step.id in steps_of(task).standing and ended.can_be_approved:
        offers.show(ledger.project, task, step, output)
    return task
