from collections.abc import Iterable, Iterator

import click

from gitloop.agents.entries import Entry
from gitloop.base.errors import BadInput
from gitloop.cli import options
from gitloop.cli.base import Reply, define, opened, wants_json
from gitloop.cli.output import Line
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks import transcripts

_STYLES = {"tool": "cyan", "output": "dim", "thought": "dim", "error": "red", "report": "bold"}


@define("logs")
@options.name
@click.option("--follow", "-f", is_flag=True, help="Keep printing while the task runs.")
@click.option("--raw", is_flag=True, help="Print the client's own events, with each tool's whole output.")
def command(name: str, follow: bool, raw: bool) -> Reply:
    """Print what a task's worker said and did in its last round, with secrets taken out."""
    ledger = TaskLedger.named(opened(), name)
    if follow and raw:
        raise BadInput("--raw prints the log as it is now, and cannot follow it", f"git loop logs {name} --follow")
    if follow and not wants_json():
        return Reply({}, _styled(transcripts.follow(ledger)))
    text = transcripts.latest(ledger)
    entries = transcripts.entries(ledger)
    lines: list[Line] = list(text.splitlines() if raw else _styled(entries))
    silent = f"No worker has printed anything in this clone. For the checks' logs: git loop audit {name}"
    return Reply({"name": name, "log": text, "entries": [entry._asdict() for entry in entries]}, lines or [silent])


def _styled(entries: Iterable[Entry]) -> Iterator[Line]:
    for entry in entries:
        for line in transcripts.lines(entry):
            yield [(line, _STYLES.get(entry.kind, ""))]
