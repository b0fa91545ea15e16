import contextlib
import statistics
import sys
import threading
import time
from typing import NamedTuple

import psutil

from tests.support.repo import Repo

FLOOR = """
import click, pygit2, rich.console, rich.table
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519
from pydantic import BaseModel
for number in range(10):
    type(f"Model{number}", (BaseModel,), {"__annotations__": {"name": str, "count": int, "tags": list[str]}})
"""


class Row(NamedTuple):
    work: str
    ours: float
    # What it is compared with, and how long or large that is.
    unit: str
    theirs: float
    # The highest ratio that meets the target; None if there is no target.
    most: float | None
    measure: str = "ms"

    def __str__(self):
        work, ours, unit, theirs, most, measure = self
        verdict = "" if most is None else "met" if ours / theirs <= most else "**missed**"
        figures = f"{ours:,.1f} {measure} | {unit}: {theirs:,.1f} {measure} | {ours / theirs:.2f}"
        return f"| {work} | {figures} | {'' if most is None else f'{most:g}'} | {verdict} |"


def timed(call):
    began = time.perf_counter()
    call()
    return (time.perf_counter() - began) * 1000


def medians(*calls, runs=9, before=lambda: None):
    """Milliseconds for each call. They take turns, so that a noisy moment hits all alike; the first turn warms up."""
    turns = []
    for _ in range(runs + 1):
        before()
        turns.append([timed(call) for call in calls])
    return [statistics.median(column) for column in zip(*turns[1:], strict=True)]


def floor(repo: Repo):
    return lambda: repo.run(sys.executable, "-c", FLOOR)


def many_files(count):
    return {f"pkg{number // 100}/file{number}.txt": f"line {number}\n" * 20 for number in range(count)}


def peak_megabytes(repo, *args):
    """Of `git loop ARGS` and its children together, with the pages that they share counted once."""
    command, peak = repo.spawn(*args), 0
    threading.Thread(target=command.stdout.read, daemon=True).start()
    top = psutil.Process(command.pid)
    while command.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(each.memory_full_info().pss for each in (top, *top.children(recursive=True))))
        time.sleep(0.02)
    return peak / 2**20
