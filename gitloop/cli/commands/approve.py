import click

from gitloop.cli import options, render
from gitloop.cli.base import Reply, define, opened
from gitloop.steps.approve import approve


@define("approve")
@options.name
@click.option(
    "--unlock", multiple=True, metavar="CMD", help="As an owner, let this denied command run. It is recorded."
)
@click.option("--reason", default="", metavar="TEXT", help="Answer a stage's question, or say why you overrule it.")
@options.no_sandbox
def command(name: str, unlock: tuple[str, ...], reason: str, no_sandbox: bool) -> Reply:
    """Sign a task's plan or graph, or the result of a step that waits, so that the next step may run.

    After the last step, the task is verified as a whole.
    """
    project = opened(no_sandbox)
    approve(project, name, unlock, reason)
    return render.about(project, name)
