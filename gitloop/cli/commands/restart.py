from gitloop.cli import options, render
from gitloop.cli.base import Reply, define, opened
from gitloop.tasks.steer import restart


@define("restart")
@options.name
def command(name: str) -> Reply:
    """Begin a task again from the tip of its branch. The old attempt is kept."""
    project = opened()
    kept = restart(project, name)
    return render.about(project, name, f"The old attempt is kept: {kept}.")
