from gitloop.cli.base import Reply, define, opened
from gitloop.core.task import UNFINISHED
from gitloop.landing.overlaps import find
from gitloop.ledger import index


@define("overlaps")
def command() -> Reply:
    """Show unlanded tasks that touch the same files, and those that will conflict."""
    project = opened()
    found = find(project, index.in_state(project, *UNFINISHED))
    lines = [str(overlap) for overlap in found]
    return Reply({"overlaps": [overlap._asdict() for overlap in found]}, lines or ["No two tasks overlap."])
