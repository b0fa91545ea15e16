"""Reading a worker's full transcript, which stays in this clone."""

import time
from collections.abc import Iterator
from pathlib import Path

from gitloop.base.text import uncoloured
from gitloop.ledger.tasks import TaskLedger
from gitloop.sandbox import logs


def _files(ledger: TaskLedger) -> list[Path]:
    return sorted(ledger.local.folder.glob("round-*.log"), key=lambda path: path.stat().st_mtime_ns)


def latest(ledger: TaskLedger) -> str:
    """Return the last round's transcript, redacted and without colours."""
    redactor = ledger.project.redactor
    text = "".join(logs.clipped(path, redactor, 1_000_000) for path in _files(ledger)[-1:])
    plain = uncoloured(text)
    # A colour may have stood in the middle of a secret.
    return text if plain == text else redactor.text(plain)


def follow(ledger: TaskLedger) -> Iterator[str]:
    """Yield whole lines of the last round and of each that follows, until the task stops running."""
    redactor = ledger.project.redactor
    past = set(_files(ledger)[:-1])
    offsets: dict[Path, int] = {}
    # A key spans lines, so each piece is redacted with what came before it in view.
    before = ""
    while True:
        running = ledger.state(ledger.load()) == "running"
        for path in _files(ledger):
            if path in past:
                continue
            with path.open("rb") as file:
                file.seek(offsets.get(path, 0))
                data = file.read()
            if running:
                data = data[: data.rfind(b"\n") + 1]
            offsets[path] = offsets.get(path, 0) + len(data)
            if text := uncoloured(data.decode(errors="replace")):
                yield redactor.text(before + text, start=len(before)).removesuffix("\n")
                before = (before + text)[-redactor.reach :]
        if not running:
            return
        time.sleep(0.2)
