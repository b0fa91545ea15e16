"""What a worker is told."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from string import Template

from gitloop.base.files import replace
from gitloop.base.places import shipped
from gitloop.base.text import one_line, tail
from gitloop.core.checks import applicable
from gitloop.core.records.task import Judged, RoundEnded
from gitloop.core.task import Task
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks import extensions

# How much of a failed check's log a worker is shown, in characters.
LOG_SIZE = 4500


def compose(ledger: TaskLedger, task: Task, kind: str = "worker") -> str:
    """Return the worker's prompt. It holds the whole task, so a round needs nothing from an earlier conversation."""
    sections = joined(_sections(ledger, task))
    template = Template(shipped(f"templates/{kind}.md").read_text())
    return ledger.project.redactor.text(template.substitute(name=task.name, goal=task.started.goal, sections=sections))


def joined(sections: Iterable[tuple[str, str]]) -> str:
    """Return the sections as Markdown, without the empty ones."""
    return "".join(f"\n# {title}\n\n{text.strip()}\n" for title, text in sections if text.strip())


def ends(text: str, size: int) -> str:
    """Shorten a text to its head and tail, which in a log hold the first error and the summary."""
    text = text.rstrip()
    left_out = len(text) - size
    if left_out <= 0:
        return text
    return f"{text[: size // 3]}\n[... {left_out:,} characters left out ...]\n{text[size // 3 - size :]}"


def feedback_for(task: Task) -> dict[str, str]:
    """Return the feedback that the next round carries, by record id."""
    return task.feedback if task.steps is None or task.steps.listens else {}


def _sections(ledger: TaskLedger, task: Task) -> Iterator[tuple[str, str]]:
    yield from task_sections(ledger, task)
    yield "What you can reach", _reach(ledger, task)
    yield "Checking your work", "" if task.steps else shipped("templates/checking.md").read_text()
    yield "Recent commit subjects, as examples of style only", _bullets(_recent_subjects(ledger, task))
    for extension in extensions.of(ledger.project, task):
        yield from extension.instructions(ledger, task)
    if task.agent and task.worker.agent not in (None, task.agent) and not task.steps:
        yield "The work so far", _work_so_far(ledger, task)
    yield "Why the last round was not enough", setback(ledger, task)
    # Under a plan, feedback was about one step or one draft.
    yield "Earlier feedback, which still holds", "" if task.steps else ends("\n\n".join(task.said), 8000)
    yield "Feedback to act on", "\n\n".join(feedback_for(task).values())


def task_sections(ledger: TaskLedger, task: Task, *, dry_run: bool = False) -> Iterator[tuple[str, str]]:
    """Yield what every agent on the task is told. A dry run leaves out what takes writing a file or an index."""
    started, policy = task.started, ledger.project.policy
    yield "Brief", started.brief
    yield "Attached files", "" if dry_run else _bullets(_attachments(ledger, task))
    yield "Scope: change only paths that match", _bullets(started.scope)
    yield "Checks that must pass", _bullets(f"`{check.command}`" for check in applicable(policy, [task], None).values())
    yield "Files that must exist, filled in", _bullets(started.require)
    if not dry_run:
        for extension in extensions.of(ledger.project, task):
            yield from extension.background(ledger, task)


def setback(ledger: TaskLedger, task: Task) -> str:
    """Return why the last round was not enough, in words for the worker."""
    checked, last = task.checked, task.last_round
    if task.state == "blocked":
        return f"The task was blocked: {task.reason}"
    refusals: list[Judged] = list(task.steps.setbacks) if task.steps else []
    if checked and checked.faults:
        refusals.append(checked)
    if refusals:
        return "\n\n".join(text for refusal in refusals for text in _faults(ledger, refusal))
    output = ledger.evidence.output(task.output)
    if last and last.paired:
        return "A person worked on it with you, and then left. Go on as they said."
    if last and last.outcome == "in_progress":
        return f"You reported that it was not finished: {last.message}"
    if last and last.outcome != "done":
        return f"It was cut short ({last.message}). Its edits are still in the worktree.\n\n{output}"
    return output


def _recent_subjects(ledger: TaskLedger, task: Task) -> list[str]:
    store = ledger.project.store
    commits = islice(store.repository.walk(task.base), 30)
    written = (str(commit.id) for commit in commits if len(commit.parent_ids) == 1)
    return [one_line(store.commit(oid).message) for oid in written if not store.is_by_the_tool(oid)][:8]


def _work_so_far(ledger: TaskLedger, task: Task) -> str:
    """Return what an agent that takes over needs: the files changed, the reports, and how the last turn ended."""
    from gitloop.git.diffs import changed_files
    from gitloop.tasks import transcripts

    store = ledger.project.store
    events = (step.entry.event for step in task.history)
    reports = [event.report.summary for event in events if isinstance(event, RoundEnded) and event.report]
    parts = {
        "Changed so far": changed_files(store.changes(store.tree(task.base), store.tree(task.commit))),
        "Reports of earlier rounds": _bullets(filter(None, reports)),
        "The end of its last turn": tail(transcripts.as_text(transcripts.entries(ledger))),
    }
    told = (f"{title}:\n\n{ends(text, LOG_SIZE)}" for title, text in parts.items() if text)
    return "\n\n".join([f"You take over from another agent, {task.agent}. Its edits are in the worktree.", *told])


def _reach(ledger: TaskLedger, task: Task) -> str:
    policy = ledger.project.policy
    if task.worker.network or ledger.project.unsandboxed or ledger.local.unsandboxed:
        text = "The whole network."
    else:
        text = f"Only these hosts: {', '.join(policy.network)}." if policy.network else "No network."
        text += " The checks have no more. If the task needs another host, report `blocked` and name it."
    if policy.services:
        text += "\nPrivate, empty servers are running for you, started by:\n" + _bullets(policy.services)
    return text


def _faults(ledger: TaskLedger, judged: Judged) -> Iterator[str]:
    yield from judged.problems
    if output := ledger.evidence.output(judged.job_output):
        yield output
    for result in judged.failed:
        yield failed_check(result.name, result.outcome, ledger.evidence.text(judged.evidence, result.log))


def failed_check(name: str, outcome: str, log: str) -> str:
    """Return a failed check for the worker, without the lines that name each passing test only because we ask."""
    log = re.sub(r"(?m)^(\S+::.* PASSED\b|=== RUN | *--- PASS: ).*\n", "", log)
    return f"Check `{name}` failed ({outcome}). Its log:\n\n```\n{ends(log, LOG_SIZE)}\n```"


def _attachments(ledger: TaskLedger, task: Task) -> Iterator[str]:
    """Write the task's attachments where the worker can read them, and yield their paths."""
    for file in task.started.evidence:
        path = ledger.project.outside / "attached" / task.name / file.path.rpartition("/")[2]
        replace(path, ledger.evidence.read(file) or b"")
        yield str(path)


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
