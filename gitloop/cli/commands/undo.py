from gitloop.cli import options, render
from gitloop.cli.base import Reply, define, opened
from gitloop.landing.undo import undo


@define("undo")
@options.together(options.name, options.override, options.no_sandbox)
def command(name: str, override: str | None, no_sandbox: bool) -> Reply:
    """Land a checked revert of a landed task."""
    project = opened(no_sandbox)
    return render.about(project, undo(project, name, override=override).name)
