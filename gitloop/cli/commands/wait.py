import click

from gitloop.cli import options, render
from gitloop.cli.base import Reply, define, opened
from gitloop.model.errors import Refused
from gitloop.workflows.status import views
from gitloop.workflows.steer import wait


@define("wait", "Watch")
@click.argument("names", nargs=-1, metavar="[NAME...]")
@click.option("--all", is_flag=True, expose_value=False, help="Every running task. This is the default.")
@click.option("--timeout", type=options.AMOUNT, metavar="SECONDS", help="Give up after this long.")
def command(names: tuple[str, ...], timeout: float | None) -> Reply:
    """Wait for running tasks. Exits 0 if all end verified or beyond."""
    project = opened()
    chosen = names or [
        task["name"] for task in views(project, finished=False) if task["state"] in ("running", "stalled")
    ]
    if not chosen:
        return Reply({"tasks": []}, ["No task is running."])
    errors = [] if wait(project, chosen, timeout) else [Refused("still running", "git loop wait")]
    return render.about_all(project, chosen, errors)
