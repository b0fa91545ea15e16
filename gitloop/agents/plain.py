"""A worker that is a shell line: `--command`, or an agent that the user defined with one."""

from collections.abc import Callable

from gitloop.agents.agent import Agent, Settings, failure_of
from gitloop.agents.reports import LIMIT, read_report
from gitloop.agents.turn import Request, Turn
from gitloop.core.records.report import Report, Usage
from gitloop.sandbox import backends, supervise
from gitloop.sandbox.jobs import Job, shell


class Output:
    """The end of a program's stdout, in bounded memory."""

    def __init__(self) -> None:
        self._tail = bytearray()
        self._last_line = b""

    def add(self, lines: bytes) -> None:
        self._tail += lines
        self._tail += b"\n"
        del self._tail[: -LIMIT - 1]
        if written := lines.rstrip():
            self._last_line = written.rpartition(b"\n")[2]

    @property
    def text(self) -> str:
        text = self._tail.decode(errors="replace")
        if len(self._tail) > LIMIT:
            # Whole lines only: half a secret would not be recognised.
            text = f"[Only the last {LIMIT:,} bytes are kept.]\n" + text.partition("\n")[2]
        return text.strip()

    @property
    def ending(self) -> str:
        """The last line, and the rest of the JSON object or Markdown fence that it closes."""
        if self._last_line.strip() in (b"}", b"```"):
            return self._tail[self._tail.rfind(b"\n{") + 1 :].decode(errors="replace")
        return self._last_line.decode(errors="replace")


class Plain(Agent):
    resumes = False

    def __init__(self, name: str, line: str, settings: Settings) -> None:
        super().__init__(name, settings)
        self.line = line
        self.external = settings.external

    def cuts_network(self) -> bool:
        # One that needs a service shares that network with whatever it runs.
        return not self.external and backends.backend() is not None

    def take_turn(self, request: Request, *, should_stop: Callable[[Usage], bool]) -> Turn:
        env = dict(request.env)
        if request.model:
            env["GIT_LOOP_MODEL"] = request.model
        job = Job(
            argv=shell(self.line),
            cwd=request.cwd,
            log=request.log,
            timeout=request.timeout,
            confinement=self._confinement(request),
            stdin=request.prompt.encode(),
            env=env,
            lock=request.lock,
            services=request.services,
        )
        output = Output()
        usage = Usage()
        outcome = supervise.run(job, on_lines=output.add, should_stop=lambda: should_stop(usage))
        failure = self._with_refusals(failure_of(outcome, request), outcome)
        report = None
        if request.wants_report and not failure:
            report = read_report(output.ending) or Report(status="done")
        return Turn(
            text=output.text,
            report=report,
            conversation=None,
            usage=usage,
            failure=failure,
            seconds=outcome.seconds,
            argv=job.argv,
            enforced=outcome.enforced,
            model=request.model,
            refused=outcome.refused,
        )
