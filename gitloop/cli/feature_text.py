"""A feature, its packet and its run, as replies."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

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
    """`more` goes into the JSON."""
    shown = review(project, name)
    return Reply(shown | more, [*first, *_lines(shown, full)], 3 * (shown["state"] == "broken"))


def after_waiting(project: Project, names: list[str], tasks: Reply) -> Reply:
    """Add features to the reply about `tasks`. One has ended well if it is all collected, with no blocker."""
    found = [review(project, name) for name in names]
    short = any(each["blockers"] or {node["state"] for node in each["nodes"]} != {"collected"} for each in found)
    status = max(tasks.status, int(short), 3 * any(each["state"] == "broken" for each in found))
    lines = [*tasks.lines, *(line for each in found for line in _lines(each))]
    return Reply({**tasks.data, "features": found}, lines, status, tasks.errors)


def dry(data: View, *said: str) -> Reply:
    return Reply(data | {"dry_run": True}, said)


def run(ran: "Ran", said: str, status: int = 0) -> Reply:
    data = ran.review | {"planned": ran.planned, "collected": ran.collected}
    return Reply(data, [said if ran.planned else "Nothing is ready.", *_lines(ran.review)], status, ran.errors)


def validation(found: View) -> Iterator[Line]:
    yield f"{found['folder']} is valid: {counted(found['tasks'], 'task')}. They would run:"
    yield from (f"  {line}" for line in found["commands"])
    yield from ([(f"read before you approve: {each}", "yellow")] for each in found["needs_approval"])
    yield from (f"note: {each}" for each in found["notes"])
    # A real typo must not drown among fields that every file has.
    first: dict[str, str] = {}
    for each in found["unknown_fields"]:
        first.setdefault(each.rpartition(": ")[2].rpartition("]")[2], each)
    yield from (f"kept, not used: {each}" for each in first.values())
    yield _next(found)


def _lines(shown: View, full: bool = False) -> Iterator[Line]:
    state, head = shown["state"], shown["head"]
    reason = f" ({shown['reason']})" if shown["reason"] else ""
    yield [(f"{shown['name']}: ", "bold"), (state, _STYLES.get(state, "green")), (reason, "")]
    for title, rows, key in (("Tasks", shown["nodes"], "state"), ("Criteria", shown["coverage"], "status")):
        if rows:
            yield f"{title}: " + ", ".join(f"{n:,} {what}" for what, n in Counter(row[key] for row in rows).items())
        if rows and full and len(rows) <= _ROWS:
            width = max(len(row["id"]) for row in rows)
            for row in rows:
                yield f"  {row['id']:<{width}}  {row['priority']:<6}  {row[key]:<9}  {one_line(row['title'], 60)}"
    if head:
        yield f"Head: task {head['name']}, {head['state']}"
    for blocker in shown["blockers"]:
        yield [(f"{blocker['id']}: {blocker['class']}", "yellow"), (f" (task {blocker['task']})", "dim")]
        yield from (f"  {fact}" for fact in blocker["facts"])
        yield f"  {blocker['remedy']}: {blocker['next_command']}"
    if state != "closed":
        yield _next(shown)


def _next(shown: View) -> Line:
    return [("next: ", "dim"), (shown["next_command"], "")]
