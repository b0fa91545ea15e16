"""The morning report, as `report` and `nightly` print it."""

from collections.abc import Iterator

from gitloop.cli import board
from gitloop.cli.base import Reply
from gitloop.cli.output import Line
from gitloop.reports import morning


def reply(report: morning.Report, markdown: bool) -> Reply:
    return Reply(report, [morning.morning_markdown(report)] if markdown else _lines(report))


def _lines(report: morning.Report) -> Iterator[Line]:
    counts, spent = morning.headline(report)
    yield [(counts, "bold")]
    yield [(spent, "dim")]
    if entries := morning.entries(report):
        yield ""
        yield from board.board(entries)
