"""The live view of a run: one line for each task."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.constrain import Constrain
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from gitloop.base.text import one_line, printable
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger


@contextmanager
def board(project: Project, names: Sequence[str]) -> Iterator[None]:
    console = Console(stderr=True)
    spinner = Spinner("dots")
    say = project.say
    doing = dict.fromkeys(names, ("queued", time.monotonic()))

    def hear(line: str) -> None:
        name, _, what = line.partition(": ")
        if name in doing:
            doing[name] = what, time.monotonic()
        with suppress(OSError):  # The terminal is gone, and the work must still be brought to a safe stop.
            console.print(Text(printable(line), style="dim"))

    def draw() -> Constrain:
        table = Table.grid(padding=(0, 2))
        for name, (what, since) in doing.items():
            if TaskLedger(project, name).run.purpose is not None:
                minutes, seconds = divmod(int(time.monotonic() - since), 60)
                table.add_row(spinner, Text(name, style="bold"), f"{minutes}:{seconds:02}", Text(one_line(what, 50)))
        # With room for the terminal to echo ^C, which would otherwise wrap and leave a row behind.
        return Constrain(table, console.width - 4)

    project.say = hear
    try:
        with Live(console=console, get_renderable=draw, transient=True, redirect_stdout=False, redirect_stderr=False):
            yield
    finally:
        project.say = say
