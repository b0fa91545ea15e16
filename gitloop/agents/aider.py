"""The adapter for aider: a profile, written from its documentation."""

import re
from collections.abc import Callable

from gitloop.agents.agent import Settings
from gitloop.agents.client import PROMPT_FILE, PROVIDER_HOSTS, PROVIDER_VARIABLES, Client, option
from gitloop.agents.home import Home, users_folder
from gitloop.agents.plain import Output
from gitloop.agents.stream import Stream, failure_for
from gitloop.agents.turn import Request, Turn
from gitloop.base.files import delete
from gitloop.core.records.report import Usage

_STATUSES = {b"AuthenticationError": 401, b"RateLimitError": 429}


class Aider(Client):
    variables = ("AIDER_*", *PROVIDER_VARIABLES)
    hosts = PROVIDER_HOSTS
    reads_stdin = False

    def __init__(self, name: str, program: tuple[str, ...], settings: Settings) -> None:
        super().__init__(name, program, settings._replace(history=False))

    def home(self, request: Request) -> Home:
        return Home(users_folder("HOME", ""), request.state / "aider")

    def arguments(self, request: Request) -> list[str]:
        ours = self.home(request).ours
        words = ["--yes-always", "--no-auto-commits", "--no-dirty-commits", "--no-gitignore", "--no-check-update"]
        words += ["--no-pretty", "--no-stream", "--no-analytics", "--no-detect-urls", "--no-suggest-shell-commands"]
        words += [f"--input-history-file={ours / 'input'}", f"--chat-history-file={ours / 'chat.md'}"]
        if request.read_only:
            words += ["--dry-run"]
        return [*words, f"--message-file={ours / PROMPT_FILE}", *option("--model", request.model)]

    def environment(self, request: Request) -> dict[str, str]:
        # A wrapped line would break the report.
        return {"COLUMNS": "100000"}

    def stream(self, request: Request) -> Stream:
        return _Stream()

    def take_turn(self, request: Request, *, should_stop: Callable[[Usage], bool]) -> Turn:
        turn = super().take_turn(request, should_stop=should_stop)
        if not request.read_only:
            # No option moves this cache out of the checkout.
            for cache in request.cwd.glob(".aider.tags.cache.v*"):
                delete(cache)
        return turn


class _Stream(Stream):
    """aider's plain text output. It exits 0 after an error, and prints a count of tokens after each answer."""

    def __init__(self) -> None:
        super().__init__()
        self._output = Output()

    @property
    def started(self) -> bool:
        return self.finished or self.failure is not None

    def feed(self, line: bytes) -> None:
        self._output.add(line)
        if error := re.match(rb"litellm\.(\w+Error)", line):
            self.failure = failure_for(_STATUSES.get(error[1], 0), line.decode(errors="replace"))
        elif line.startswith(b"Tokens: "):
            self.finished = True
            self.failure = None
            self.text = self._output.text
