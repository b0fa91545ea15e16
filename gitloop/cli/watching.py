"""A view that keeps itself up to date."""

import shutil
import sys
import time
from collections.abc import Callable, Iterable

from gitloop.cli import output
from gitloop.cli.output import Line


def keep_showing(look: Callable[[], Iterable[Line]]) -> None:
    """Show what `look` returns, again and again, until Ctrl-C.

    A terminal is redrawn; a pipe gets the whole view again whenever it changes.
    """
    last = None
    try:
        with output.own_screen() as draw:
            while True:
                began = time.monotonic()
                lines = list(look())
                size = shutil.get_terminal_size() if sys.stdout.isatty() else None
                if (lines, size) != last:
                    draw(lines)
                last = lines, size
                # However many tasks there are, watching takes a small share of a core.
                time.sleep(max(1, 5 * (time.monotonic() - began)))
    except KeyboardInterrupt:
        return
