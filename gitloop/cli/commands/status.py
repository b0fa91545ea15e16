from gitloop.cli import render
from gitloop.cli.base import Reply, define, opened
from gitloop.workflows.status import views


@define("status", "Watch")
def command() -> Reply:
    """List the tasks, each with its state and the next command."""
    tasks = views(opened())
    return Reply({"tasks": tasks}, render.table(tasks) if tasks else ['No tasks yet: git loop start NAME "GOAL" --run'])
