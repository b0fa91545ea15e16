"""Reports on many tasks: the status as Markdown, and the morning report."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Any

from gitloop.base import clock, managed_blocks, user_files
from gitloop.base.errors import BadInput
from gitloop.base.markdown import Code, code, document, inline, section, table
from gitloop.base.text import counted, one_line
from gitloop.core.task import FINISHED
from gitloop.features import listing
from gitloop.ledger import index
from gitloop.ledger.project import Project
from gitloop.ledger.summary import Summary
from gitloop.reports.activity import activities
from gitloop.tasks import status
from gitloop.tasks.status import TITLES, View

Report = dict[str, Any]


def status_markdown(tasks: Sequence[View]) -> str:
    """Return the tasks as a Markdown table.

    It has no time or path in it, so that a file that holds it changes only when a task does.
    """
    rows = (
        (
            task["name"],
            task["state"],
            one_line(task["goal"], 100),
            one_line(task["override"] or task["reason"], 200),
            Code(task["next_command"]) if task["group"] != "finished" else "",
        )
        for task in tasks
    )
    return table(("Task", "State", "Goal", "Why", "Next"), rows) or "No task to show."


def sync(path: Path, tasks: Sequence[View]) -> bool:
    """Write the status as a block in a file of the user's. Return True if that changed the file."""
    if not path.resolve().parent.is_dir():
        raise BadInput(f"there is no folder for {path}", "git loop status --sync TASKS.md")
    old = user_files.read(path)
    new = managed_blocks.replace(old, "status", status_markdown(tasks))
    if new != old:
        user_files.write(path, new)
    return new != old


def morning(project: Project, since: datetime) -> Report:
    """Report every unfinished task and feature, those that finished after `since`, and what was spent since."""

    def recent(time: str) -> bool:
        return (clock.moment(time) or since) >= since

    since = since.replace(microsecond=0)
    summaries = index.summaries(project).values()
    changed = {summary["name"]: summary for summary in summaries if recent(summary["updated"])}
    views = status.views_of(project, summaries)
    shown = (task for task in views if task["group"] != "finished" or task["name"] in changed)
    tasks = [{**task, "evidence": ", ".join(_evidence(task))} for task in shown]
    rounds, tokens, cost = _spent(project, changed.values(), recent)
    return {
        "since": since.isoformat(),
        "rounds": rounds,
        "tokens": tokens,
        "cost": round(cost, 6),
        "tasks": tasks,
        "features": listing.feature_views(project, recent),
    }


def _spent(project: Project, changed: Iterable[Summary], recent: Callable[[str], bool]) -> tuple[int, int, float]:
    """Return the rounds, tokens and cost of the period.

    A task that began and finished in the period counts whole, with no look at its records' times.
    """
    amounts = []
    others = []
    for task in changed:
        if task["state"] in FINISHED and recent(task["created"]):
            amounts.append((task["rounds"], task["tokens"], task["cost"]))
        else:
            others.append(task)
    for activity in activities(project, others):
        amounts += [(rounds, tokens, cost) for time, rounds, tokens, cost in activity["spent"] if recent(time)]
    return (
        sum(rounds for rounds, _, _ in amounts),
        sum(tokens for _, tokens, _ in amounts),
        sum(cost for _, _, cost in amounts),
    )


def entries(report: Report) -> list[View]:
    """Return the report's features and tasks as one list."""
    return status.together(report["features"], report["tasks"])


def _evidence(task: View) -> Iterator[str]:
    if task["rounds"]:
        yield f"{counted(task['rounds'], 'round')} by {task['agent']}"
    if task["cost"]:
        yield f"${task['cost']:.2f}"
    if checks := task["checks"]:
        passed = sum(check["outcome"] == "passed" for check in checks)
        flaky = sum(check["flaky"] for check in checks)
        yield f"{passed} of {counted(len(checks), 'check')} passed at {(task['commit'] or task['base'])[:7]}"
        if flaky:
            yield f"{flaky} flaky"
    if task["landed_as"]:
        yield f"landed on {task['target']} as {task['landed_as'][:7]}"


def headline(report: Report) -> list[str]:
    """Return two lines: how many entries are in each group or state, and what was spent."""
    counts = Counter(task["state" if task["group"] == "finished" else "group"] for task in entries(report))
    words = {"needs-you": "needs you" if counts["needs-you"] == 1 else "need you"}
    spent = [counted(report["rounds"], "round")]
    if report["tokens"]:
        spent.append(counted(report["tokens"], "token"))
    if report["cost"]:
        spent.append(f"${report['cost']:.2f}")
    return [
        ", ".join(f"{number:,} {words.get(what, what)}" for what, number in counts.items()) or "No task to report on",
        f"Since {clock.local(report['since'])}: {', '.join(spent)}",
    ]


def morning_markdown(report: Report) -> str:
    groups = groupby(entries(report), lambda task: task["group"])
    parts = (section(TITLES[group], "\n".join(map(_item, tasks))) for group, tasks in groups)
    return document("# Morning report", ". ".join(headline(report)) + ".", *parts)


def _item(task: View) -> str:
    notes = {
        "Why": inline(one_line(task["reason"], 400)),
        "Override": inline(task.get("override") or ""),
        "Evidence": inline(task["evidence"]),
        "Next": code(task["next_command"]) if task["group"] != "finished" else "",
    }
    head = f"- **{inline(task['name'])}** ({task['state']}) {inline(one_line(task['goal'], 200))}"
    return "\n".join([head.rstrip(), *(f"  - {label}: {text}" for label, text in notes.items() if text)])
