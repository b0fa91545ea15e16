"""A task's graph of stages: generated or read from a file, set, and shown."""

from pathlib import Path
from typing import Any, NamedTuple

from gitloop.base.errors import Refused
from gitloop.core.records.steps import StagesSet
from gitloop.core.task import Task
from gitloop.ledger import validation
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.steps import command_policy, offers, proposals, stage_file, step_checks, verification, workflows


class Graph(NamedTuple):
    event: StagesSet
    text: str


def read(project: Project, text: str, name: str, folder: Path | None = None) -> Graph:
    """Parse a graph. The files that hold its prompts are looked for from `folder`."""
    event = stage_file.read(text, name, stage_file.Setting(validation.patterns, verification.reader(project), folder))
    proposals.require_no_secret(project, event, name)
    needs_approval = bool(command_policy.objections(project.policy, event.commands))
    return Graph(event.model_copy(update={"needs_approval": needs_approval}), text)


def chosen(project: Project, task: Task, given: Graph | None) -> Graph | None:
    """Return the graph to set, or None if the task is to go on with the one that it has."""
    proposals.require_open_to(task, "stages")
    own = task.steps and task.steps.proposed
    if own and (given is None or (given.event.graph, given.event.context) == (own.graph, own.context)):
        return None
    return given or read(project, workflows.built_in(project, task, "standard"), "the standard graph")


def set_graph(project: Project, name: str, given: Graph | None) -> Task:
    ledger = TaskLedger.named(project, name)
    with ledger.hold("stages"):
        task = ledger.load()
        graph = chosen(project, task, given)
        return proposals.record(ledger, graph.event, graph.text) if graph else task


def outline(project: Project, event: StagesSet, task: Task | None = None) -> dict[str, Any]:
    stages = [
        step.model_dump()
        | {"verification": step_checks.described(project, task, step.verification), "state": "waiting", "output": None}
        for step in event.stages
    ]
    flagged = proposals.flagged(project, event, task.steps.unlocked if task and task.steps else ())
    return {**event.model_dump(include={"context", "unknown"}), "stages": stages, "flagged": flagged}


def view(project: Project, task: Task) -> dict[str, Any]:
    proposals.require_kind(task, "stages")
    steps = task.steps
    if not (steps and isinstance(steps.proposed, StagesSet)):
        raise Refused(f"{task.name} has no stages", f"git loop stages run {task.name}")
    shown: dict[str, Any] = outline(project, steps.proposed, task) | steps.summary()
    waiting = {name: standing.ended for name, standing in steps.standing.items() if not standing.ended.faults}
    results = steps.failed | steps.done | waiting
    for stage in shown["stages"]:
        name = stage["id"]
        if ended := results.get(name):
            note = "; awaits approval" if name in waiting else "; approved" if name in steps.reasons else ""
            stage |= {"state": ended.outcome + note, "output": f"refs/loop/evidence/{task.name}:{ended.output}"}
    return shown | {"objections": list(offers.objections(task)) if steps.unanswered else []}
