import json
from collections.abc import Iterator

import click

from gitloop.base.clock import local
from gitloop.cli import layout, options, render
from gitloop.cli.base import Reply, define, opened
from gitloop.cli.output import Line
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks.status import View, transitions


@define("log")
@options.name
@click.option("--ndjson", is_flag=True, help="Print one JSON object a line.")
def command(name: str, ndjson: bool) -> Reply:
    """Show a task's timeline: each record, who signed it, and the state that it led to."""
    steps = transitions(TaskLedger.named(opened(), name).load())
    return Reply({"name": name, "transitions": steps}, map(json.dumps, steps) if ndjson else _timeline(steps))


def _timeline(steps: list[View]) -> Iterator[Line]:
    """Yield each record's lines, under a heading of the day and the signer whenever either changes."""
    width = max(len(step["to"]) for step in steps) + 2
    last_heading = None
    for step in steps:
        day, _, time = local(step["time"]).partition(" ")
        heading = f"{day}, signed by {step['actor']}"
        if heading != last_heading:
            yield [(heading, "dim")]
        last_heading = heading
        first, *rest = layout.wrapped(step["reason"], layout.columns() - width - 9)
        yield [(f"  {time:<7}", "dim"), (step["to"].ljust(width), render.style(step["to"])), (first, "")]
        yield from (" " * (width + 9) + line for line in rest)
