"""One turn of an agent: what is asked of it and what comes back."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from gitloop.agents.guidance import BaseFiles
from gitloop.core.records.report import Report, Usage
from gitloop.sandbox.jobs import Confinement


class Request(NamedTuple):
    prompt: str
    cwd: Path
    # Receives the full transcript.
    log: Path
    # A folder of ours, one for each task, that lasts from round to round.
    state: Path
    timeout: float
    # What the agent's commands may reach. The adapter adds what the client itself needs.
    confinement: Confinement | None
    model: str | None = None
    # The conversation to resume, and what it has used so far: some clients report running totals.
    conversation: str | None = None
    used: Usage | None = None
    read_only: bool = False
    # False for a free-form answer, as from an auditor.
    wants_report: bool = True
    env: Mapping[str, str] = {}
    lock: Path | None = None
    # Shell lines that start the project's private servers.
    services: tuple[str, ...] = ()
    # Where the project's own instructions come from.
    base: BaseFiles | None = None
    # A person sits at the client's own interface. The prompt is then only for a conversation that is yet to begin.
    paired: bool = False

    @property
    def offline(self) -> bool:
        """True if the agent's commands are not to have the whole network."""
        return self.confinement is not None and not self.confinement.network

    @property
    def reaches_nothing(self) -> bool:
        """True if they are to have no listed host or private service either."""
        return self.offline and not (self.services or (self.confinement and self.confinement.hosts))


class Failure(NamedTuple):
    kind: Literal["login", "limit", "credit", "lost-conversation", "timeout", "stopped", "error"]
    message: str
    # For a limit: when it lifts, in seconds since the epoch, if the client said.
    until: float | None = None


class Turn(NamedTuple):
    # The agent's last message.
    text: str
    # Its JSON report, if it gave a valid one.
    report: Report | None
    conversation: str | None
    # Of this turn alone.
    usage: Usage
    failure: Failure | None
    seconds: float
    # The command line that ran, and what confined it, for the evidence.
    argv: tuple[str, ...]
    enforced: str
    model: str | None = None
    # The hosts that it, or its commands, asked for in vain.
    refused: tuple[str, ...] = ()
