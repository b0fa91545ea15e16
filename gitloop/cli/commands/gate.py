from collections.abc import Iterator

import click

from gitloop.base.text import one_line
from gitloop.cli.base import Reply, define, opened
from gitloop.cli.output import Line
from gitloop.gate.whole_history import HistoryReport, JudgedCommit, prove
from gitloop.ledger.policies import UNMIGRATED


@define("gate")
@click.argument("revision", default="HEAD", metavar="[REV]")
@click.option("--since", metavar="REV", help="Judge only what came after this commit.")
@click.option("--base", metavar="BRANCH", help="The protected branch that it is for; by default, the nearest.")
@click.option("--trust", metavar="ROOT", help="The root of trust that the records must have.")
@click.option("--policy", metavar="COMMIT", help="Refuse any policy older than this one.")
@click.option("--report-only", is_flag=True, help="List commits that are not covered, and still exit 0.")
def command(
    revision: str, since: str | None, base: str | None, trust: str | None, policy: str | None, report_only: bool
) -> Reply:
    """Judge a branch's history, HEAD by default: is each commit accepted work, and is the tip checked?"""
    report = prove(opened(), revision, since, trust, policy, base)
    commits = [line._asdict() for line in report.commits]
    data = {
        "ok": report.refusal is None,
        "tip": report.tip,
        "branch": report.branch,
        "checked": report.checked,
        "commits": commits,
        "migrated": report.migrated,
    }
    return Reply(data, _lines(report), errors=[report.refusal] if report.refusal and not report_only else [])


def _cells(line: JudgedCommit) -> list[str]:
    accepted = f"accepted by {', '.join(line.accepted_by)}" if line.task else line.how or line.subject
    if line.agent_decided:
        accepted += "; an agent decided"
    checks = ", ".join(f"{name} {outcome}" for name, outcome in line.checks.items())
    cells = [line.task, line.author, line.worker, checks]
    return [*(one_line(cell or "-", 60) for cell in cells), accepted]


def _lines(report: HistoryReport) -> Iterator[Line]:
    titles = ["TASK", "AUTHOR", "WORKER", "CHECKS", "REVIEW"]
    rows = [_cells(line) for line in report.commits]
    widths = [max(map(len, column)) for column in zip(titles, *rows, strict=True)]

    def padded(cells: list[str]) -> str:
        return "  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)).rstrip()

    if rows:
        yield [(f"{'COMMIT':20}{padded(titles)}", "dim")]
    for line, cells in zip(report.commits, rows, strict=True):
        yield [
            (f"{line.commit[:7]} ", "dim"),
            ("covered     ", "green") if line.covered else ("NOT COVERED ", "red"),
            (padded(cells), ""),
            (f"; override: {line.override}" if line.override else "", "yellow"),
        ]
    if not report.migrated:
        yield [(f"{UNMIGRATED}; an owner ends that with: git loop migrate", "yellow")]
    yield report.summary
