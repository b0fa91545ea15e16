"""What a feature adds to a month's figures, from its records and its tasks' as they were when the month ended."""

from collections.abc import Callable, Sequence

from gitloop.core.records.envelope import Entry
from gitloop.features import records as f
from gitloop.features.fold import fold
from gitloop.features.status import FeatureStatus
from gitloop.ledger.summary import Summary
from gitloop.reports.figures import Counts, Month, Sums


def of_feature(entries: Sequence[Entry], month: Month, task_then: Callable[[str], Summary | None]) -> Counts:
    """Return what a feature adds to the month's figures.

    `task_then` gives a task as it was at the month's end, or None if it had not begun or is broken.
    """
    sums = Sums()
    known = month.known_at_end(entries)
    if not known:
        return {}
    feature = fold(known)
    events = [entry.event for entry in known if month.holds(entry.record.time)]
    if not feature.closed or month.holds(feature.closed.record.time):
        sums.observe("features_closed", bool(feature.closed))
    approved = {event.task for event in events if isinstance(event, f.FollowedUp)}
    failed_at = {failure.event.task: failure.time for failure in feature.failures}
    for failure in feature.failures:
        if month.holds(failure.time):
            sums.observe("failures_with_follow_up", bool(failure.follow_up))
        if not failure.follow_up:
            continue
        task = task_then(failure.follow_up)
        ended = _end_of_follow_up(task, failed_at.get(failure.follow_up))
        if ended and month.holds(ended):
            sums.observe("follow_ups_succeeded", task is not None and task["state"] == "landed")
        elif not ended and failure.follow_up in approved:
            sums.observe("follow_ups_succeeded", None)
    if feature.head and feature.head in events:
        tasks = {name: then for name in feature.tasks if (then := task_then(name))}
        status = FeatureStatus(feature, tasks, head_is_current=True)
        for row in status.coverage:
            if row["required"]:
                sums.observe("criteria_with_evidence", row["status"] == "covered" if status.results else None)
    return sums.counts


def _end_of_follow_up(task: Summary | None, failed_at: str | None) -> str | None:
    """Return when a follow-up landed, failed or was cancelled, or None if it has not ended."""
    if task and task["state"] == "landed":
        return task["updated"]
    if failed_at:
        return failed_at
    if task and task["state"] == "cancelled":
        return task["updated"]
    return None
