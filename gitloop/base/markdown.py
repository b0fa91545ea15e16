"""Markdown that reads well as it is, in which nobody's words can become markup."""

import re
from collections.abc import Iterable, Sequence

from gitloop.base.text import printable

_MARKUP = re.compile(r"[\\`*\[\]<>|&~]|\$(?![0-9])|(?<![^\W_])_|_(?![^\W_])")
# The place for a backslash, in a line that would begin a heading or a list.
_OPENS_BLOCK = re.compile(r"^(?=[#+=-])|^[0-9]+(?=[.)](?: |$))")


def inline(text: object) -> str:
    """Return `text` on one line, escaped so that none of it is markup."""
    line = " ".join(printable(str(text)).split())
    escaped = _MARKUP.sub(r"\\\g<0>", line)
    return _OPENS_BLOCK.sub(r"\g<0>\\", escaped)


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str) -> str:
    line = " ".join(printable(text).splitlines())
    ticks = _ticks(line, 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


def fenced(text: str, language: str = "text") -> str:
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{printable(text).rstrip()}\n{ticks}"


class Code(str):
    """A cell to be set as code."""


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a table, or "" if there are no rows. A heading that ends in a colon aligns its column to the right."""
    body = [[_cell(value) for value in row] for row in rows]
    if not body:
        return ""
    titles = [heading.rstrip(":") for heading in head]
    to_right = [heading.endswith(":") for heading in head]
    # One long cell must not widen every row.
    widths = [
        max(len(cell) for cell in (*column, "---") if len(cell) <= 40) for column in zip(titles, *body, strict=True)
    ]
    rule = [":".rjust(width, "-") if right else "-" * width for width, right in zip(widths, to_right, strict=True)]

    def line(cells: Sequence[str]) -> str:
        columns = zip(cells, widths, to_right, strict=True)
        padded = (cell.rjust(width) if right else cell.ljust(width) for cell, width, right in columns)
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, [titles, rule, *body]))


def _cell(value: object) -> str:
    if value is None or value == "":
        return ""
    return code(value).replace("|", "\\|") if isinstance(value, Code) else inline(value)


def section(title: str, *blocks: str, level: int = 2) -> str:
    """Return the blocks under a heading, or "" if they are all empty."""
    return document(f"{'#' * level} {title}", *blocks) if any(blocks) else ""


def document(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))
