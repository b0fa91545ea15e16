import click

from gitloop.cli import options, render
from gitloop.cli.base import Reply, define, opened
from gitloop.git.diffs import diff
from gitloop.ledger.tasks import TaskLedger


@define("diff")
@options.name
@click.option("--stat", is_flag=True, help="Only count the changed lines.")
def command(name: str, stat: bool) -> Reply:
    """Show a task's change, from its base to its checkpoint."""
    project = opened()
    task = TaskLedger.named(project, name).load()
    text = diff(project, task.base, task.commit, "--stat" if stat else "--patch")
    return Reply({"name": name, "base": task.base, "commit": task.commit, "diff": text}, render.patch(text))
