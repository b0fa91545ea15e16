"""A task's graph of stages: generated or read from a file, set, and shown."""

import json
from typing import Any, NamedTuple

from gitloop.base.errors import Refused
from gitloop.core.records.stages import StagesSet
from gitloop.core.stages import Stages
from gitloop.core.task import Task
from gitloop.ledger import validation
from gitloop.ledger.evidence import Bundle
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.steps import command_policy, examples, stage_file, step_checks
from gitloop.steps.step_checks import require_steps
from gitloop.tasks.guards import require_unfinished


class Graph(NamedTuple):
    event: StagesSet
    text: str


def read(project: Project, text: str, name: str) -> Graph:
    event = stage_file.read(text, name, validation.patterns)
    lines = _commands(event)
    for line in lines:
        validation.require_no_secret(project, line, f"command in {name}")
    needs_approval = bool(command_policy.objections(project.policy, lines))
    return Graph(event.model_copy(update={"needs_approval": needs_approval}), text)


def _commands(event: StagesSet) -> list[str]:
    return Stages(stages={stage.id: stage for stage in event.stages}).commands


def standard(task: Task) -> str:
    """Return the text of the standard graph, with its writer held to the task's scope."""
    scope = json.dumps(list(task.started.scope) or ["*"], ensure_ascii=False)
    return examples.text("standard").replace('allowed_paths: ["*"]', f"allowed_paths: {scope}")


def chosen(project: Project, task: Task, given: Graph | None) -> Graph | None:
    """Return the graph to set, or None if the task is to go on with the one that it has."""
    require_unfinished(task)
    require_steps(task, "stages")
    own = task.steps.graph if isinstance(task.steps, Stages) else None
    if own and (given is None or (given.event.stages, given.event.context) == (own.stages, own.context)):
        return None
    return given or read(project, standard(task), "the standard graph")


def set_graph(project: Project, name: str, given: Graph | None) -> Task:
    ledger = TaskLedger.named(project, name)
    with ledger.hold("stages"):
        task = ledger.load()
        graph = chosen(project, task, given)
        if graph is None:
            return task
        bundle = Bundle(project, "stages")
        bundle.add("graph.txt", graph.text)
        return ledger.append(graph.event, bundle, guard=require_unfinished)


def outline(project: Project, event: StagesSet, unlocked: tuple[str, ...] = ()) -> dict[str, Any]:
    return {
        **event.model_dump(include={"context", "unknown"}),
        "stages": [stage.model_dump() | {"state": "waiting", "output": None} for stage in event.stages],
        "flagged": step_checks.flagged(project, _commands(event), unlocked),
    }


def view(project: Project, task: Task) -> dict[str, Any]:
    require_steps(task, "stages")
    stages = task.steps
    if not isinstance(stages, Stages) or stages.graph is None:
        raise Refused(f"{task.name} has no stages", f"git loop stages run {task.name}")
    shown: dict[str, Any] = outline(project, stages.graph, stages.unlocked) | stages.summary()
    for stage in shown["stages"]:
        if ended := stages.done.get(stage["id"]) or stages.failed.get(stage["id"]):
            stage |= {"state": ended.outcome, "output": f"refs/loop/evidence/{task.name}:{ended.output}"}
    return shown
