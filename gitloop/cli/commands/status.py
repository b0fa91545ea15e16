from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import click

from gitloop.base.errors import BadInput
from gitloop.cli import board
from gitloop.cli.base import Reply, define, opened, wants_json
from gitloop.cli.output import Line
from gitloop.features.listing import feature_views
from gitloop.landing import overlap_cache as collisions
from gitloop.ledger.project import Project
from gitloop.tasks.status import GROUPS, TO_DECIDE, View, together, views

_STATES = list(dict.fromkeys([*GROUPS, *(state for states in GROUPS.values() for state in states)]))


@define("status")
@click.argument("names", nargs=-1, metavar="[GLOB...]")
@click.option("--all", "-a", "everything", is_flag=True, help="Show finished tasks too. --json always does.")
@click.option(
    "--state",
    "states",
    multiple=True,
    type=click.Choice(_STATES, False),
    metavar="STATE",
    help="Only this state, or group: needs-you, running, waiting, finished.",
)
@click.option("--agent", metavar="NAME", help="Only this agent's tasks.")
@click.option("--watch", "-w", is_flag=True, help="Keep it up to date, until Ctrl-C.")
@click.option("--markdown", is_flag=True, help="Print it as a Markdown table.")
@click.option("--sync", "file", type=click.Path(path_type=Path), help="Keep that table as a block in this file.")
def command(
    names: tuple[str, ...],
    everything: bool,
    states: tuple[str, ...],
    agent: str | None,
    watch: bool,
    markdown: bool,
    file: Path | None,
) -> Reply:
    """List the tasks: first those that need you, each with why, and what to run. A GLOB picks them by name."""
    project = opened()
    filtered = bool(names or states or agent)

    def chosen(task: View) -> bool:
        return (
            (not names or any(fnmatchcase(task["name"], pattern) for pattern in names))
            and (not states or task["state"] in states or task["group"] in states)
            and agent in (None, task["agent"])
        )

    def look() -> Reply:
        every = views(project)
        tasks = list(filter(chosen, every)) if filtered else every
        shown = tasks if everything or names or states else [task for task in tasks if task["group"] != "finished"]
        lines: Iterable[Line] = _lines(project, shown, len(tasks) - len(shown), filtered)
        if file or markdown:
            from gitloop.reports import morning

            updated = file and morning.sync(file, shown)
            if markdown:
                lines = [morning.status_markdown(shown)]
            elif not watch:
                lines = [f"{file} {'was updated' if updated else 'is up to date'}."]
        return Reply({"tasks": tasks}, lines)

    if not watch:
        return look()
    if wants_json():
        raise BadInput("--json prints one object, so it cannot watch", "git loop status --json")
    from gitloop.cli.watching import keep_showing

    keep_showing(lambda: look().lines)
    return Reply({})


def _lines(project: Project, shown: Sequence[View], hidden: int, filtered: bool) -> Iterator[Line]:
    features = [] if filtered else feature_views(project)
    if not shown and not features:
        nothing = "Nothing is under way" if hidden else "No tasks yet"
        yield "No task matches." if filtered and not hidden else f'{nothing}: git loop start NAME "GOAL" --run'
    yield from board.board(together(features, shown))
    overlaps = [] if filtered else collisions.among(project, shown)
    yield from board.footer(overlaps, hidden, sum(task["state"] in TO_DECIDE for task in shown))
