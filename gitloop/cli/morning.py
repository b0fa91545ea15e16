"""The morning report, as `report` and `nightly` print it."""

from collections.abc import Iterator

from gitloop.cli import board
from gitloop.cli.base import Reply
from gitloop.cli.output import Line
from gitloop.workflows import reports


def reply(report: reports.Report, markdown: bool) -> Reply:
    return Reply(report, [reports.morning_markdown(report)] if markdown else _lines(report))


def _lines(report: reports.Report) -> Iterator[Line]:
    counts, spent = reports.headline(report)
    yield [(counts, "bold")]
    yield [(spent, "dim")]
    if entries := reports.entries(report):
        yield ""
        yield from board.board(entries)
