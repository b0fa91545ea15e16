from pathlib import Path
from typing import Any

import click

from gitloop.cli import options, planning, render
from gitloop.cli.base import Family, Reply, opened, read_text
from gitloop.core.task import Task
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.steps import offers, stages, workflows


@click.group("stages", cls=Family)
def command() -> None:
    """Take one task through a graph of stages: contract, scout, plan, implement, verify and closeout, or your own."""


@command.command()
@options.name
@click.argument("workflow", default="standard")
def generate(name: str, workflow: str) -> Reply:
    """Print the standard graph for a task, or another WORKFLOW, to save and edit."""
    project = opened()
    text, _ = _source(project, TaskLedger.named(project, name).load(), workflow)
    return Reply({"graph": text}, [text.rstrip()])


@command.command()
@click.argument("file")
def validate(file: str) -> Reply:
    """Check a graph, and show what it would run."""
    project = opened()
    graph = stages.outline(project, _read(project, None, file).event)
    return planning.dry(graph, planning.stage_lines(graph))


@command.command()
@options.name
@click.argument("file", required=False)
@click.option("--dry-run", is_flag=True, help="Show what would run, and write nothing.")
@click.option("--detach", is_flag=True, help="Go on in the background, even after the terminal closes.")
@options.together(options.worker, options.allow_external, options.no_sandbox)
def run(
    name: str, file: str | None, dry_run: bool, detach: bool, allow_external: bool, no_sandbox: bool, **worker: Any
) -> Reply:
    """Run a task through the graph in FILE, or the standard one, or go on with the one that it has.

    FILE may be a workflow's name: one of git loop examples list, a file in .agents/workflows, or auto, which goes by
    the task's scope. A stage that has finished is not run again. git loop run resumes the task too.
    """
    from gitloop.cli.driving import drive

    project = opened(no_sandbox)
    task = TaskLedger.named(project, name).load()
    given = _read(project, task, file) if file else None
    if dry_run:
        new = stages.chosen(project, task, given)
        graph = stages.outline(project, new.event) if new else stages.view(project, task)
        return planning.dry(graph, planning.stage_lines(graph))
    stages.set_graph(project, name, given)
    reply = drive(project, [name], allow_external=allow_external, detach=detach, changes=options.given(**worker))
    return _with_stages(project, name, reply)


@command.command()
@options.name
def show(name: str) -> Reply:
    """Show each stage of a task, and where its output is."""
    project = opened()
    return _with_stages(project, name, render.about(project, name))


def _source(project: Project, task: Task | None, name: str) -> tuple[str, Path | None]:
    """Return the text of the graph in a file or of that name, and its folder."""
    file = workflows.file_for(project, name)
    return (read_text(file), Path(file).parent) if file else (workflows.built_in(project, task, name), None)


def _read(project: Project, task: Task | None, name: str) -> stages.Graph:
    text, folder = _source(project, task, name)
    return stages.read(project, text, name, folder)


def _with_stages(project: Project, name: str, reply: Reply) -> Reply:
    task = TaskLedger.named(project, name).load()
    graph = stages.view(project, task)
    offers.note_shown(project, task)
    return reply._replace(data={**reply.data, "plan": graph}, lines=[*planning.stage_lines(graph), *reply.lines])
