"""Markdown that reads well as it is, in which nobody's words can become markup."""

import re
from collections.abc import Iterable, Sequence

from gitloop.base.text import printable

_MARKUP = re.compile(r"[\\`*\[\]<>|&~]|\$(?![0-9])|(?<![^\W_])_|_(?![^\W_])")
# The place for a backslash, in a line that would begin a heading or a list.
_OPENS_BLOCK = re.compile(r"^(?=[#+=-])|^[0-9]+(?=[.)](?: |$))")


def inline(text: object) -> str:
    return _OPENS_BLOCK.sub(r"\g<0>\\", _MARKUP.sub(r"\\\g<0>", " ".join(printable(str(text)).split())))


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
    """Empty if there are no rows. A heading that ends in a colon sets its column to the right."""
    body = [[_cell(each) for each in row] for row in rows]
    if not body:
        return ""
    right, titles = [each.endswith(":") for each in head], [each.rstrip(":") for each in head]
    # One long cell must not widen every row.
    widths = [
        max(len(each) for each in (*column, "---") if len(each) <= 40) for column in zip(titles, *body, strict=True)
    ]
    rule = ["-" * (width - flush) + ":" * flush for width, flush in zip(widths, right, strict=True)]

    def line(cells: Sequence[str]) -> str:
        padded = (c.rjust(w) if flush else c.ljust(w) for c, w, flush in zip(cells, widths, right, strict=True))
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, [titles, rule, *body]))


def _cell(value: object) -> str:
    if value is None or value == "":
        return ""
    return code(value).replace("|", "\\|") if isinstance(value, Code) else inline(value)


def section(title: str, *blocks: str, level: int = 2) -> str:
    """Empty if its blocks are."""
    return document(f"{'#' * level} {title}", *blocks) if any(blocks) else ""


def document(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))
