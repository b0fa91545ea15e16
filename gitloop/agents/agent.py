"""The interface that every agent has, and its settings from the user's git config."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from gitloop.agents.turn import Failure, Request, Turn
from gitloop.base.text import listing
from gitloop.core.records.report import Usage
from gitloop.sandbox.jobs import Confinement, Outcome


class Settings(NamedTuple):
    """The `loop.agent.NAME.*` keys."""

    like: str | None = None
    command: str | None = None
    model: str | None = None
    # By complexity: LOW, MED, HIGH.
    models: Mapping[str, str] = {}
    history: bool = True
    external: bool = True
    state: tuple[Path, ...] = ()
    variables: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    # The user has let its commands have the whole network, where they cannot be cut off.
    whole_network: bool = False


class Agent(ABC):
    # Whether it calls an outside service.
    external: bool
    # Whether `Turn.conversation` can be handed back in the next request.
    resumes: bool
    reports_cost = False
    # Whether it can take a paired turn.
    pairs = False

    def __init__(self, name: str, settings: Settings) -> None:
        self.name = name
        self.settings = settings

    def model_for(self, complexity: str | None) -> str | None:
        """Return the model for a task of this complexity. None leaves the choice to the agent."""
        return self.settings.models.get((complexity or "").upper(), self.settings.model)

    def require_this_system(self) -> None:  # noqa: B027
        """Raise if it cannot be run on this kind of system."""

    @abstractmethod
    def cuts_network(self) -> bool:
        """Return True if, on this machine, its commands and web tools can be kept off the network."""

    def knows_its_hosts(self) -> bool:
        """Return True if it can be held to a list of hosts, and still reach its service."""
        return bool(self.settings.hosts)

    def service_hosts(self, request: Request) -> list[str]:
        return list(self.settings.hosts)

    def _cuts(self, request: Request) -> bool:
        """Return True if this turn's commands run with no network at all, in a sandbox inside ours."""
        return self.cuts_network() and (request.reaches_nothing or (request.offline and not self.knows_its_hosts()))

    def _with_refusals(self, failure: Failure | None, outcome: Outcome) -> Failure | None:
        """Add to an error the hosts that were refused, since its service may be among them."""
        if not (failure and failure.kind in ("error", "timeout") and self.external and outcome.refused):
            return failure
        allow = f"git config --add loop.agent.{self.name}.host HOST"
        news = f"the sandbox refused {listing(outcome.refused)}; if its service is there, run `{allow}`"
        return failure._replace(message=f"{news}. {failure.message}")

    @abstractmethod
    def take_turn(self, request: Request, *, should_stop: Callable[[Usage], bool]) -> Turn:
        """Run it once. `should_stop` is asked again and again, with what the turn has used so far."""

    def salvage(self, request: Request) -> Turn:
        """Return what can still be told of a turn whose driver died, from the log that it left."""
        return Turn(
            text="",
            report=None,
            conversation=None,
            usage=Usage(),
            failure=Failure("stopped", "its driver died"),
            seconds=0,
            argv=(),
            enforced="unknown: its driver died",
            model=request.model,
        )

    def _confinement(self, request: Request) -> Confinement | None:
        """Return the request's confinement, with what the user's settings add."""
        asked = request.confinement
        if asked is None:
            return None
        if request.read_only:
            asked = asked._replace(writable=(), readable=(*asked.readable, *asked.writable, request.cwd))
        for folder in self.settings.state:
            if not folder.exists():  # It may be a file.
                folder.mkdir(parents=True, exist_ok=True)
        if self.external and not asked.network:
            if self._cuts(request) or not self.knows_its_hosts():
                asked = asked._replace(network=True)
            else:
                asked = asked._replace(hosts=tuple(dict.fromkeys([*asked.hosts, *self.service_hosts(request)])))
        return asked._replace(
            writable=(*asked.writable, *self.settings.state),
            variables=(*asked.variables, *self.settings.variables),
        )


def failure_of(outcome: Outcome, request: Request) -> Failure | None:
    """Return what went wrong, judged only by how the process ended."""
    if outcome.ending == "timeout":
        return Failure("timeout", f"the agent did not finish in {request.timeout:g} s")
    if outcome.ending == "stopped":
        return Failure("stopped", "the agent was stopped")
    return Failure("error", f"the agent exited with status {outcome.status}") if outcome.status else None
