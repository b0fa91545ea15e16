import click

from gitloop.base.errors import Untrusted
from gitloop.base.text import counted
from gitloop.cli.base import Reply, define, opened
from gitloop.upkeep.fsck import fsck


@define("fsck")
@click.option("--repair", is_flag=True, help="Set bad records aside, restore evidence and rebuild the notes.")
def command(repair: bool) -> Reply:
    """Check every signature, role, chain, hash and note, of tasks, features and the memory."""
    tasks, problems = fsck(opened(), repair=repair)
    left = [problem for problem in problems if not problem.repair]
    lines = [f"{where}: {what}" + (f"\n  repaired: {how}" if how else "") for where, what, how, _ in problems]
    if left and all(problem.newer for problem in left):
        hint = left[0].hint
    elif repair:
        hint = "fetch good records from another clone: git loop sync"
    else:
        hint = "git loop fsck --repair"
    errors = [Untrusted(f"{counted(len(left), 'problem')} in the records", hint)] if left else []
    data = {"ok": not left, "tasks": len(tasks), "problems": [problem._asdict() for problem in problems]}
    if not left:
        lines.append(f"The policy and {counted(len(tasks), 'task')} are whole.")
    return Reply(data, lines, errors=errors)
