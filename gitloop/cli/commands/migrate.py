import click

from gitloop.base.text import counted
from gitloop.cli.base import Reply, define, opened
from gitloop.core.stored import FORMAT
from gitloop.workflows.upkeep.migrate import survey


@define("migrate", "Keep up")
@click.option("--dry-run", is_flag=True, help="Only say what would change.")
def command(dry_run: bool) -> Reply:
    """Check that every record is in a format that this release reads.

    There is only format 1 so far, so it never changes anything. A newer format is refused by name.
    """
    ledgers = survey(opened())
    line = f"The policy and {counted(ledgers, 'ledger')} are in format {FORMAT}, the only one: nothing to migrate."
    return Reply({"format": FORMAT, "ledgers": ledgers, "migrated": 0, "dry_run": dry_run}, [line])
