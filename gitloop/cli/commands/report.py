from datetime import UTC, datetime

import click

from gitloop.base import clock
from gitloop.cli import morning
from gitloop.cli.base import Reply, define, opened
from gitloop.reports import task_report
from gitloop.reports.morning import morning as morning_report


@define("report")
@click.argument("name", required=False)
@click.option("--since", default="24h", metavar="WHEN", help="Such as 3d, 18:00 or 2030-01-31; 24h by default.")
@click.option("--markdown", is_flag=True, help="Print the morning report as Markdown.")
def command(name: str | None, since: str, markdown: bool) -> Reply:
    """The morning report: what needs you and why, what landed, and what it cost.

    With a name, that task's report as Markdown, with its artifacts, commands, tests, evidence and provenance.
    """
    if name:
        report = task_report.of_task(opened(), name)
        return Reply(report, [task_report.markdown(report)])
    start = clock.typed(since, datetime.now(UTC), ahead=False, hint="git loop report --since 3d")
    return morning.reply(morning_report(opened(), start), markdown)
