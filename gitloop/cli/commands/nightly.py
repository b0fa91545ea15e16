from datetime import UTC, datetime

import click

from gitloop.base import clock
from gitloop.base.errors import Refused, Untrusted
from gitloop.cli import morning, options, render
from gitloop.cli.base import Reply, define, opened
from gitloop.cli.driving import interruptible
from gitloop.reports.morning import entries
from gitloop.reports.morning import morning as morning_report
from gitloop.tasks.preflight import Permission
from gitloop.tasks.run import JOBS
from gitloop.unattended import nightly


@define("nightly")
@click.option("--deadline", metavar="WHEN", help="Stop then, keeping all edits: such as 6h, or 06:30.")
@click.option("--feature", "only", multiple=True, metavar="NAME", help="Run this feature, and no loose task.")
@click.option("--jobs", "-j", type=options.COUNT, default=JOBS, metavar="N", help=f"Tasks at once; {JOBS} by default.")
@click.option("--auditor", metavar="AGENT", help="Have this agent audit each loose task, and send findings back.")
@click.option("--markdown", is_flag=True, help="Print the report as Markdown.")
@options.allow_external
@options.no_sandbox
def command(
    deadline: str | None,
    only: tuple[str, ...],
    jobs: int,
    auditor: str | None,
    markdown: bool,
    allow_external: bool,
    no_sandbox: bool,
) -> Reply:
    """For cron or CI: run every task and feature that can go on, then print the morning report.

    It never prompts, and lands nothing on a protected branch. It exits 0 only if all that it ran was verified.
    """
    project = opened(no_sandbox)
    began = datetime.now(UTC)
    ends = clock.typed(deadline, began, ahead=True, hint="git loop nightly --deadline 6h") if deadline else None
    with interruptible() as stop:
        night = nightly.Night(project, Permission(allow_external, None), jobs, auditor, stop)
        night.work(only, ends)
    report = morning_report(project, began)
    report.update(ran={"tasks": night.tasks, "features": night.features}, out_of_time=night.out_of_time)
    tasks = [task for task in report["tasks"] if task["name"] in night.tasks]
    features = [feature for feature in report["features"] if feature["name"] in night.features]
    status = render.exit_status(tasks)
    if any(feature["state"] not in nightly.ARRIVED for feature in features):
        status = max(status, 1)
    if status and night.out_of_time:
        night.errors.append(Refused("the deadline came before the work was done", "git loop nightly"))
    if any(entry["state"] == "broken" for entry in entries(report)):
        status = Untrusted.status
    return morning.reply(report, markdown)._replace(status=status, errors=night.errors)
