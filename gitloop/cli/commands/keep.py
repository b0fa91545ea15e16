import click

from gitloop.cli.base import Reply, define, opened
from gitloop.unattended.background import keep


@define("keep")
@click.argument("names", nargs=-1)
@click.option("--pass", "passed", multiple=True)
def command(names: tuple[str, ...], passed: tuple[str, ...]) -> Reply:
    """What `run --detach` leaves running."""
    return Reply({}, status=keep(opened(), names, passed))
