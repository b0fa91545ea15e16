"""Reading a worker's full transcript, which stays in this clone."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from gitloop.agents import catalog
from gitloop.agents.entries import Entry, Reader
from gitloop.agents.reports import read_report
from gitloop.base.text import one_line, uncoloured
from gitloop.core.records.task import RoundBegan
from gitloop.core.task import Task
from gitloop.ledger.tasks import TaskLedger
from gitloop.sandbox import logs

# How much of a tool's output is shown, in lines.
_OUTPUT_LINES = 6


def _files(ledger: TaskLedger) -> list[Path]:
    return sorted(ledger.local.folder.glob("round-*.log"), key=lambda path: path.stat().st_mtime_ns)


def latest(ledger: TaskLedger) -> str:
    """Return the last round's transcript, redacted and without colours."""
    redactor = ledger.project.redactor
    text = "".join(logs.clipped(path, redactor, 1_000_000) for path in _files(ledger)[-1:])
    plain = uncoloured(text)
    # A colour may have stood in the middle of a secret.
    return text if plain == text else redactor.text(plain)


def entries(ledger: TaskLedger) -> list[Entry]:
    """Return the last round as a person reads it, redacted and without colours."""
    return list(_read(ledger, follow=False))


def follow(ledger: TaskLedger) -> Iterator[Entry]:
    """Yield the entries of the last round and of each that follows, until the task stops running."""
    return _read(ledger, follow=True)


def _read(ledger: TaskLedger, *, follow: bool) -> Iterator[Entry]:
    redactor = ledger.project.redactor
    # A key spans lines, so each entry is redacted with what came before it in view.
    before = ""
    for entry in _unredacted(ledger, follow=follow):
        for part in _with_report(entry):
            text = uncoloured(part.text).rstrip()
            shown = redactor.text(before + text, start=len(before))
            before = f"{before}{text}\n"[-redactor.reach :]
            if shown or part.label or part.failed:
                yield part._replace(text=shown, label=redactor.text(part.label))


def _unredacted(ledger: TaskLedger, *, follow: bool) -> Iterator[Entry]:
    past = set(_files(ledger)[:-1])
    offsets: dict[Path, int] = {}
    reader = Reader(None)
    while True:
        running = follow and ledger.state(ledger.load()) == "running"
        for path in _files(ledger):
            if path in past:
                continue
            if path not in offsets:
                yield from reader.close()
                past.update(offsets)
                reader = catalog.reader(_writer(ledger.load(), path), ledger.project.config)
                offsets[path] = 0
            with path.open("rb") as file:
                file.seek(offsets[path])
                data = file.read()
            if running:
                data = data[: data.rfind(b"\n") + 1]
            offsets[path] += len(data)
            if data:
                yield from reader.feed(data)
        if not running:
            yield from reader.close()
            return
        time.sleep(0.2)


def _writer(task: Task, log: Path) -> str:
    """Return the agent that wrote a log, which is named after its round's first record."""
    for entry, _, _ in task.history:
        if isinstance(entry.event, RoundBegan) and log.stem.endswith(entry.oid[:8]):
            return entry.event.agent
    return ""


def _with_report(entry: Entry) -> Iterator[Entry]:
    """Yield the entry and, if it is a message whose last line is a report, that report in words."""
    words, _, last = entry.text.rstrip().rpartition("\n")
    report = read_report(last) if entry.kind == "said" and last.startswith("{") else None
    if report is None:
        yield entry
        return
    yield entry._replace(text=words)
    notes = {"Unfinished": report.unfinished, "Risk": report.risks, "Check by hand": report.manual_checks}
    rows = [f"{title}: {note}" for title, listed in notes.items() for note in listed]
    yield Entry("report", "\n".join([report.summary, *rows]), label=report.status)


def lines(entry: Entry) -> list[str]:
    """Return an entry as lines of plain text. Of a tool's output, only the ends are shown."""
    rows = entry.text.splitlines()
    match entry.kind:
        case "tool":
            return [f"> {entry.label}: {one_line(entry.text, 200)}" + (" ..." if len(rows) > 1 else "")]
        case "output":
            half = _OUTPUT_LINES // 2
            if len(rows) > _OUTPUT_LINES + 1:
                rows[half:-half] = [f"[{len(rows) - _OUTPUT_LINES:,} more lines]"]
            if entry.failed:
                rows.append("[failed]")
            return [f"  {row[:200]}" for row in rows]
        case "error" | "thought" | "report":
            return f"{entry.label or entry.kind}: {entry.text}".splitlines()
    return rows


def as_text(shown: Iterable[Entry]) -> str:
    return "\n".join(line for entry in shown for line in lines(entry))
