"""The one door to the terminal. Results go to stdout, progress to stderr, and nobody's escape sequence to either."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TextIO

from gitloop.base.errors import LoopError
from gitloop.base.text import printable

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}

# A line is text, or pieces of text that each have a style or "".
Line = str | list[tuple[str, str]]


def _capable(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def coloured(stream: TextIO) -> bool:
    return _capable(stream) and not os.environ.get("NO_COLOR")


def _text(lines: Iterable[Line], stream: TextIO) -> Iterator[str]:
    paint = coloured(stream)
    encoding = stream.encoding or "utf-8"
    for line in lines:
        pieces = [(line, "")] if isinstance(line, str) else line
        text = "".join(
            f"\x1b[{_CODES[style]}m{printable(piece)}\x1b[0m" if style and paint else printable(piece)
            for piece, style in pieces
        )
        yield text.encode(encoding, "backslashreplace").decode(encoding) + "\n"


def write(line: Line, stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    stream.writelines(_text([line], stream))
    stream.flush()


def page(lines: Iterable[Line]) -> None:
    """Write the lines, through the user's pager if they are more than the terminal holds."""
    import shutil

    import click

    text = "".join(_text(lines, sys.stdout))
    if text.count("\n") + 2 < shutil.get_terminal_size().lines:
        click.echo(text, nl=False)
    else:
        click.echo_via_pager(text)


@contextmanager
def own_screen() -> Iterator[Callable[[list[Line]], None]]:
    """Yield a function that replaces all that is shown. The terminal gets its old screen back afterwards."""
    out = sys.stdout

    def send(text: str) -> None:
        out.write(text)
        out.flush()

    def draw(lines: list[Line]) -> None:
        rows = "".join(_text(lines, out)).splitlines()
        height = os.get_terminal_size().lines or 24
        if len(rows) > height:
            rows[height - 1 :] = [f"and {len(rows) - height + 1:,} more lines"]
        send("\x1b[H" + "\n".join(f"\x1b[2K{row}" for row in rows) + "\x1b[J")

    if not _capable(out):
        yield lambda lines: send("".join(_text([*lines, ""], out)))
        return
    send("\x1b[?1049h\x1b[?7l")  # The other screen, where a long line is cut and not wrapped.
    try:
        yield draw
    finally:
        send("\x1b[0m\x1b[?7h\x1b[?1049l")


def say(line: Line) -> None:
    try:
        write(line, sys.stderr)
    except OSError:
        pass  # The terminal is gone, and the work must still be brought to a safe stop.


def complain(error: LoopError) -> None:
    say([("error: ", "red"), (error.message, "")])
    say([("hint: ", "yellow"), (error.hint, "")])
