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
    redactor = ledger.project.redactor
    text = "".join(logs.clipped(path, redactor, 1_000_000) for path in _files(ledger)[-1:])
    # A colour may have stood in the middle of a secret.
    return text if (plain := uncoloured(text)) == text else redactor.text(plain)


def follow(ledger: TaskLedger) -> Iterator[str]:
    """Whole lines of the last round and of each that follows, until the task stops running."""
    redactor, past = ledger.project.redactor, set(_files(ledger)[:-1])
    places: dict[Path, int] = {}
    # A key spans lines, so each piece is redacted with what came before it in view.
    before = ""
    while True:
        running = ledger.state(ledger.load()) == "running"
        for path in (each for each in _files(ledger) if each not in past):
            with path.open("rb") as file:
                file.seek(places.get(path, 0))
                data = file.read()
            data = data[: data.rfind(b"\n") + 1] if running else data
            places[path] = places.get(path, 0) + len(data)
            if text := uncoloured(data.decode(errors="replace")):
                yield redactor.text(before + text, start=len(before)).removesuffix("\n")
                before = (before + text)[-redactor.reach :]
        if not running:
            return
        time.sleep(0.2)
