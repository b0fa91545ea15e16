"""Fitting text to a terminal's columns. A pipe gets each line whole."""

import shutil
import sys

from gitloop.base.text import one_line, printable

_NO_LIMIT = 10_000


def columns() -> int:
    return max(shutil.get_terminal_size().columns, 40) if sys.stdout.isatty() else _NO_LIMIT


def cut(text: str, room: int) -> str:
    """Return the first line of `text`, cut to at most `room` columns."""
    room = max(room, 4)
    if text.isascii():
        return one_line(text, room)
    from rich.cells import cell_len, set_cell_size

    line = one_line(text, _NO_LIMIT)
    return line if cell_len(line) <= room else set_cell_size(line, room - 3).rstrip() + "..."


def wrapped(text: str, room: int) -> list[str]:
    """Wrap `text` between words. A line that holds a command of ours stays whole, so that it can be copied."""
    lines = []
    for line in printable(text).splitlines():
        widest = len(line) if line.isascii() else 2 * len(line)
        if widest <= room or "git loop " in line:
            lines.append(line)
        else:
            from rich.console import Console
            from rich.text import Text

            lines += [piece.plain.rstrip() for piece in Text(line).wrap(Console(), max(room, 20))]
    return lines
