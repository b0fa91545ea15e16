import click

from gitloop.cli import options, render
from gitloop.cli.base import Reply, confirm, define, opened
from gitloop.cli.driving import interruptible
from gitloop.ledger.remotes import Remote
from gitloop.tasks.preflight import Permission
from gitloop.unattended import claims


@define("claim")
@options.name
@click.option(
    "--take-over", is_flag=True, help="Even from a clone that is running it. That one's result will not count."
)
@click.option("--ticket", default="", help="Names this hand-out, so that a retry of it takes the task over.")
@options.together(options.allow_external, options.no_sandbox)
def command(name: str, take_over: bool, ticket: str, allow_external: bool, no_sandbox: bool) -> Reply:
    """Claim a task on the remote, run it here, and sync the result."""
    project = opened(no_sandbox)
    permission = Permission(allow_external, confirm())
    with interruptible() as stopping:
        claims.work(Remote(project), name, permission, stopping, ticket=ticket, take_over=take_over)
    return render.about(project, name, must_pass=True)
