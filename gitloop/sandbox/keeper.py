"""The keeper: the process between us and a job. It outlives us just long enough to end all that the job started.

It starts once for each job, so it and all it imports keep clear of slow modules such as typing, enum and pathlib.
"""

from __future__ import annotations

import marshal
import os
import select
import sys
import time

from gitloop.base.posix_only import refuse_windows
from gitloop.sandbox import orphans

if sys.platform == "win32":
    refuse_windows()

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from typing import NoReturn

    from gitloop.sandbox.job_spec import JobSpec, Result
    from gitloop.sandbox.jobs import Ending
else:
    import _signal as signal

# Setting up is not on the job's clock, but may not last for ever: it can include copying a cache.
_SETUP_SECONDS = 900
_NOTES, _CHANNEL = 3, 4


def main(lifeline: str, report: str, channel: str, scratch: str) -> NoReturn:
    """Read a spec from the descriptor `lifeline`, run its job, write the result to `report`, and remove `scratch`."""
    # Signals become bytes on a pipe, so none can interrupt the clearing up.
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    orphans.adopt_orphans()
    try:
        with open(int(lifeline), "rb", closefd=False) as file:
            spec = marshal.loads(marshal.load(file))
        os.write(int(report), marshal.dumps(_keep(spec, int(lifeline), signals, int(channel))))
    except (EOFError, BrokenPipeError):
        pass  # Nobody is left to tell.
    finally:
        orphans.remove(scratch)
    os._exit(0)


def _keep(spec: JobSpec, lifeline: int, signals: int, channel: int) -> Result:
    """Run the job until it exits, times out or is stopped, then end every process that it left."""
    notes, their_notes = os.pipe()
    child = os.fork()
    if child == 0:
        _become_job(spec, their_notes, channel)
    os.close(channel)
    os.close(their_notes)
    watched = select.poll()
    for descriptor in (lifeline, signals, notes):
        watched.register(descriptor, select.POLLIN)
    heard = ""
    stop = False
    began = time.monotonic()
    deadline = began + _SETUP_SECONDS
    ending: Ending
    try:
        while True:
            # Read the clock first and look for an ending second: a job that beat the clock is then always seen.
            now = time.monotonic()
            status = orphans.reap(child)
            if status is not None:
                ending = "exited"
                break
            if stop or now >= deadline:
                ending = "stopped" if stop else "timeout"
                os.kill(child, signal.SIGKILL)
                break
            for descriptor, _ in watched.poll(min(deadline - now, 3600) * 1000):
                data = os.read(descriptor, 4096)
                if descriptor != notes:
                    if descriptor == lifeline or set(data) != {signal.SIGCHLD}:
                        stop = True
                    continue
                heard += data.decode(errors="replace")
                if not data or "started" in heard:
                    watched.unregister(notes)
                    began = time.monotonic()
                    deadline = began + spec["timeout"]
    finally:
        orphans.end_all(child, spec["marker"])
    if "started" not in heard:
        heard += os.read(notes, 4096).decode(errors="replace")
    return ending, 137 if status is None else status, max(0.0, now - began), heard


def _become_job(spec: JobSpec, notes: int, channel: int) -> NoReturn:
    try:
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.setsid()
        # Neither the lock nor the report may reach the job.
        spare = max(map(int, os.listdir("/dev/fd"))) + 1
        os.dup2(channel, spare)
        os.dup2(notes, _NOTES)
        os.set_inheritable(_NOTES, True)
        os.dup2(spare, _CHANNEL, inheritable=False)
        os.closerange(_CHANNEL + 1, spare + 1)
        if spec["backend"]:
            from gitloop.sandbox.enter import enter

            enter(spec, _CHANNEL)
        os.chdir(spec["cwd"])
        os.execve(spec["argv"][0], spec["argv"], spec["env"])
    except BaseException as error:
        print(error, file=sys.stderr, flush=True)
    os._exit(126)
