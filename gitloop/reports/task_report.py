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
            change = "added" if old is None else "deleted" if new is None else "changed"
            yield {"path": path, "change": change, "blob": new and new.oid}


def _trials(event: r.Event) -> Iterator[tuple[str, r.CheckRun]]:
    if trial := getattr(event, "trial", None):
        yield _CHECKED_ON.get(event.kind, "step"), trial
    if isinstance(event, r.Checked) and event.as_base:
        yield "checkpoint, with the base's tests", event.as_base


def _commands(task: Task) -> Iterator[Row]:
    """What the tool itself ran. A worker's own commands are in its transcript."""
    worker = task.started.worker
    for entry, _, _ in task.history:
        event, ran = entry.event, list[tuple[str, str | None, str]]()
        if isinstance(event, r.Configured):
            worker = event.worker
        elif isinstance(event, r.RoundEnded):
            ran = [("worker", worker.command or worker.agent or task.agent, event.outcome)]
        elif isinstance(event, r.Shipped):
            ran = [("ship", event.command, f"exit {event.status}")]
        results = (each for _, trial in _trials(event) for each in trial.results if not each.reused)
        for role, command, outcome in [*ran, *(("check", each.command, each.outcome) for each in results)]:
            yield {"time": entry.record.time, "as": role, "command": command, "outcome": outcome}


def _tests(task: Task) -> Iterator[Row]:
    for where, trial in (each for entry, _, _ in task.history for each in _trials(entry.event)):
        for result in trial.results:
            outcome = result.outcome + ", flaky" * result.flaky + ", reused" * result.reused
            place = {"on": where, "tree": trial.tree}
            yield {"check": result.name, **place, "outcome": outcome, "seconds": round(result.seconds, 1)}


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
    facts = {
        "State": report["state"],
        "Next": report["group"] != "finished" and code(report["next_command"]),
        "Target": code(report["target"]),
        "Scope": ", ".join(map(code, report["scope"])),
        "Checkpoint": report["commit"] and f"{code(report['commit'][:12])}, on {code(report['base'][:12])}",
        "Work": report["rounds"] and inline(spent + (f", ${report['cost']:.2f}" if report["cost"] else "")),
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
    def cell(key: str, value: Any) -> Any:
        if value and key in ("path", "command", "sha256"):
            return Code(value)
        return Code(value[:12]) if value and key in ("record", "tree", "blob") else value

    head = [{"sha256": "SHA-256"}.get(key, key.capitalize()) + ":" * (key in ("bytes", "seconds")) for key in rows[0]]
    return table(head, ([cell(*each) for each in row.items()] for row in rows))
