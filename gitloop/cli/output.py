"""The one door to the terminal. Results go to stdout, progress to stderr, and nobody's escape sequence to either."""

import os
import sys
from typing import TextIO

from gitloop.model.errors import LoopError
from gitloop.model.text import printable

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}

# A line is text, or pieces of text that each have a style or "".
Line = str | list[tuple[str, str]]


def coloured(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def write(line: Line, stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    pieces = [(line, "")] if isinstance(line, str) else line
    paint = coloured(stream)
    text = "".join(
        f"\x1b[{_CODES[style]}m{printable(each)}\x1b[0m" if style and paint else printable(each)
        for each, style in pieces
    )
    encoding = stream.encoding or "utf-8"
    stream.write(text.encode(encoding, "backslashreplace").decode(encoding) + "\n")
    stream.flush()


def say(line: Line) -> None:
    try:
        write(line, sys.stderr)
    except OSError:
        pass  # The terminal is gone, and the work must still be brought to a safe stop.


def complain(error: LoopError) -> None:
    say([("error: ", "red"), (error.message, "")])
    say([("hint: ", "yellow"), (error.hint, "")])
