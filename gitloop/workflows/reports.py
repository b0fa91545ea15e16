"""The reports: the status and one task's ledgers as Markdown, and the morning report."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Any

from gitloop.model import blocks, clock
from gitloop.model import records as r
from gitloop.model.errors import BadInput
from gitloop.model.markdown import Code, code, document, inline, section, table
from gitloop.model.metrics import usage_of
from gitloop.model.report import Usage
from gitloop.model.text import counted, one_line
from gitloop.repo import many
from gitloop.repo.project import Project, replace
from gitloop.repo.tasks import TaskLedger
from gitloop.workflows import status
from gitloop.workflows.status import TITLES, View

Report = dict[str, Any]

SYNC_LIMIT = 4 << 20


def status_markdown(tasks: Sequence[View]) -> str:
    """With no time or path in it, so that a file that holds it changes only when a task does."""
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
    """Keep the status as a block in a file of the user's. Returns whether that changed the file."""
    file = path.resolve()
    if not file.parent.is_dir() or (file.exists() and not (file.is_file() and file.stat().st_size <= SYNC_LIMIT)):
        raise BadInput(
            f"{path} must be a file of at most {SYNC_LIMIT >> 20} MiB, or a new one in a folder that exists",
            "git loop status --sync TASKS.md",
        )
    try:
        old = file.read_bytes().decode() if file.exists() else ""
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not UTF-8 text", "save it as UTF-8, and try again") from error
    new = blocks.replace(old, "status", status_markdown(tasks))
    if new != old:
        mode = file.stat().st_mode & 0o777 if file.exists() else None
        replace(file, new.encode(), 0o666 if mode is None else mode)
        if mode is not None:
            file.chmod(mode)
    return new != old


def morning(project: Project, since: datetime) -> Report:
    """Every unfinished task and feature, those that finished after `since`, and what was spent in that time."""

    def recent(time: str) -> bool:
        return (clock.moment(time) or since) >= since

    def spent(name: str) -> tuple[int, Usage]:
        events = [entry.event for entry, _, _ in TaskLedger(project, name).load().steps if recent(entry.record.time)]
        usage = sum(filter(None, map(usage_of, events)), Usage())
        return sum(isinstance(each, r.RoundEnded) and each.spends_round for each in events), usage

    since = since.replace(microsecond=0)
    tasks = [task for task in status.views(project) if task["group"] != "finished" or recent(task["updated"])]
    work = many.each(spent, [task["name"] for task in tasks if task["state"] != "broken" and recent(task["updated"])])
    usage = sum((each for _, each in work), Usage())
    return {
        "since": since.isoformat(),
        "rounds": sum(rounds for rounds, _ in work),
        "tokens": usage.tokens,
        "cost": round(usage.cost, 6),
        "tasks": [task | {"evidence": ", ".join(_evidence(task))} for task in tasks],
        "features": status.feature_views(project, recent),
    }


def entries(report: Report) -> list[View]:
    return status.together(report["features"], report["tasks"])


def _evidence(task: View) -> Iterator[str]:
    if task["rounds"]:
        yield f"{counted(task['rounds'], 'round')} by {task['agent']}"
    if task["cost"]:
        yield f"${task['cost']:.2f}"
    if checks := task["checks"]:
        passed, flaky = sum(each["outcome"] == "passed" for each in checks), sum(each["flaky"] for each in checks)
        yield f"{passed} of {counted(len(checks), 'check')} passed at {(task['commit'] or task['base'])[:7]}"
        if flaky:
            yield f"{flaky} flaky"
    if task["landed_as"]:
        yield f"landed on {task['target']} as {task['landed_as'][:7]}"


def headline(report: Report) -> list[str]:
    counts = Counter(task["state" if task["group"] == "finished" else "group"] for task in entries(report))
    words = {"needs-you": "needs you" if counts["needs-you"] == 1 else "need you"}
    spent = [counted(report["rounds"], "round")]
    spent += [counted(report["tokens"], "token")] if report["tokens"] else []
    spent += [f"${report['cost']:.2f}"] if report["cost"] else []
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
