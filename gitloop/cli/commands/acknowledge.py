import click

from gitloop.base.text import counted
from gitloop.cli.base import Reply, define, opened
from gitloop.gate.acknowledge import acknowledge


@define("acknowledge")
@click.argument("span", metavar="RANGE")
@click.argument("reason", default="")
def command(span: str, reason: str) -> Reply:
    """As an owner, let commits stand that were made without git loop: A..B, or one commit."""
    commits = acknowledge(opened(), span, reason)
    return Reply({"acknowledged": commits}, [f"Acknowledged {counted(len(commits), 'commit')}.", "next: git loop sync"])
