"""Run a job. Every program that we do not trust is started here.

A keeper process stands between us and each job. It owns the clock and the lock, and ends the job when we close its
lifeline, which the kernel does for us if we are killed. On Windows a job object does the keeper's work.
"""

import marshal
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from io import FileIO
from typing import NoReturn

from gitloop.base import locks
from gitloop.base.errors import Refused
from gitloop.base.posix_only import refuse_windows
from gitloop.sandbox import backends, logs, services
from gitloop.sandbox.job_spec import JobSpec, Result
from gitloop.sandbox.jobs import Job, Outcome

LONGEST_LINE = 4 << 20
# Set when the whole command is being given up: it stops every job, in every thread.
ABANDONED = threading.Event()
_POLL_SECONDS = 0.2
_KEEPER = f"{backends.FIND_PACKAGE}; from gitloop.sandbox.keeper import main; main(*sys.argv[2:])"


def run(
    job: Job, *, on_lines: Callable[[bytes], None] | None = None, should_stop: Callable[[], bool] = lambda: False
) -> Outcome:
    """Run `job` to its end. However this returns or raises, every process that the job started is gone.

    `on_lines` gets stdout in pieces of whole lines, each cut at LONGEST_LINE, without the last newline. A job
    killed by signal N has status 128 + N. Raises Refused when the job could not be started.
    """

    def stopping() -> bool:
        return ABANDONED.is_set() or should_stop()

    job = job._replace(argv=services.around(job.argv, job.services))
    with ExitStack() as stack:
        lock = None
        while job.lock and lock is None:
            try:
                lock = stack.enter_context(locks.hold(job.lock, wait=_POLL_SECONDS))
            except locks.Busy:
                if stopping():
                    logs.Writer(job.log).close()
                    return Outcome("stopped", 137, 0.0, "not started")
        if sys.platform == "win32":
            from gitloop.sandbox import windows_job

            with closing(_Lines(on_lines)) as lines:
                return windows_job.run(job, lines.feed, stopping)
        # A socket or a folder can vanish between our look at it and its mount. Nothing has run by then.
        for _ in range(3):
            if outcome := _attempt(job, lock, on_lines, stopping):
                return outcome
    reason = job.log.read_text(errors="replace").strip().rpartition("\n")[2]
    raise Refused(f"could not start {job.argv[0]}: {reason}", "git loop doctor")


def _attempt(
    job: Job, lock: int | None, on_lines: Callable[[bytes], None] | None, stopping: Callable[[], bool]
) -> Outcome | None:
    """Run `job` under a new keeper. Return None if it ended before its sandbox was up."""
    if sys.platform == "win32":
        refuse_windows()
    name = os.urandom(6).hex()
    scratch = os.path.join(backends.scratch_folder(), name) if job.confinement else ""
    began = time.monotonic()
    with ExitStack() as stack:
        log = stack.enter_context(closing(logs.Writer(job.log)))
        their_lifeline, lifeline = _pipe(stack)
        report, their_report = _pipe(stack)
        # The job's side sends the gateway its sockets over this.
        channel, their_channel = map(stack.enter_context, socket.socketpair())
        passed = [their_lifeline.fileno(), their_report.fileno(), their_channel.fileno()]
        # Without `site` it starts sooner; only Linux can find orphans without an installed package.
        flags = ["-I", "-S"] if sys.platform == "linux" else ["-I"]
        python = [sys.executable, *flags, "-c", _KEEPER, backends.PACKAGE_ROOT]
        # One pipe keeps stdout and stderr in order, when nobody needs them apart.
        stdin, stdout, stderr = subprocess.PIPE, subprocess.PIPE, subprocess.PIPE if on_lines else subprocess.STDOUT
        if job.interactive:
            from gitloop.sandbox import terminal

            screen, their_screen = stack.enter_context(terminal.opened())
            stdin = stdout = stderr = their_screen
        keeper = subprocess.Popen(
            [*python, *map(str, passed), scratch],
            bufsize=0,
            cwd="/",
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            pass_fds=passed if lock is None else [*passed, lock],
            start_new_session=True,
        )
        stack.enter_context(keeper)
        marker = f"GIT_LOOP_JOB_{name}"

        def end_if_asked() -> None:
            if stopping():
                lifeline.close()

        try:
            their_lifeline.close()
            their_report.close()
            their_channel.close()
            # The spec is built while the keeper's interpreter starts.
            from gitloop.sandbox import briefing

            access = briefing.network_access(job, channel, stack)
            spec = briefing.build_spec(job, marker, scratch, access)
            _send(spec, lifeline)
            if job.interactive:
                terminal.relay(screen, keeper.pid, log, report.fileno(), end_if_asked)
            else:
                _relay(keeper, job.stdin, log, _Lines(on_lines), report, end_if_asked)
        finally:
            lifeline.close()
            if keeper.wait() != 0:
                from gitloop.sandbox import orphans

                orphans.end_marked(marker)
                orphans.remove(scratch)
        said = report.readall()
    # With its keeper killed, nobody saw how the job ended, and that is never a pass.
    result: Result = marshal.loads(said) if said else ("exited", 137, time.monotonic() - began, "started")
    ending, status, seconds, notes = result
    if ending == "exited" and "started" not in notes:
        return None
    refused = tuple(access.gateway.refused) if access else ()
    return Outcome(ending, status, seconds, briefing.enforced(job, spec), refused)


def _pipe(stack: ExitStack) -> tuple[FileIO, FileIO]:
    read, write = os.pipe()
    return stack.enter_context(FileIO(read)), stack.enter_context(FileIO(write, "w"))


def _send(spec: JobSpec, lifeline: FileIO) -> None:
    with open(lifeline.fileno(), "wb", closefd=False) as file:
        marshal.dump(marshal.dumps(spec), file)  # type: ignore[arg-type]


class _Lines:
    """A buffer that hands on whole lines, many at a time, since a call for each would take minutes on a flood."""

    def __init__(self, on_lines: Callable[[bytes], None] | None) -> None:
        self._on_lines = on_lines
        self._line = bytearray()

    def feed(self, data: bytes) -> None:
        if not self._on_lines:
            return
        first, ended, rest = data.partition(b"\n")
        self._line += first[: LONGEST_LINE - len(self._line)]
        if ended:
            whole, more, unfinished = rest.rpartition(b"\n")
            self._on_lines(bytes(self._line + more + whole))
            self._line = bytearray(unfinished)

    def close(self) -> None:
        if self._line:
            self.feed(b"\n")


def _relay(
    keeper: "subprocess.Popen[bytes]",
    prompt: bytes,
    log: logs.Writer,
    lines: _Lines,
    report: FileIO,
    tick: Callable[[], None],
) -> None:
    """Feed the job and record what it prints, until the keeper reports and the pipes have run dry."""
    if sys.platform == "win32":
        refuse_windows()
    assert keeper.stdin and keeper.stdout
    stdin, stdout = keeper.stdin.fileno(), keeper.stdout.fileno()
    unsent = memoryview(prompt)
    os.set_blocking(stdin, False)
    watched = select.poll()
    watched.register(stdin, select.POLLOUT)
    for pipe in filter(None, (keeper.stdout, keeper.stderr, report)):
        watched.register(pipe, select.POLLIN)
    over = False
    due = 0.0
    # The end of a pipe cannot be waited for: the job may have handed it to a program that is not ours to end.
    while (ready := watched.poll(0 if over else _POLL_SECONDS * 1000)) or not over:
        for descriptor, _ in ready:
            if descriptor == report.fileno():
                over = True
                watched.unregister(descriptor)
            elif descriptor == stdin:
                try:
                    unsent = unsent[os.write(stdin, unsent) :]
                except BrokenPipeError:
                    unsent = unsent[:0]
                if not unsent:
                    watched.unregister(stdin)
                    keeper.stdin.close()
            elif data := os.read(descriptor, 1 << 16):
                log.write(data)
                if descriptor == stdout:
                    lines.feed(data)
            else:
                watched.unregister(descriptor)
        if not over and time.monotonic() >= due:
            tick()
            due = time.monotonic() + _POLL_SECONDS
    lines.close()


@contextmanager
def ctrl_c_ends_jobs() -> Iterator[None]:
    """Make Ctrl-C stop the jobs of every thread.

    Python interrupts only the main thread, which would then wait for the checks that other threads run.
    """
    on_main_thread = threading.current_thread() is threading.main_thread()
    if not on_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return

    def interrupt(*_: object) -> NoReturn:
        ABANDONED.set()
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
