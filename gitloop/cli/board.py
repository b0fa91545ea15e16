"""Many tasks at a glance: what needs a person first, each with why and what to run."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from gitloop.base.clock import ago
from gitloop.base.text import counted
from gitloop.cli import layout
from gitloop.cli.output import Line
from gitloop.cli.render import own_move, style
from gitloop.tasks.status import TITLES, View

# A longer name pushes its own row along, and no other.
_NAME_COLUMNS = 24
_LABEL = "    next  "


def board(tasks: Sequence[View]) -> Iterator[Line]:
    name_width = max((len(task["name"]) for task in tasks if len(task["name"]) <= _NAME_COLUMNS), default=0)
    state_width = max((len(task["state"]) for task in tasks), default=0)
    room = layout.columns()
    for number, (group, found) in enumerate(groupby(tasks, lambda task: task["group"])):
        members = list(found)
        if number:
            yield ""
        yield [(TITLES[group], "bold"), (f" ({len(members):,})", "dim")]
        for task in members:
            row = [
                (f"  {task['name']:<{name_width}}  ", "bold" if group == "needs-you" else ""),
                (f"{task['state']:<{state_width}} ", style(task["state"])),
                (f"{ago(task['updated']):>4}  ", "dim"),
            ]
            left = room - sum(len(text) for text, _ in row)
            yield [*row, (layout.cut(_remark(task), left) if left > 8 else "", "")]
            yield from _details(task, room)


def _remark(task: View) -> str:
    if (plan := task.get("plan")) and task["group"] != "finished":
        return f"{plan['done']} of {plan['total']} done: {task['goal']}"
    if task["group"] == "running" and task.get("rounds"):
        return f"round {task['rounds']}: {task['goal']}"
    return str(task["goal"])


def _details(task: View, room: int) -> Iterator[Line]:
    """Yield the lines under a task's row: why, and what to run. A task has `evidence` only in a report."""
    why = task["reason"].strip().partition("\n")[0].removesuffix(":")
    if not why and task["group"] == "waiting" and task.get("after"):
        why = f"it comes after {', '.join(task['after'])}"
    notes = {"why": why, "note": task.get("override") and f"override: {task['override']}", "work": task.get("evidence")}
    if task["group"] == "needs-you":
        notes["tests"] = task.get("tested_line")
    for label, text in notes.items():
        if text:
            yield from labelled(label, text[:1000], room, "yellow" if label == "note" else "")
    if task["group"] == "needs-you" and (own := own_move(task)):
        yield [(f"    {own[0]}".ljust(len(_LABEL)), "dim"), (own[1], "cyan")]
    if task["group"] in ("needs-you", "waiting"):
        yield [(_LABEL, "dim"), (task["next_command"], "cyan" if task["group"] == "needs-you" else "dim")]


def labelled(label: str, text: str, room: int, colour: str = "") -> Iterator[Line]:
    """Yield `text` after its label, wrapped and cut to at most two lines."""
    lines = layout.wrapped(text, room - len(_LABEL))
    if len(lines) > 2:
        lines[1:] = [layout.cut(" ".join(lines[1:]), room - len(_LABEL))]
    for line in lines:
        yield [(f"    {label}".ljust(len(_LABEL)), "dim"), (line, colour)]
        label = ""


def footer(overlaps: Sequence[str], hidden: int, to_review: int) -> Iterator[Line]:
    if overlaps:
        yield [("\nOverlaps", "bold")]
        yield from (f"  {layout.cut(overlap, layout.columns() - 2)}" for overlap in overlaps[:5])
        if len(overlaps) > 5:
            yield [("  and more: git loop overlaps", "dim")]
    if hidden or to_review > 1:
        yield ""
    if to_review > 1:
        yield [(f"{counted(to_review, 'task')} to decide on: git loop review", "dim")]
    if hidden:
        yield [(f"{counted(hidden, 'finished task')}: git loop status --all", "dim")]
