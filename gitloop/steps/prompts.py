"""What the agent that does a step is told."""

from collections.abc import Iterator
from string import Template

from gitloop.base.places import shipped
from gitloop.base.text import counted
from gitloop.core.records.steps import PlanProposed, Step, StepEnded
from gitloop.core.steps import Steps
from gitloop.core.task import Task
from gitloop.ledger.tasks import TaskLedger
from gitloop.steps.proposals import context, steps_of
from gitloop.tasks import prompt

# How much of one step's output another is handed, in characters. The evidence has all of it.
HANDED_ON = 12_000


def for_reader(ledger: TaskLedger, task: Task, step: Step) -> str:
    told = [*prompt.task_sections(ledger, task), *sections(ledger, task, step)]
    told.append(("Feedback to take into account", "\n\n".join(task.feedback.values())))
    if step.verdict:
        told.append(("Your verdict", shipped("templates/verdict.md").read_text()))
    template = Template(shipped("templates/stage.md").read_text())
    return template.substitute(name=task.name, goal=task.started.goal, sections=prompt.joined(told))


def sections(ledger: TaskLedger, task: Task, step: Step) -> Iterator[tuple[str, str]]:
    """Yield the whole work, what other steps handed on or objected to, and the step's own part."""
    steps = steps_of(task)
    assert steps.proposed
    whole = list(context(steps.proposed.context))
    if isinstance(steps.proposed, PlanProposed):
        marks = ["done"] * len(steps.done) + ["now"] + ["later"] * len(steps.graph)
        lines = (
            f"- [{mark}] {each.id}: {each.action}" for mark, each in zip(marks, steps.proposed.steps, strict=False)
        )
        yield "The approved plan", "\n\n".join([*whole, "\n".join(lines)])
        title = f"This round: {steps.label(step)}"
    else:
        yield "The work as a whole", "\n\n".join(whole)
        yield "Earlier feedback, which still holds", prompt.ends("\n\n".join(task.said), HANDED_ON)
        title = f"Your stage: {step.id} ({step.role})" if step.role else f"Your stage: {step.id}"
    yield from _handed_on(ledger, steps, step)
    yield title, "\n\n".join(_own_part(step))


def _handed_on(ledger: TaskLedger, steps: Steps, step: Step) -> Iterator[tuple[str, str]]:
    def output(ended: StepEnded) -> str:
        return prompt.ends(ledger.evidence.text(ended.evidence, ended.output), HANDED_ON) if ended.output else ""

    for earlier in steps.before(step):
        if earlier.id in steps.done:
            yield f"What the {steps.label(earlier)} handed on", output(steps.done[earlier.id])
            yield f"What a person said in approving the {steps.label(earlier)}", steps.reasons.get(earlier.id, "")
    for name, ended in steps.failed.items():
        if ended.objects and (step.mode == "writes" or not steps.goes_back_to(steps.graph[name])):
            yield f"What the stage {name} objected to", output(ended)


def _own_part(step: Step) -> Iterator[str]:
    yield step.prompt or "Do this stage's part of the goal."
    if step.mode != "writes":
        return
    yield from (f"Change only paths that match: {', '.join(scope)}" for scope in step.allowed)
    if step.forbidden:
        yield f"Change nothing that matches: {', '.join(step.forbidden)}"
    if step.verification:
        yield f"It is verified by: {'; '.join(verification.text for verification in step.verification)}"
    if step.max_files:
        yield (
            f"Change at most {counted(step.max_files, 'file')}, counting what earlier rounds of this step changed. "
            "A larger step is refused. If it cannot be done in that many, report `blocked` and say why."
        )
    if step.approval:
        yield shipped("templates/step.md").read_text()
