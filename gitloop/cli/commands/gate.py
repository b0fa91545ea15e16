from collections.abc import Iterator

import click

from gitloop.cli.base import Reply, define, opened
from gitloop.cli.output import Line
from gitloop.workflows.gate import Report, audit_history


@define("gate", "Prove")
@click.argument("revision", required=False, metavar="[REV]")
@click.option("--since", metavar="REV", help="Judge only what came after this commit.")
@click.option("--trust", metavar="ROOT", help="The root of trust that the records must have.")
def command(revision: str | None, since: str | None, trust: str | None) -> Reply:
    """Judge a branch's history, HEAD by default: is each commit accepted work, and is the tip checked?"""
    project = opened()
    project.pin(trust)
    report = audit_history(project, revision, since)
    commits = [line._asdict() for line in report.commits]
    data = {"ok": report.refusal is None, "tip": report.tip, "checked": report.checked, "commits": commits}
    return Reply(data, _lines(report), errors=[report.refusal] if report.refusal else [])


def _lines(report: Report) -> Iterator[Line]:
    for line in report.commits:
        by = f"{line.task}, accepted by {', '.join(line.accepted_by)}" if line.task else line.how or line.subject
        override = f"; override: {line.override}" if line.override else ""
        yield [
            (f"{line.commit[:7]} ", "dim"),
            ("covered     ", "green") if line.covered else ("NOT COVERED ", "red"),
            (by + override, ""),
        ]
    yield report.summary
