"""What a feature adds to a month's figures, as its records and its tasks' stood when that month ended."""

from collections.abc import Callable, Sequence

from gitloop.core.records.envelope import Entry
from gitloop.features import records as f
from gitloop.features.fold import fold
from gitloop.features.status import FeatureStatus
from gitloop.ledger.summary import Summary
from gitloop.reports.figures import Counts, Month, Sums


def of_feature(entries: Sequence[Entry], month: Month, task_then: Callable[[str], Summary | None]) -> Counts:
    """`task_then` gives a task as it was at the month's end, or None if it had not begun or is broken."""
    sums, known = Sums(), month.known_at_end(entries)
    if not known:
        return {}
    feature, events = fold(known), [entry.event for entry in known if month.holds(entry.record.time)]
    if not feature.closed or month.holds(feature.closed.record.time):
        sums.observe("features_closed", bool(feature.closed))
    approved = {event.task for event in events if isinstance(event, f.FollowedUp)}
    failed_at = {failure.event.task: failure.time for failure in feature.failures}
    for failure in feature.failures:
        if month.holds(failure.time):
            sums.observe("failures_with_follow_up", bool(failure.follow_up))
        if failure.follow_up:
            task = task_then(failure.follow_up)
            state, updated = (task["state"], task["updated"]) if task else (None, None)
            landed = state == "landed"
            ended = updated if landed else failed_at.get(failure.follow_up)
            ended = ended or (updated if state == "cancelled" else None)
            if month.holds(ended) if ended else failure.follow_up in approved:
                sums.observe("follow_ups_succeeded", landed if ended else None)
    if feature.head and feature.head in events:
        tasks = {name: then for name in feature.tasks if (then := task_then(name))}
        standing = FeatureStatus(feature, tasks, head_is_current=True)
        for row in standing.coverage:
            if row["required"]:
                sums.observe("criteria_with_evidence", row["status"] == "covered" if standing.results else None)
    return sums.counts
