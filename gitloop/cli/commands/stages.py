from typing import Any

import click

from gitloop.cli import options, planning, render
from gitloop.cli.base import Family, Reply, opened, read_text
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.steps import plan_step, stages


@click.group("stages", cls=Family)
def command() -> None:
    """Take one task through a graph of stages: contract, scout, plan, implement, verify and closeout, or your own."""


@command.command()
@options.name
def generate(name: str) -> Reply:
    """Print the standard graph for a task, to save and edit."""
    text = stages.standard(TaskLedger.named(opened(), name).load())
    return Reply({"graph": text}, [text.rstrip()])


@command.command()
@click.argument("file")
def validate(file: str) -> Reply:
    """Check a graph, and show what it would run."""
    project = opened()
    graph = stages.outline(project, stages.read(project, read_text(file), file).event)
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

    A stage that has finished is not run again. git loop run resumes the task too.
    """
    from gitloop.cli.driving import drive

    project = opened(no_sandbox)
    given = stages.read(project, read_text(file), file) if file else None
    if dry_run:
        task = TaskLedger.named(project, name).load()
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


def _with_stages(project: Project, name: str, reply: Reply) -> Reply:
    task = TaskLedger.named(project, name).load()
    graph = stages.view(project, task)
    plan_step.note_shown(project, task)
    return reply._replace(data={**reply.data, "plan": graph}, lines=[*planning.stage_lines(graph), *reply.lines])
