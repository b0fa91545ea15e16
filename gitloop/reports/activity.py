"""What the morning report and the metrics need of a task, as plain values that the index can keep.

Raise `summary.SHAPE` with any change to them, or to how a metric is counted, so that every index is made again.
"""

from collections.abc import Iterable
from typing import Any

from gitloop.base.clock import moment
from gitloop.core.records.report import Usage
from gitloop.core.task import Task
from gitloop.ledger.index import ACTIVITIES, Table
from gitloop.ledger.project import Project
from gitloop.ledger.summary import Summary
from gitloop.ledger.tasks import Broken, TaskLedger
from gitloop.reports import figures
from gitloop.reports.figures import Month


def activity(task: Task) -> dict[str, Any]:
    """Return what a task spent, and what it adds to the monthly figures.

    `spent` has the time, rounds, tokens and cost of each record that spent any. `months` has the counts by month.
    """
    spent = []
    for entry, _, _ in task.history:
        rounds = int(figures.is_round(entry.event))
        usage = figures.usage_of(entry.event) or Usage()
        if rounds or usage.tokens or usage.cost:
            spent.append([entry.record.time, rounds, usage.tokens, usage.cost])
    months = {Month.of(when) for step in task.history if (when := moment(step.entry.record.time))}
    return {"spent": spent, "months": {month.name: figures.of_task(task, month) for month in sorted(months)}}


def activities(project: Project, wanted: Iterable[Summary]) -> list[dict[str, Any]]:
    """Return the `activity` of each of these tasks, the broken ones aside."""
    tips = {summary["name"]: summary["tip"] for summary in wanted if summary["state"] != "broken"}
    if not tips:
        return []
    table = Table(project, ACTIVITIES, _row)
    stale = [name for name, tip in tips.items() if name not in table.rows or table.rows[name]["tip"] != tip]
    rows = table.rows | table.make(stale)
    table.keep(rows)
    return [rows[name] for name in tips]


def _row(ledger: TaskLedger) -> dict[str, Any]:
    reading = ledger.read()
    try:
        return activity(ledger.fold(reading)) | {"tip": reading.tip}
    except Broken:
        return {"spent": [], "months": {}, "tip": ""}
