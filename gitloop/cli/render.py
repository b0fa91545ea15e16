"""Tasks and diffs as lines of text."""

from collections.abc import Iterator, Mapping, Sequence

from gitloop.base.errors import LoopError, Untrusted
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


def state_lines(task: View) -> Iterator[Line]:
    """Yield the lines that say where a task stands, and why."""
    at = f" on {task['target']} as {task['landed_as'][:7]}" if task.get("landed_as") else ""
    yield [(f"{task['name']}: ", "bold"), (task["state"], style(task["state"])), (at, "")]
    yield from (f"  {line}" for line in layout.wrapped(task["reason"], layout.columns() - 2))
    if task["override"]:
        yield [(f"  override: {task['override']}", "yellow")]


def own_move(task: View) -> tuple[str, str] | None:
    """Return what a person can do for a task in place of just running it again, after a label for that."""
    name = task["name"]
    if task["state"] == "blocked" and not task.get("feedback"):
        return "reply", f'git loop feedback {name} "ANSWER"'
    if task["state"] == "conflict" and task.get("worktree"):
        return "mend", f"edit the markers in {task['worktree']}, then: git loop verify {name}"
    return None


def summary(task: View) -> Iterator[Line]:
    """Yield those lines, and what to run."""
    yield from state_lines(task)
    if own := own_move(task):
        yield [(f"{own[0]}: ", "dim"), (own[1], "")]
    if task["state"] not in ("landed", "cancelled"):
        yield [("next: ", "dim"), (task["next_command"], "")]


def about(project: Project, name: str, *extra: Line, must_pass: bool = False) -> Reply:
    """Reply with one task, after the lines `extra`. With `must_pass`, its state sets the exit status."""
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
    """Return 3 if a task is broken, else 1 if one has not passed, else 0."""
    if any(task["state"] == "broken" for task in tasks):
        return Untrusted.status
    return 0 if all(task["state"] in PASSED for task in tasks) else 1


def patch(text: str) -> Iterator[Line]:
    if not text:
        return
    for line in text.removesuffix("\n").split("\n"):
        header = line.startswith(("diff ", "+++ ", "--- "))
        yield [(line, "bold" if header else {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], ""))]


def fields(rows: Mapping[str, object]) -> Iterator[Line]:
    """Yield a line for each labelled value, leaving out the empty ones."""
    width = max(map(len, rows)) + 2
    for label, value in rows.items():
        if value:
            yield [(label.ljust(width), "dim"), (str(value).replace("\n", "\n" + " " * width), "")]
