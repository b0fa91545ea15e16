import json

import click

from gitloop.cli import options
from gitloop.cli.base import Reply, define, opened
from gitloop.cli.output import Line
from gitloop.repo.tasks import TaskLedger
from gitloop.workflows.status import transitions


@define("log", "Watch")
@options.name
@click.option("--ndjson", is_flag=True, help="Print one JSON object a line.")
def command(name: str, ndjson: bool) -> Reply:
    """Show a task's timeline: each record, who signed it, and the state that it led to."""
    steps = transitions(TaskLedger.named(opened(), name).load())
    lines: list[Line] = [
        json.dumps(step)
        if ndjson
        else [(f"{step['time']} ", "dim"), (f"{step['to']:<13} {step['reason']}", ""), (f"  {step['actor']}", "dim")]
        for step in steps
    ]
    return Reply({"name": name, "transitions": steps}, lines)
