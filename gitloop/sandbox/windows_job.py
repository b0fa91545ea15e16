"""Running a job on Windows, which has no sandbox of ours. No other system imports this."""

import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import IO

from gitloop.base import windows
from gitloop.base.programs import child_environment
from gitloop.sandbox import backends, logs
from gitloop.sandbox.jobs import NOTHING_ENFORCED, Job, Outcome

assert sys.platform == "win32"


def run(job: Job, on_stdout: Callable[[bytes], None], stopping: Callable[[], bool]) -> Outcome:
    if job.confinement:
        backends.require()
    env = child_environment(job.env)
    line = windows.command(job.argv, env)
    printed = queue.Queue[tuple[bytes, bool]](64)
    pipe = subprocess.PIPE

    def relay() -> None:
        with suppress(queue.Empty):
            data, is_stdout = printed.get(timeout=0.01)
            log.write(data)
            if is_stdout:
                on_stdout(data)

    with closing(logs.Writer(job.log)) as log:
        # A console of its own keeps Ctrl-C, and the user's terminal, away from it.
        hidden = subprocess.CREATE_NO_WINDOW
        with windows.started(
            line, 0, hidden, cwd=job.cwd, env=env, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe
        ) as child:
            _thread(_feed, child.stdin, job.stdin)
            outputs = (child.stdout, child.stderr)
            readers = [_thread(_drain, output, output is child.stdout, printed) for output in outputs]
            outcome = _wait(child, job.timeout, relay, stopping)
        # The end of a pipe may never come: the job may have handed it to a program that is not ours to end.
        patience = time.monotonic() + 2
        while (any(reader.is_alive() for reader in readers) and time.monotonic() < patience) or not printed.empty():
            relay()
    return outcome


def _wait(
    child: "subprocess.Popen[bytes]", timeout: float, relay: Callable[[], None], stopping: Callable[[], bool]
) -> Outcome:
    began = time.monotonic()
    due = 0.0
    while True:
        # The clock first: a job that beat it is then always seen to have ended.
        seconds = time.monotonic() - began
        if (status := child.poll()) is not None:
            return Outcome("exited", status, seconds, NOTHING_ENFORCED)
        if seconds >= timeout:
            return Outcome("timeout", 137, seconds, NOTHING_ENFORCED)
        if seconds >= due:
            if stopping():
                return Outcome("stopped", 137, seconds, NOTHING_ENFORCED)
            due = seconds + 0.2
        relay()


def _thread(work: Callable[..., None], *arguments: object) -> threading.Thread:
    """Start `work` in a thread. Windows cannot poll a pipe, so each pipe has one."""
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _feed(pipe: IO[bytes], data: bytes) -> None:
    with suppress(OSError), pipe:  # The job need not read it.
        while data:
            data = data[pipe.write(data) :]


def _drain(pipe: IO[bytes], is_stdout: bool, printed: "queue.Queue[tuple[bytes, bool]]") -> None:
    with pipe:
        while data := pipe.read(1 << 16):
            printed.put((data, is_stdout))
