from gitloop.base.errors import Untrusted
from gitloop.cli import layout, options, render
from gitloop.cli.base import Reply, define, opened
from gitloop.ledger import note_text
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks.status import view


@define("show")
@options.name
def command(name: str) -> Reply:
    """Show one task."""
    project = opened()
    task = view(project, TaskLedger.named(project, name).name)
    if task["state"] == "broken":
        return Reply(task, render.summary(task), Untrusted.status)
    plan = task["plan"]
    commit = task["commit"]
    base = task["base"]
    rows = {
        "Goal": _fitted(task["goal"]),
        "Scope": ", ".join(task["scope"]),
        "After": ", ".join(task["after"]),
        "Plan": plan and f"{plan['done']} of {plan['total']} done{'' if plan['approved'] else ', not approved'}",
        "Branch": f"{task['branch']}, for {task['target']}",
        "Worktree": task["worktree"],
        "Checkpoint": commit and base and f"{commit[:7]}, on {base[:7]}",
        "Rounds": task["rounds"] and f"{task['rounds']} by {task['agent']}, {task['tokens']:,} tokens",
        "Cost": task["cost"] and f"${task['cost']:.2f}",
        "Checks": ", ".join(map(note_text.describe_result, task["checks"])),
        "Tested": _fitted(task["tested_line"]),
        "Feedback": _fitted("\n".join(task["feedback"])),
        "Accepted by": ", ".join(task["accepted_by"]),
    }
    return Reply(task, [*render.fields(rows), *render.summary(task)])


def _fitted(text: str) -> str:
    return "\n".join(layout.wrapped(text, layout.columns() - len("Accepted by  ")))
