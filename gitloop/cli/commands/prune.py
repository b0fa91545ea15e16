import click

from gitloop.base.text import in_bytes
from gitloop.cli.base import Reply, define, opened
from gitloop.upkeep.prune import Prunable, prune


@define("prune")
@click.option("--force", is_flag=True, help="Do it. Without this, it only lists.")
@click.option("--dry-run", is_flag=True, help="Only list, even with --force.")
def command(force: bool, dry_run: bool) -> Reply:
    """Free disk space: finished tasks' worktrees, transcripts and agent state; idle clean rooms and caches.

    It also forgets remembered passes, and packs refs. Records, evidence, checkpoints and rescued files always stay.
    """
    force = force and not dry_run
    items = prune(opened(), force=force)
    freed = sum(item.bytes for item in items if not item.kept)
    if all(item.kept for item in items):
        last = "There is nothing to prune."
    elif force:
        last = f"Freed {in_bytes(freed)}."
    else:
        last = f"Nothing was changed. To free {in_bytes(freed)}: git loop prune --force"
    data = {"dry_run": not force, "bytes": freed, "items": [item._asdict() for item in items]}
    return Reply(data, [*map(_line, items), last])


def _line(item: Prunable) -> str:
    remark = f" ({item.remark})" if item.remark else ""
    return f"{'stays' if item.kept else in_bytes(item.bytes):>10}  {item.kind}: {item.name}{remark}"
