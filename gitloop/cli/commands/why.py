import click

from gitloop.cli import render
from gitloop.cli.base import Reply, define, opened
from gitloop.workflows.afterwards import why


@define("why", "Prove")
@click.argument("place", metavar="FILE:LINE")
def command(place: str) -> Reply:
    """Name the task, agent, checks and auditor behind a line."""
    found = why(opened(), place)
    rows = {"Commit": f"{(found['commit'] or 'none')[:7]} {found['summary']}", "Task": found["task"] or "none"}
    if found["task"]:
        rows |= {
            "Goal": found["goal"],
            "Worker": " ".join(filter(None, (found["agent"], found["model"]))) or "a person",
            "Checks": found["checks"],
            "Verified by": found["verified_by"],
            "Accepted by": ", ".join(found["accepted_by"]),
            "Override": found["override"],
        }
    return Reply(found, render.fields(rows))
