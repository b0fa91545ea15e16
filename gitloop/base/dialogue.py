"""Ask a program that drops its unanswered questions when its stdin closes."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from gitloop.base.programs import child_environment


def ask(argv: Sequence[str], question: bytes, answers: Callable[[bytes], bool], timeout: float) -> bytes | None:
    """Send `question` to a program, and return the first line of its output that `answers` accepts.

    Return None if no such line comes in time. Either way, the program is then ended.
    """
    if sys.platform == "win32":
        return None
    pipe = subprocess.PIPE
    with subprocess.Popen(
        argv, bufsize=0, env=child_environment(), stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, process_group=0
    ) as child:
        assert child.stdin and child.stdout

        def end() -> None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)

        timer = threading.Timer(timeout, end)
        timer.start()
        try:
            with suppress(BrokenPipeError):
                child.stdin.write(question)
            return next(filter(answers, child.stdout), None)
        finally:
            timer.cancel()
            end()
