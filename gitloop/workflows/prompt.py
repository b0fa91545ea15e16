"""What a worker is told."""

from collections.abc import Iterable, Iterator
from string import Template

from gitloop.model.task import Task
from gitloop.model.text import tail
from gitloop.process.places import shipped
from gitloop.repo.project import replace
from gitloop.repo.tasks import TaskLedger
from gitloop.workflows.checks import applicable
from gitloop.workflows.recall import background_for


def compose(ledger: TaskLedger, task: Task) -> str:
    """The whole task every time, so that a round needs nothing from an earlier conversation."""
    sections = "".join(f"\n# {title}\n\n{text.strip()}\n" for title, text in _sections(ledger, task) if text)
    template = Template(shipped("templates/worker.md").read_text())
    return ledger.project.redactor.text(template.substitute(name=task.name, goal=task.started.goal, sections=sections))


def _sections(ledger: TaskLedger, task: Task) -> Iterator[tuple[str, str]]:
    started, policy = task.started, ledger.project.policy
    yield "Brief", started.brief
    yield "Attached files", _bullets(_attachments(ledger, task))
    yield "Scope: change only paths that match", _bullets(started.scope)
    commands = [check.run for check in policy.checks.values()]
    commands += [
        check.command for name, check in applicable(policy, started.checks, ()).items() if name not in policy.checks
    ]
    yield "Checks that must pass", _bullets(f"`{command}`" for command in commands)
    yield "Files that must exist, filled in", _bullets(started.require)
    yield from background_for(ledger, task)
    yield "Why the last round was not enough", setback(ledger, task)
    yield "Feedback to act on", "\n\n".join(task.feedback.values())


def setback(ledger: TaskLedger, task: Task) -> str:
    checked, last = task.checked, task.last_round
    if task.state == "blocked":
        return f"The task was blocked: {task.reason}"
    if checked and checked.verdict == "verify-failed":
        logs = (
            f"Check `{each.name}` failed ({each.outcome}). The end of its log:\n\n"
            f"```\n{tail(ledger.evidence.text(checked.evidence, each.log))}\n```"
            for each in checked.failed
        )
        return "\n\n".join([*checked.problems, *logs])
    if last and last.outcome == "in_progress":
        return f"You reported that it was not finished: {last.message}"
    if last and last.outcome != "done":
        return f"It was cut short ({last.message}). Its edits are still in the worktree."
    return ""


def _attachments(ledger: TaskLedger, task: Task) -> Iterator[str]:
    for file in task.started.evidence:
        path = ledger.project.outside / "attached" / task.name / file.path.rpartition("/")[2]
        replace(path, ledger.evidence.read(file) or b"")
        yield str(path)


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
