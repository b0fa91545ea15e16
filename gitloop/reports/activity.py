"""What the morning report and the metrics need of a task, as plain values that the index can keep.

Raise `summary.SHAPE` with any change to them, or to how a metric is counted, so that every index is made again.
"""

from typing import Any

from gitloop.base.clock import moment
from gitloop.core.records.report import Usage
from gitloop.core.task import Task
from gitloop.reports import figures
from gitloop.reports.figures import Month


def activity(task: Task) -> dict[str, Any]:
    """`spent` has a time, rounds, tokens and cost for each record with any; `months`, what it adds to each month."""
    spent = []
    for entry, _, _ in task.history:
        rounds, usage = int(figures.is_round(entry.event)), figures.usage_of(entry.event) or Usage()
        if rounds or usage.tokens or usage.cost:
            spent.append([entry.record.time, rounds, usage.tokens, usage.cost])
    months = {Month.of(when) for step in task.history if (when := moment(step.entry.record.time))}
    return {"spent": spent, "months": {month.name: figures.of_task(task, month) for month in sorted(months)}}
