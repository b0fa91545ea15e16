from gitloop.cli.base import Reply, define, opened
from gitloop.repo.tasks import every_task
from gitloop.workflows.overlaps import find


@define("overlaps", "Watch")
def command() -> Reply:
    """Show unlanded tasks that touch the same files, and those that will conflict."""
    project = opened()
    found = find(project, list(every_task(project)))
    return Reply({"overlaps": [each._asdict() for each in found]}, [*map(str, found)] or ["No two tasks overlap."])
