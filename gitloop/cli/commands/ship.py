import click

from gitloop.base.errors import Refused
from gitloop.cli.base import Reply, define, opened
from gitloop.landing.ship import ship


@define("ship")
@click.argument("branch", required=False)
@click.option("--command", "line", metavar="CMD", help="In place of the policy's ship command.")
def command(branch: str | None, line: str | None) -> Reply:
    """Run the ship command on a landed, checked tip, in a clean checkout, with SHIP_SHA set."""
    commit, status = ship(opened(), branch, line)
    data = {"commit": commit, "status": status}
    if status:
        error = Refused(f"the ship command failed with exit {status}", "fix that, then run the same command again")
        return Reply(data, errors=[error])
    return Reply(data, [f"Shipped {commit[:7]}."])
