"""Options that several commands take."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

COUNT = click.IntRange(min=1)
AMOUNT = click.FloatRange(min=0, max=1e9, min_open=True)


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """Return one decorator that applies all these options, in this order."""

    def apply(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return apply


def given(**values: Any) -> dict[str, Any]:
    """Return only the options that the user set."""
    return {name: value for name, value in values.items() if value is not None and value is not False}


name = click.argument("name")
no_sandbox = click.option("--no-sandbox", is_flag=True, help="Run workers and checks unconfined. This is recorded.")
allow_external = click.option("--allow-external", is_flag=True, help="Let an agent send code to its service.")
override = click.option("--override", metavar="REASON", help="As an owner, waive failed checks and missing evidence.")
allow_test_changes = click.option("--allow-test-changes", is_flag=True, help="Accept that it changes what judges it.")
scope = click.option("--scope", multiple=True, metavar="GLOB", help="Paths that it may change, as in .gitignore.")
check = click.option("--check", "checks", multiple=True, metavar="CMD", help="A check to add to the policy's.")
base = click.option("--base", metavar="BRANCH", help="The branch to start from and land on.")
auditor = click.option("--auditor", metavar="AGENT", help="Have this agent audit each pass and send its findings back.")
network = click.option("--network", is_flag=True, help="Let the worker's commands and the checks use the network.")
_AGENT = "codex, claude, gemini, opencode, pi, or one of your own."
_COMMAND = "A shell line as the worker. It reads its prompt on stdin."
_worker_settings = together(
    click.option("--model", help="The model, by the agent's name for it."),
    click.option(
        "--complexity", type=click.Choice(["LOW", "MED", "HIGH"], False), help="Picks the model from your config."
    ),
    network,
)
worker = together(
    click.option("--agent", metavar="NAME", help=_AGENT),
    click.option("--command", metavar="CMD", help=_COMMAND),
    _worker_settings,
)
workers = together(
    click.option("--agent", "agents", multiple=True, metavar="NAME", help=_AGENT),
    click.option("--command", "commands", multiple=True, metavar="CMD", help=_COMMAND),
    click.option("--tries", type=COUNT, metavar="N", help="Work the goal N times; by default, once for each worker."),
    _worker_settings,
)
