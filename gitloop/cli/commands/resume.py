import click

from gitloop.base.errors import Untrusted
from gitloop.cli import render
from gitloop.cli.base import Reply, define, opened
from gitloop.tasks.recovery import recovery
from gitloop.tasks.status import views


@define("resume")
@click.argument("name", required=False)
def command(name: str | None) -> Reply:
    """Work out from the records where things stand, and give the next safe command. It changes nothing.

    With no name, it takes the unfinished task that changed last.
    """
    project = opened()
    unfinished = [] if name else views(project, finished=False)
    if not name:
        name = max(unfinished, key=lambda task: task.get("updated", "9"))["name"] if unfinished else None
    found = recovery(project, name)
    rows = {
        "Task": name and f"{name} is {found['state']}",
        "Why": found["reason"],
        "Missing": ", ".join(found["missing_evidence"]),
        "Others": ", ".join(task["name"] for task in unfinished if task["name"] != name),
        "Recovery": f"{found['recovery_decision']}: {found['next_safe_action']}",
        "Next": found["next_safe_command"],
    }
    damaged = found["state"] == "broken" or found["missing_evidence"]
    return Reply(found, render.fields(rows), Untrusted.status if damaged else 0)
