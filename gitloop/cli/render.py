"""Tasks and diffs as lines of text."""

from collections.abc import Iterator, Mapping, Sequence

from gitloop.base.errors import LoopError
from gitloop.cli import layout
from gitloop.cli.base import Reply
from gitloop.cli.output import Line
from gitloop.core.task import PASSED
from gitloop.ledger.project import Project
from gitloop.tasks import next_step
from gitloop.tasks.status import TaskView, View, view

_STYLES = {
    "green": ("verified", "accepted", "landed", "deliverable", "delivered", "closed"),
    "red": ("failed", "verify-failed", "broken", "conflict", "stalled"),
    "yellow": ("needs-review", "blocked", "budget-exceeded", "awaiting-approval", "rework", "stopped", "needs-person"),
    "cyan": ("running",),
}


def style(state: str) -> str:
    return next((name for name, states in _STYLES.items() if state in states), "dim")


def summary(task: View) -> Iterator[Line]:
    """Where a task stands, why, and what to run."""
    at = f" on {task['target']} as {task['landed_as'][:7]}" if task.get("landed_as") else ""
    yield [(f"{task['name']}: ", "bold"), (task["state"], style(task["state"])), (at, "")]
    yield from (f"  {line}" for line in layout.wrapped(task["reason"], layout.columns() - 2))
    if task["override"]:
        yield [(f"  override: {task['override']}", "yellow")]
    if task["state"] not in ("landed", "cancelled"):
        yield [("next: ", "dim"), (task["next_command"], "")]


def about(project: Project, name: str, *extra: Line, must_pass: bool = False) -> Reply:
    task = view(project, name)
    return Reply(task, [*extra, *summary(task), *_pushes(project, [task])], exit_status([task]) if must_pass else 0)


def about_all(
    project: Project, names: Sequence[str], errors: Sequence[LoopError] = (), *, must_pass: bool = True
) -> Reply:
    tasks = [view(project, name) for name in names]
    # With one task, its fields stand at the top too, as in `show`.
    data = {**tasks[0], "tasks": tasks} if len(tasks) == 1 else {"tasks": tasks}
    lines = [line for task in tasks for line in summary(task)]
    return Reply(data, [*lines, *_pushes(project, tasks)], exit_status(tasks) if must_pass else 0, errors)


def _pushes(project: Project, tasks: Sequence[TaskView]) -> list[Line]:
    commands = dict.fromkeys(next_step.push(project, task) for task in tasks)
    return [[("next: ", "dim"), (command, "")] for command in commands if command]


def exit_status(tasks: Sequence[TaskView]) -> int:
    return max((3 if task["state"] == "broken" else int(task["state"] not in PASSED) for task in tasks), default=0)


def patch(text: str) -> Iterator[Line]:
    for line in text.removesuffix("\n").split("\n") if text else ():
        header = line.startswith(("diff ", "+++ ", "--- "))
        yield [(line, "bold" if header else {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], ""))]


def fields(rows: Mapping[str, object]) -> Iterator[Line]:
    """Labelled values, leaving out the empty ones."""
    width = max(map(len, rows)) + 2
    for label, value in rows.items():
        if value:
            yield [(label.ljust(width), "dim"), (str(value).replace("\n", "\n" + " " * width), "")]
