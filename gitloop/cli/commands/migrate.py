import click

from gitloop.base.text import counted
from gitloop.cli.base import Reply, define, opened
from gitloop.core.stored import FORMAT
from gitloop.upkeep.migrate import migrate, survey


@define("migrate")
@click.option("--dry-run", is_flag=True, help="Only say what would change.")
def command(dry_run: bool) -> Reply:
    """As an owner, pin the records of format 1, so that every later landing must be proven by content.

    It rewrites no record. A newer format is refused by name.
    """
    project = opened()
    ledgers = survey(project)
    due = not project.trust.migrated
    line = f"The policy and {counted(ledgers, 'ledger')} follow the rules of format {FORMAT}: nothing to migrate."
    if due and dry_run:
        line = f"Would pin the format 1 records of {counted(ledgers, 'ledger')}."
    elif due:
        migrate(project)
        line = f"Pinned the format 1 records of {counted(ledgers, 'ledger')}. To share that: git loop sync"
    return Reply({"format": FORMAT, "ledgers": ledgers, "migrated": ledgers if due else 0, "dry_run": dry_run}, [line])
