"""What plans and graphs share before they run: the command policy, and the record that sets them out."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from gitloop.base.errors import Refused
from gitloop.base.text import one_line
from gitloop.core.next_step import SETTLED
from gitloop.core.records.steps import PlanProposed, Proposal
from gitloop.core.steps import Steps
from gitloop.core.task import Task
from gitloop.ledger import validation
from gitloop.ledger.evidence import Bundle
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.steps import command_policy
from gitloop.tasks.guards import require_unfinished


def steps_of(task: Task) -> Steps:
    assert task.steps
    return task.steps


def require_no_secret(project: Project, proposed: Proposal, name: str) -> None:
    for line in proposed.commands:
        validation.require_no_secret(project, line, f"command in {name}")


def record(ledger: TaskLedger, proposed: Proposal, text: str, asked: str = "") -> Task:
    """Record a plan or a graph, with the `text` that it was read from, and the prompt if an agent wrote it."""
    kind, file = ("plan", "plan.txt") if isinstance(proposed, PlanProposed) else ("stages", "graph.txt")
    bundle = Bundle(ledger.project, kind)
    bundle.add(file, text)
    if asked:
        bundle.add("prompt.md", asked)
    return ledger.append(proposed, bundle, guard=lambda task: require_open_to(task, kind))


def require_open_to(task: Task, kind: str) -> None:
    require_unfinished(task)
    require_kind(task, kind)


def require_kind(task: Task, kind: str) -> None:
    """Raise unless the task has, or can be given, steps of this kind: "plan" or "stages"."""
    name = task.name
    if task.steps is None and task.state in SETTLED:
        require_unfinished(task)
        raise Refused(f"{name} is {task.state} already", f"send it back first: git loop rework {name} REASON")
    if task.steps and task.steps.kind != kind:
        if kind == "plan":
            raise Refused(f"{name} goes through stages, so it takes no plan", f"git loop stages show {name}")
        raise Refused(f"{name} follows a plan, so it takes no stages", f"git loop plan {name}")


def denied(project: Project, lines: Iterable[str], unlocked: Sequence[str] = ()) -> dict[str, str]:
    """Return each line that the command policy denies and that is not unlocked, with the reason."""
    found = command_policy.objections(project.policy, lines).items()
    return {line: ruling.why for line, ruling in found if ruling.kind == "denied" and line not in unlocked}


def require_permitted(project: Project, task: Task) -> None:
    """Raise if the policy has come to deny one of the task's commands since its plan or graph was approved."""
    steps = steps_of(task)
    for line, why in denied(project, steps.commands, steps.unlocked).items():
        raise Refused(f"policy now forbids `{one_line(line)}`: {why}", f"revise it: {revise_command(task)}")


def revise_command(task: Task) -> str:
    is_plan = steps_of(task).kind == "plan"
    return f"git loop plan {task.name} --file FILE" if is_plan else f"git loop stages run {task.name} FILE"


def approve_command(project: Project, task: Task) -> str:
    """Return the command that approves the task, with an `--unlock` for each denied command."""
    lines = denied(project, task.steps.commands) if task.steps and not task.steps.approved else {}
    words = ["git", "loop", "approve", task.name]
    for line in lines:
        words += ["--unlock", line]
    return shlex.join(words)


def flagged(project: Project, proposed: Proposal, unlocked: Sequence[str] = ()) -> list[dict[str, Any]]:
    """Describe each line that the command policy objects to."""
    found = command_policy.objections(project.policy, proposed.commands).items()
    return [
        {"command": line, "ruling": "unlocked" if line in unlocked else kind, "why": why} for line, (kind, why) in found
    ]


def context(fields: dict[str, str]) -> Iterator[str]:
    """Yield each field of a plan's or a graph's context as a labelled paragraph."""
    for name, text in fields.items():
        gap = "\n" if "\n" in text or text.startswith("- ") else " "
        yield f"{name.replace('_', ' ').capitalize()}:{gap}{text}"
