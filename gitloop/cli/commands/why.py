import click

from gitloop.cli import render
from gitloop.cli.base import Reply, define, opened
from gitloop.reports.why import why


@define("why")
@click.argument("place", metavar="FILE:LINE")
def command(place: str) -> Reply:
    """Name the task, agent, checks and auditor behind a line."""
    found = why(opened(), place)
    if not found["commit"]:
        return Reply(found, [f"No task: {found['summary']}."])
    rows = {"Commit": f"{found['commit'][:7]} {found['summary']}", "Task": found["task"] or "none"}
    if found["task"]:
        nobody = "a person" if found["by_hand"] else "not known in this clone"
        rows |= {
            "Goal": found["goal"],
            "Written in": found["feature_task"],
            "Worker": " ".join(filter(None, (found["agent"], found["model"]))) or nobody,
            "Checks": found["checks"],
            "Verified by": found["verified_by"],
            "Accepted by": ", ".join(found["accepted_by"]) + ("; an agent decided" if found["agent_decided"] else ""),
            "Override": found["override"],
        }
    return Reply(found, render.fields(rows))
