"""Read a client's JSON events as they come. No line can crash it, and no tool output is ever searched."""

import json
import re
import time

from gitloop.agents.turn import Failure
from gitloop.core.records.report import Usage

# How long a client may go on retrying, in seconds, before we end the turn with the reason.
PATIENCE = 180.0
# How the services say that an account has nothing left to pay with. They say it under several HTTP statuses.
_NO_CREDIT = r"(?i)credit balance is too low|out of credits|insufficient.(quota|credits|balance)|^quota exceeded\. "


class StreamEvent:
    """Part of an event. What is missing, or of another type, reads as empty."""

    def __init__(self, value: object) -> None:
        self.value = value

    @classmethod
    def parse(cls, line: bytes) -> "StreamEvent":
        try:
            return cls(json.loads(line))
        except (ValueError, RecursionError):
            return cls(None)

    def __getitem__(self, key: str) -> "StreamEvent":
        return StreamEvent(self.value.get(key) if isinstance(self.value, dict) else None)

    @property
    def items(self) -> list["StreamEvent"]:
        return [StreamEvent(item) for item in self.value] if isinstance(self.value, list) else []

    @property
    def text(self) -> str:
        # JSON can hold half a surrogate pair, which could not be stored.
        return self.value.encode(errors="replace").decode() if isinstance(self.value, str) else ""

    @property
    def number(self) -> float:
        return self.value if isinstance(self.value, int | float) and 0 < self.value < 2**53 else 0

    def total(self, *keys: str) -> int:
        return sum(int(self[key].number) for key in keys)


class Stream:
    """What a client has said so far. An adapter overrides `read`, or `feed` if its client prints no JSON."""

    def __init__(self) -> None:
        # Whether the client said that its turn is over.
        self.finished = False
        self.text = ""
        self.conversation: str | None = None
        self.model: str | None = None
        self.usage = Usage()
        self.failure: Failure | None = None
        # What the client is retrying after, until it makes progress.
        self.obstacle: Failure | None = None
        self.hopeless = False
        self._since = 0.0

    @property
    def started(self) -> bool:
        return bool(self.conversation or self.text or self.obstacle)

    def feed_lines(self, lines: bytes) -> None:
        for line in lines.split(b"\n"):
            self.feed(line)

    def feed(self, line: bytes) -> None:
        event = StreamEvent.parse(line)
        if isinstance(event.value, dict):
            self.read(event)

    def read(self, event: StreamEvent) -> None:
        """Take in one event."""

    def poll(self) -> None:
        """Learn what the client leaves out of its events. Called every second, and at the end."""

    def retrying(self, obstacle: Failure, delay: float = 0) -> None:
        """Note that the client will retry in `delay` seconds. Once that takes it past PATIENCE, it is hopeless."""
        if self.obstacle is None:
            self._since = time.monotonic()
        self.obstacle = obstacle
        self.hopeless = time.monotonic() + delay - self._since > PATIENCE


def failure_for(status: float, message: str, until: float | None = None) -> Failure:
    """Return the failure that an HTTP status and the service's words stand for."""
    if status == 402 or re.search(_NO_CREDIT, message):
        return Failure("credit", message)
    if status == 429:
        return Failure("limit", message, until or None)
    return Failure("login" if status == 401 else "error", message)
