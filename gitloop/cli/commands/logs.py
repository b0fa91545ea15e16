import click

from gitloop.cli import options
from gitloop.cli.base import Reply, define, opened, wants_json
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks import transcripts


@define("logs")
@options.name
@click.option("--follow", "-f", is_flag=True, help="Keep printing while the task runs.")
def command(name: str, follow: bool) -> Reply:
    """Print what a task's worker wrote in its last round, with secrets taken out."""
    ledger = TaskLedger.named(opened(), name)
    if follow and not wants_json():
        return Reply({}, transcripts.follow(ledger))
    text = transcripts.latest(ledger)
    silent = f"No worker has printed anything in this clone. For the checks' logs: git loop audit {name}"
    return Reply({"name": name, "log": text}, [text.rstrip() or silent])
