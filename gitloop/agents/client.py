"""One turn of an agent CLI. An adapter says how to call its client and read its events; the rest is here."""

import json
import os
import re
import shutil
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import ClassVar

from gitloop.agents import conversations, files, login, offline
from gitloop.agents.agent import Agent, Settings, failure_of
from gitloop.agents.entries import Entry
from gitloop.agents.home import Home, users_folder
from gitloop.agents.reports import read_report
from gitloop.agents.stream import Stream, StreamEvent
from gitloop.agents.turn import Failure, Request, Turn
from gitloop.base import hosts
from gitloop.core.records.report import Usage
from gitloop.sandbox import credentials, supervise
from gitloop.sandbox.jobs import Confinement, Job, Outcome

# On the command line, other users could see a prompt.
PROMPT_FILE = "prompt.md"
# For clients that can talk to any provider.
PROVIDER_VARIABLES = ("*_API_KEY", "ANTHROPIC_*", "OPENAI_*")
PROVIDER_HOSTS = (
    *("api.anthropic.com", "platform.claude.com", "api.openai.com", "auth.openai.com", "chatgpt.com", "openrouter.ai"),
    *("generativelanguage.googleapis.com", "api.deepseek.com", "api.mistral.ai", "api.x.ai", "api.groq.com"),
)
_BASE_URL = r"""(?i)(?:base_?url|api_?base|endpoint)\w*\\?["']?\s*[:=]\s*\\?["']?(https?://[^\s"'\\]+)"""


class Client(Agent):
    """An agent CLI that we know. Each has an adapter, which is a subclass of this."""

    # The client's own variables, which the sandbox lets through.
    variables: ClassVar[tuple[str, ...]]
    # Where its service usually is.
    hosts: ClassVar[tuple[str, ...]]
    # How it complains, before it starts a turn, of a conversation or a login that it does not have.
    lost: ClassVar[tuple[str, ...]] = ()
    logged_out: ClassVar[tuple[str, ...]] = ()
    # Whether it takes its prompt from stdin, and not from PROMPT_FILE.
    reads_stdin: ClassVar[bool] = True
    # Whether it can be given a shell to run all its commands with.
    takes_shell: ClassVar[bool] = False
    # Files in its state folder that it must be able to rewrite.
    rewrites: ClassVar[tuple[str, ...]] = ()
    # Whether one message of its comes as many events.
    speaks_in_pieces: ClassVar[bool] = False
    # A glob for its conversations' files in its state folder. Each one's name ends with the conversation's id.
    conversation_files: ClassVar[str | None] = None

    def __init__(self, name: str, program: tuple[str, ...], settings: Settings) -> None:
        super().__init__(name, settings)
        self.program = program
        self.external = True
        self.resumes = settings.history

    @abstractmethod
    def home(self, request: Request) -> Home: ...

    @abstractmethod
    def arguments(self, request: Request) -> list[str]: ...

    @abstractmethod
    def environment(self, request: Request) -> dict[str, str]: ...

    @abstractmethod
    def stream(self, request: Request) -> Stream: ...

    @staticmethod
    def describe(event: StreamEvent) -> Iterator[Entry]:
        """Yield what a person would want to read of one event."""
        yield Entry("printed", json.dumps(event.value))

    def written(self, request: Request) -> Mapping[str, bytes]:
        """Return the files to write into its state folder, by name."""
        return {} if self.reads_stdin else {PROMPT_FILE: request.prompt.encode()}

    def failure_in(self, status: int, stream: Stream) -> Failure | None:
        """Return the failure that the client reported, given its exit status."""
        return stream.failure

    def require_this_system(self) -> None:
        files.require_links()

    def cuts_network(self) -> bool:
        return self.takes_shell and offline.nests()

    def knows_its_hosts(self) -> bool:
        return not self.settings.whole_network

    def service_hosts(self, request: Request) -> list[str]:
        """Return its usual hosts, and each that a base URL names in its variables, its settings or a wrapper."""
        patterns = (*self.variables, *self.settings.variables)
        texts = [f"{name}={value}" for name, value in os.environ.items() if credentials.is_passed(name, patterns)]
        places = [*self.home(request).lent(), *self.needs()]
        places += [file for place in self.needs() for file in place.glob("*.json*")]
        texts += [files.tail(place).decode(errors="replace") for place in map(Path.resolve, places) if _is_small(place)]
        return [*self.hosts, *self.settings.hosts, *hosts.in_urls(" ".join(re.findall(_BASE_URL, "\n".join(texts))))]

    def offline_shell(self, request: Request) -> Path | None:
        """Return the shell for the client's commands, when they are to have no network."""
        wanted = self.takes_shell and request.offline and self.cuts_network()
        return request.state / "offline" / "bash" if wanted else None

    def greeting(self, request: Request) -> list[str]:
        """Return the first message of a paired turn, as one argument, unless it has a conversation to go on with."""
        brief = self.home(request).ours / PROMPT_FILE
        return (
            [] if request.conversation else [f"Read {brief}, the task that we will work on. Then ask me how to begin."]
        )

    def command_line(self, request: Request) -> tuple[str, ...]:
        return (*self.program, *self.arguments(self._settled(request)))

    def take_turn(self, request: Request, *, should_stop: Callable[[Usage], bool]) -> Turn:
        request = self._settled(request)
        home = self.home(request)
        earlier = conversations.sizes(home.ours, self.conversation_files if request.paired else None)
        is_kept = any(path.stem.endswith(request.conversation or "") for path in earlier)
        if request.paired and self.conversation_files and not is_kept:
            request = request._replace(conversation=None, used=None)
        if not self.resumes:
            home = home._replace(history=())
        stream = self.stream(request)
        argv = self.command_line(request)
        polled = time.monotonic()

        def watch() -> bool:
            nonlocal polled
            if time.monotonic() - polled > 1:
                polled = time.monotonic()
                home.share_logins()
                stream.poll()
                first_in_line.leave_once_refreshed()
            return should_stop(stream.usage) or stream.hopeless

        first_in_line = login.Queue(home.ours, home.logins, home.share_logins)
        written = dict(self.written(request))
        if request.paired:
            written[PROMPT_FILE] = request.prompt.encode()
        fixed = [path for path in home.open(written) if path.name not in self.rewrites]
        try:
            first_in_line.wait(lambda: should_stop(stream.usage))
            if shell := self.offline_shell(request):
                offline.write_shell(shell, home.ours, cut=self._cuts(request))
            env = {**request.env, **self.environment(request)}
            job = Job(
                argv=argv,
                cwd=request.cwd,
                log=request.log,
                timeout=request.timeout,
                confinement=self._widened(request, home, fixed),
                stdin=request.prompt.encode(),
                env=env,
                lock=request.lock,
                services=request.services,
                interactive=request.paired,
            )
            outcome = supervise.run(job, on_lines=stream.feed_lines, should_stop=watch)
            if request.paired:
                conversations.read_into(stream, home.ours, self.conversation_files, earlier)
            stream.poll()
        finally:
            home.close()
            first_in_line.leave()
        failure = self._with_refusals(self._failure(request, outcome, stream), outcome)
        lost = not self.resumes or (failure is not None and failure.kind == "lost-conversation")
        return Turn(
            text=stream.text,
            report=read_report(stream.text) if request.wants_report and not failure else None,
            conversation=None if lost else stream.conversation or request.conversation,
            usage=stream.usage,
            failure=failure,
            seconds=outcome.seconds,
            argv=argv,
            enforced=outcome.enforced + self._network_note(request),
            model=stream.model or request.model,
            refused=outcome.refused,
        )

    def salvage(self, request: Request) -> Turn:
        request = self._settled(request)
        stream = self.stream(request)
        stream.feed_lines(request.log.read_bytes())
        stream.poll()
        conversation = stream.conversation if self.resumes else None
        return super().salvage(request)._replace(conversation=conversation, usage=stream.usage)

    def _settled(self, request: Request) -> Request:
        """Return `request` with its model chosen, its state folder resolved, and no conversation unless it resumes."""
        if not (self.resumes and request.conversation):
            request = request._replace(conversation=None, used=None)
        return request._replace(state=request.state.resolve(), model=request.model or self.settings.model)

    def _widened(self, request: Request, home: Home, fixed: list[Path]) -> Confinement | None:
        """Return the request's confinement, with what the client itself needs. The `fixed` files stay read-only."""
        asked = self._confinement(request)
        if asked is None:
            return None
        shell = self.offline_shell(request)
        needed = [*self.needs(), *home.lent()]
        if shell:
            needed.append(shell.parent)
        return asked._replace(
            writable=(*asked.writable, home.ours),
            read_only=(*asked.read_only, *fixed),
            readable=(*asked.readable, *(path for path in needed if path.exists())),
            variables=(*asked.variables, *self.variables),
        )

    def needs(self) -> list[Path]:
        """Return what it must read, beside its state folder: its program, and the client behind a wrapper."""
        paths = []
        for found in filter(None, map(shutil.which, (self.program[0], self.settings.like or self.name, "node"))):
            real = Path(found).resolve()
            packages = [folder for folder in real.parents if folder.name == "node_modules"]
            paths.append(packages[-1] if packages else real)
            paths += _installed_at_home(Path(found))
        return paths

    def _failure(self, request: Request, outcome: Outcome, stream: Stream) -> Failure | None:
        if request.paired:
            return failure_of(outcome, request)
        if outcome.ending != "exited":
            stuck = stream.hopeless or outcome.ending == "timeout"
            if stuck and stream.obstacle:
                return stream.obstacle
            return failure_of(outcome, request)
        failure = self.failure_in(outcome.status, stream) or failure_of(outcome, request)
        if not stream.started:
            # It never began, so the log holds only its own complaint.
            lines = files.tail(request.log).decode(errors="replace").strip().splitlines()
            said = "\n".join(lines[-20:])
            if request.conversation and any(words in said for words in self.lost):
                return Failure("lost-conversation", f"{self.name} no longer has conversation {request.conversation}")
            if any(words in said for words in self.logged_out):
                failure = Failure("login", "it found no login")
            failure = failure or Failure("error", f"{self.name} did not start a turn")
            return failure._replace(message=f"{failure.message}: {said}" if said else failure.message)
        if failure is None and not stream.finished:
            return Failure("error", f"{self.name} ended in mid-turn")
        return failure

    def _network_note(self, request: Request) -> str:
        if not request.offline:
            return ""
        if self._cuts(request):
            return f"; {self.name} reaches its service, but its commands have no network and it has no web tools"
        if self.knows_its_hosts():
            return f"; {self.name} has no web tools"
        return f"; the commands of {self.name} could not be kept off the network"


def _is_small(path: Path) -> bool:
    return path.is_file() and path.stat().st_size < 1 << 18


def _installed_at_home(program: Path) -> list[Path]:
    """Return the folders inside a client's own, such as ~/.codex/packages, through which `program` leads."""
    clients = [
        users_folder("CODEX_HOME", ".codex"),
        users_folder("CLAUDE_CONFIG_DIR", ".claude"),
        Path.home() / ".codex",
    ]
    steps = [program, program.resolve()]
    for _ in range(8):
        if program.is_symlink():
            program = Path(os.path.normpath(program.parent / os.readlink(program)))
            steps.append(program)
    return [folder for step in steps for folder in step.parents if folder.parent in clients]


def pointer_to(prompt: Path) -> str:
    return f"Your instructions are in the file {prompt}. Read all of it, then do as it says."


def option(flag: str, value: str | None) -> list[str]:
    """Return `flag=value` if there is a value. It is one word, so that no value can be taken for a flag."""
    return [f"{flag}={value}"] if value else []
