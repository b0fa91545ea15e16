import click

from gitloop.cli import options
from gitloop.cli.base import Reply, define, opened
from gitloop.team.purge import purge


@define("purge")
@options.name
@click.argument("file")
@click.argument("reason", default="It leaked something.")
def command(name: str, file: str, reason: str) -> Reply:
    """As an owner, remove a leaked evidence file, here and on the remotes. Proofs stay good.

    FILE may also be the id of a superseded checkpoint, which goes with all of its evidence.
    """
    paths, remotes = purge(opened(), name, file, reason)
    lines = [
        f"Purged {', '.join(paths)} from {' and '.join(['this clone', *remotes])}. Others drop it when they sync.",
        "No ref leads to it now, but each copy keeps the object until: git gc --prune=now",
        "Change the secret all the same.",
    ]
    return Reply({"purged": paths, "remotes": remotes}, lines)
