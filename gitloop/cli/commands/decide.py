import click

from gitloop.cli import options, render
from gitloop.cli.base import Reply, define, opened, read_text
from gitloop.review.auditors import from_file


@define("decide")
@options.name
@click.argument("file")
@options.allow_test_changes
@click.option("--as-task", metavar="NAME", help="Make the findings a new task that takes this one over.")
def command(name: str, file: str, allow_test_changes: bool, as_task: str | None) -> Reply:
    """Record the decision in an audit file: ACCEPTED, REWORK or BLOCKED, with its findings."""
    project = opened()
    task = from_file(project, name, read_text(file), allow_test_changes=allow_test_changes, as_task=as_task)
    return render.about(project, task.name)
