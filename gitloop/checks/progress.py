"""How far a long check has come, read from its log as it grows."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from gitloop.base import clock
from gitloop.base.text import counted, one_line
from gitloop.checks.test_output import OutputReader
from gitloop.core.test_results import count
from gitloop.sandbox.jobs import Job

# In seconds: the first report, and the longest time between two.
_FIRST, _LONGEST = 5, 60
_LINE = 4096


class Progress:
    def __init__(self, job: Job, say: Callable[[str], None], now: Callable[[], float] = time.monotonic) -> None:
        self._job, self._say, self._now = job, say, now
        self._began = now()
        self._due: float = _FIRST
        self._reader = OutputReader()
        self._read = 0

    def report_if_due(self) -> None:
        seconds = self._now() - self._began
        if seconds < self._due:
            return
        self._due = seconds + min(seconds, _LONGEST)
        self._read_on()
        tests = count(self._reader.result())
        facts = [clock.length(seconds)]
        if tests.ran or tests.skipped:
            facts.append(f"{counted(tests.ran + tests.skipped, 'test')} so far")
        if tests.failed:
            facts.append(f"{tests.failed:,} failed")
        task = self._job.env.get("GIT_LOOP_TASK", "git loop")
        self._say(f"{task}: {', '.join(facts)}: {one_line(self._job.argv[-1], 50)}")

    def _read_on(self) -> None:
        with suppress(OSError), self._job.log.open("rb") as file:
            file.seek(self._read)
            for line in iter(partial(file.readline, _LINE), b""):
                if len(line) < _LINE and not line.endswith(b"\n"):
                    break  # It is still being written.
                self._reader.feed(line)
                self._read += len(line)


def reporting(job: Job, say: Callable[[str], None], stopping: Callable[[], bool]) -> Callable[[], bool]:
    """Return `stopping`, which a running job asks several times a second, with the reports added."""
    progress = Progress(job, say)

    def should_stop() -> bool:
        progress.report_if_due()
        return stopping()

    return should_stop
