"""The one door for programs that we do not trust."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Literal

from gitloop.process import locks
from gitloop.process.jobs import Job, Outcome
from gitloop.process.programs import child_environment


def run(
    job: Job, *, on_line: Callable[[bytes], None] | None = None, should_stop: Callable[[], bool] | None = None
) -> Outcome:
    """Run `job` to its end. `on_line` gets each line of stdout, without its newline."""
    argv = list(job.argv)
    if limits := job.confinement:
        wrap = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]
        wrap += ["--unshare-all", "--die-with-parent", *(["--share-net"] if limits.network else [])]
        for flag, paths in (("--ro-bind-try", limits.readable), ("--bind", limits.writable)):
            wrap += [word for path in paths for word in (flag, str(path), str(path))]
        argv = [*wrap, "--", *argv]
    ending: Literal["exited", "timeout", "stopped"] = "exited"
    job.log.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        if job.lock:
            stack.enter_context(locks.hold(job.lock))
        stdin, stdout = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(2))
        log = stack.enter_context(job.log.open("wb"))
        stdin.write(job.stdin)
        stdin.seek(0)
        start, env = time.monotonic(), child_environment(job.env)
        child = subprocess.Popen(argv, cwd=job.cwd, env=env, stdin=stdin, stdout=stdout, stderr=log, process_group=0)
        while child.poll() is None and ending == "exited":
            time.sleep(0.01)
            if time.monotonic() - start > job.timeout:
                ending = "timeout"
            elif should_stop and should_stop():
                ending = "stopped"
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        stdout.seek(0)
        for line in stdout:
            log.write(line)
            if on_line:
                on_line(line.removesuffix(b"\n"))
    return Outcome(ending, child.wait(), time.monotonic() - start, "bubblewrap: writes" if limits else "no sandbox")
