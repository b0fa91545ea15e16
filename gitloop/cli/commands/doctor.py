import click

from gitloop.cli import findings
from gitloop.cli.base import Reply, define, tool
from gitloop.cli.output import say
from gitloop.upkeep.doctor import doctor


@define("doctor")
@click.option("--fix", is_flag=True, help="Mend hooks, worktrees, stale locks, indexes and the modes of keys.")
@click.option("--dry-run", is_flag=True, help="Only report, even with --fix.")
def command(fix: bool, dry_run: bool) -> Reply:
    """Examine the sandbox, agents, keys, hooks, locks and worktrees.

    Exits 1 while a problem is left. To check the records: git loop fsck
    """
    return findings.reply(doctor(tool(), say, fix=fix and not dry_run), {}, "All is well.", "not all is well")
