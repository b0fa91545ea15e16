"""Forks that share the reading of thousands of ledgers, since a signature check holds the interpreter's lock."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")

# Fewer than this are done sooner than a pool starts.
WORTH_FORKING = 200
_work: Callable[[str], Any]


def each(work: Callable[[str], T], names: Sequence[str]) -> list[T]:
    """Return `work(name)` for each name, in order. `work` must only read, and give results that can be pickled."""
    global _work
    cores = min(os.cpu_count() or 1, 4)
    if len(names) < WORTH_FORKING or cores < 2 or sys.platform != "linux" or threading.active_count() > 1:
        return [work(name) for name in names]
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    _work = work
    with ProcessPoolExecutor(cores, get_context("fork")) as pool:
        return list(pool.map(_call, names, chunksize=50))


def _call(name: str) -> Any:
    return _work(name)
