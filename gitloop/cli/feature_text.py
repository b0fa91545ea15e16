"""A feature, its packet and its run, as replies."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from gitloop.base.errors import Untrusted
from gitloop.base.text import counted, one_line
from gitloop.cli.base import Reply
from gitloop.cli.output import Line
from gitloop.features.review import review
from gitloop.ledger.project import Project

if TYPE_CHECKING:
    from gitloop.features.run import Ran

View = dict[str, Any]

_STYLES = {"needs-person": "yellow", "awaiting-approval": "yellow", "broken": "red", "running": "cyan"}
# A longer graph is shown by its counts.
_ROWS = 40


def about(project: Project, name: str, *first: str, full: bool = False, **more: Any) -> Reply:
    """Reply with a feature's review, after the lines `first`. `more` goes into the JSON."""
    shown = review(project, name)
    status = Untrusted.status if shown["state"] == "broken" else 0
    return Reply(shown | more, [*first, *_lines(shown, full)], status)


def after_waiting(project: Project, names: list[str], tasks: Reply) -> Reply:
    """Add these features to the reply about `tasks`."""
    found = [review(project, name) for name in names]
    status = max([tasks.status, *map(_exit_status, found)])
    lines = [*tasks.lines, *(line for feature in found for line in _lines(feature))]
    return Reply({**tasks.data, "features": found}, lines, status, tasks.errors)


def _exit_status(feature: View) -> int:
    """Return 0 if a feature has ended well: all its tasks are collected, and it has no blocker."""
    if feature["state"] == "broken":
        return Untrusted.status
    all_collected = {node["state"] for node in feature["nodes"]} == {"collected"}
    return 0 if all_collected and not feature["blockers"] else 1


def dry(data: View, *said: str) -> Reply:
    return Reply(data | {"dry_run": True}, said)


def run(ran: "Ran", said: str, status: int = 0) -> Reply:
    data = ran.review | {"planned": ran.planned, "collected": ran.collected}
    return Reply(data, [said if ran.planned else "Nothing is ready.", *_lines(ran.review)], status, ran.errors)


def listed(features: list[View]) -> Iterator[Line]:
    for feature in features:
        yield f"{feature['name']:<24}  {feature['state']:<17}  {feature['next_command']}"
        for blocker in feature["blockers"]:
            yield [(f"  {blocker['id']}: {blocker['class']}", "yellow"), (f": {one_line(blocker['why'], 100)}", "")]
    if not features:
        yield "There is no feature yet: git loop feature new NAME"


def validation(found: View) -> Iterator[Line]:
    yield f"{found['folder']} is valid: {counted(found['tasks'], 'task')}. They would run:"
    yield from (f"  {line}" for line in found["commands"])
    yield from ([(f"read before you approve: {command}", "yellow")] for command in found["needs_approval"])
    yield from (f"note: {note}" for note in found["notes"])
    # A real typo must not drown among fields that every file has.
    first: dict[str, str] = {}
    for field in found["unknown_fields"]:
        name = field.rpartition(": ")[2].rpartition("]")[2]
        first.setdefault(name, field)
    yield from (f"kept, not used: {field}" for field in first.values())
    yield _next(found)


def _lines(shown: View, full: bool = False) -> Iterator[Line]:
    state = shown["state"]
    head = shown["head"]
    reason = f" ({shown['reason']})" if shown["reason"] else ""
    yield [(f"{shown['name']}: ", "bold"), (state, _STYLES.get(state, "green")), (reason, "")]
    for title, rows, key in (("Tasks", shown["nodes"], "state"), ("Criteria", shown["coverage"], "status")):
        if not rows:
            continue
        counts = Counter(row[key] for row in rows)
        yield f"{title}: " + ", ".join(f"{count:,} {what}" for what, count in counts.items())
        if full and len(rows) <= _ROWS:
            width = max(len(row["id"]) for row in rows)
            for row in rows:
                yield f"  {row['id']:<{width}}  {row['priority']:<6}  {row[key]:<9}  {one_line(row['title'], 60)}"
    if head:
        yield f"Head: task {head['name']}, {head['state']}"
    for failure in shown["failures"] if full else ():
        if not failure["current"]:
            follow_up = f", followed up by {failure['follow_up']}" if failure["follow_up"] else ""
            yield f"Earlier: {failure['task']} failed ({failure['class']}){follow_up}"
    for blocker in shown["blockers"]:
        yield [(f"{blocker['id']}: {blocker['class']}", "yellow"), (f" (task {blocker['task']})", "dim")]
        yield from (f"  {fact}" for fact in blocker["facts"])
        yield f"  {blocker['remedy']}: {blocker['next_command']}"
    if state != "closed":
        yield _next(shown)


def _next(shown: View) -> Line:
    return [("next: ", "dim"), (shown["next_command"], "")]
