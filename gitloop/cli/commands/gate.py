from collections.abc import Iterator

import click

from gitloop.cli.base import Reply, define, opened
from gitloop.cli.output import Line
from gitloop.gate.whole_history import HistoryReport, prove
from gitloop.ledger.policies import UNMIGRATED


@define("gate")
@click.argument("revision", default="HEAD", metavar="[REV]")
@click.option("--since", metavar="REV", help="Judge only what came after this commit.")
@click.option("--trust", metavar="ROOT", help="The root of trust that the records must have.")
@click.option("--policy", metavar="COMMIT", help="Refuse any policy older than this one.")
@click.option("--report-only", is_flag=True, help="List commits that are not covered, and still exit 0.")
def command(revision: str, since: str | None, trust: str | None, policy: str | None, report_only: bool) -> Reply:
    """Judge a branch's history, HEAD by default: is each commit accepted work, and is the tip checked?"""
    report = prove(opened(), revision, since, trust, policy)
    commits = [line._asdict() for line in report.commits]
    data = {
        "ok": report.refusal is None,
        "tip": report.tip,
        "checked": report.checked,
        "commits": commits,
        "migrated": report.migrated,
    }
    return Reply(data, _lines(report), errors=[report.refusal] if report.refusal and not report_only else [])


def _lines(report: HistoryReport) -> Iterator[Line]:
    for line in report.commits:
        by = f"{line.task}, accepted by {', '.join(line.accepted_by)}" if line.task else line.how or line.subject
        if line.agent_decided:
            by += "; an agent decided"
        override = f"; override: {line.override}" if line.override else ""
        yield [
            (f"{line.commit[:7]} ", "dim"),
            ("covered     ", "green") if line.covered else ("NOT COVERED ", "red"),
            (by + override, ""),
        ]
    if not report.migrated:
        yield [(f"{UNMIGRATED}; an owner ends that with: git loop migrate", "yellow")]
    yield report.summary
