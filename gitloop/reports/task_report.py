"""One task's report, with its ledgers for people. All of it is derived from the records each time."""

from collections.abc import Iterator
from typing import Any

from gitloop.base.markdown import Code, code, document, fenced, inline, section, table
from gitloop.base.text import counted
from gitloop.core.records import task as r
from gitloop.core.task import Task
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.review.pack_text import claimed
from gitloop.tasks import status

Row = dict[str, Any]

_CHECKED_ON = {"checked": "checkpoint", "landing": "merge", "collected": "merge", "rechecked": "later tip"}


def of_task(project: Project, name: str) -> dict[str, Any]:
    ledger = TaskLedger.named(project, name)
    task = ledger.load()
    claims = task.last_round.report if task.last_round else None
    return {
        **status.of_task(ledger, task),
        "brief": task.started.brief,
        "claims": claims.model_dump() if claims else None,
        "evidence_ref": ledger.evidence.ref,
        "ledgers": {
            "artifacts": list(_artifacts(project, task)),
            "commands": list(_commands(task)),
            "tests": list(_tests(task)),
            "evidence": list(_evidence(ledger, task)),
            "provenance": list(_provenance(task)),
        },
    }


def _artifacts(project: Project, task: Task) -> Iterator[Row]:
    store = project.store
    if store.has(task.base) and store.has(task.commit):
        for path, (old, new) in store.changes(store.tree(task.base), store.tree(task.commit)).items():
            if old is None:
                change = "added"
            elif new is None:
                change = "deleted"
            else:
                change = "changed"
            yield {"path": path, "change": change, "blob": new and new.oid}


def _check_runs(event: r.Event) -> Iterator[tuple[str, r.CheckRun]]:
    """Yield each run of checks that a record holds, after the words for what it ran on."""
    if check_run := getattr(event, "trial", None):
        yield _CHECKED_ON.get(event.kind, "step"), check_run
    if isinstance(event, r.Checked) and event.as_base:
        yield "checkpoint, with the base's tests", event.as_base


def _commands(task: Task) -> Iterator[Row]:
    """Yield the commands that the tool itself ran. A worker's own commands are in its transcript."""
    worker = task.started.worker
    for entry, _, _ in task.history:
        event = entry.event
        ran: list[tuple[str, str | None, str]] = []
        if isinstance(event, r.Configured):
            worker = event.worker
        elif isinstance(event, r.RoundEnded):
            ran = [("worker", worker.command or worker.agent or task.agent, event.outcome)]
        elif isinstance(event, r.Shipped):
            ran = [("ship", event.command, f"exit {event.status}")]
        for _, check_run in _check_runs(event):
            ran += [("check", result.command, result.outcome) for result in check_run.results if not result.reused]
        for role, command, outcome in ran:
            yield {"time": entry.record.time, "as": role, "command": command, "outcome": outcome}


def _tests(task: Task) -> Iterator[Row]:
    for entry, _, _ in task.history:
        for where, check_run in _check_runs(entry.event):
            for result in check_run.results:
                flaky = ", flaky" if result.flaky else ""
                reused = ", reused" if result.reused else ""
                yield {
                    "check": result.name,
                    "on": where,
                    "tree": check_run.tree,
                    "outcome": result.outcome + flaky + reused,
                    "seconds": round(result.seconds, 1),
                }


def _evidence(ledger: TaskLedger, task: Task) -> Iterator[Row]:
    faults = ledger.evidence.faults(task.manifest)
    for file in task.manifest:
        here = "missing or changed" if file in faults else "intact"
        yield {"path": file.path, "bytes": file.size, "sha256": file.sha256, "here": here}


def _provenance(task: Task) -> Iterator[Row]:
    for step in status.transitions(task):
        yield {"record": step["record"], "time": step["time"], "signer": step["actor"], "what": step["reason"]}


def markdown(report: dict[str, Any]) -> str:
    spent = f"{counted(report['rounds'], 'round')} by {report['agent']}, {counted(report['tokens'], 'token')}"
    if report["cost"]:
        spent += f", ${report['cost']:.2f}"
    facts = {
        "State": report["state"],
        "Next": report["group"] != "finished" and code(report["next_command"]),
        "Target": code(report["target"]),
        "Scope": ", ".join(map(code, report["scope"])),
        "Checkpoint": report["commit"] and f"{code(report['commit'][:12])}, on {code(report['base'][:12])}",
        "Work": report["rounds"] and inline(spent),
        "Accepted by": inline(", ".join(report["accepted_by"])),
        "Override": inline(report["override"] or ""),
        "Landed as": report["landed_as"] and code(report["landed_as"][:12]),
        "Evidence": code(f"git show {report['evidence_ref']}:PATH"),
    }
    claims = report["claims"] or {}
    return document(
        f"# {inline(report['name'])}",
        "\n".join(f"- {label}: {text}" for label, text in facts.items() if text),
        section("Why", report["reason"] and fenced(report["reason"])),
        section("Goal", fenced(report["goal"])),
        section("Brief", report["brief"] and fenced(report["brief"])),
        section("Undelivered feedback", *map(fenced, report["feedback"])),
        section(
            "The worker claims",
            claims.get("summary", "") and fenced(claims["summary"]),
            "\n".join(f"- {inline(line[0].upper() + line[1:])}" for line in claimed(claims)),
        ),
        *(section(title.capitalize(), _table(rows)) for title, rows in report["ledgers"].items() if rows),
    )


def _table(rows: list[Row]) -> str:
    cells = ([_cell(key, value) for key, value in row.items()] for row in rows)
    return table([_heading(key) for key in rows[0]], cells)


def _heading(key: str) -> str:
    title = "SHA-256" if key == "sha256" else key.capitalize()
    return f"{title}:" if key in ("bytes", "seconds") else title


def _cell(key: str, value: Any) -> Any:
    if value and key in ("path", "command", "sha256"):
        return Code(value)
    if value and key in ("record", "tree", "blob"):
        return Code(value[:12])
    return value
