"""Finds a command by its name, and imports only that one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

from gitloop import __version__
from gitloop.cli.groups import GROUPS, listed

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_FOLDER = os.path.join(os.path.dirname(__file__), "commands")
EVERYDAY = {
    "init": "Set up this repository: checks, keys and the gate",
    "start GOAL --run": "Have an agent work until the checks pass",
    "status": "See what needs you, why, and what to run",
    "logs NAME": "Read what the agent is doing",
    "open NAME": "Take over its conversation, or edit its files",
    "run NAME": "Have the agent go on",
    "verify NAME": "Check your own edits to a task",
    "audit NAME": "Read its results and its diff",
    "accept NAME --land": "Sign for it and merge it, ready for git push",
    "rework NAME REASON": "Send it back to the agent",
    "cancel NAME": "Give a task up",
    "commit": "Check and commit your own change, as git commit would",
}


def _names() -> list[str]:
    files = (name for name in os.listdir(_FOLDER) if name.endswith(".py") and name[0] != "_")
    return sorted(name.removesuffix(".py").replace("_", "-") for name in files)


@contextmanager
def _usage_errors(ctx: click.Context) -> Iterator[None]:
    """Report the usage errors that arise before a command is found, here or in a family."""
    try:
        yield
    except click.exceptions.NoArgsIsHelpError:
        raise
    except click.UsageError as error:
        from gitloop.cli.base import misused

        misused(error.ctx or ctx, error)
        raise


class App(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["json"] = "--json" in args
        if "--all" in args and set(args) <= {"--all", "-h", "--help"} and not ctx.resilient_parsing:
            click.echo(self._every_command(ctx))
            ctx.exit()
        with _usage_errors(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _usage_errors(ctx):
            return super().invoke(ctx)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return _names()

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _names():
            return None
        found: click.Command = import_module(f"gitloop.cli.commands.{cmd_name.replace('-', '_')}").command
        return found

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _names() and not ctx.resilient_parsing and args[0][:1] != "-":
            from difflib import get_close_matches

            nearest = get_close_matches(args[0], listed(), 1)
            ctx.fail(f"there is no command {args[0]!r}" + (f"; did you mean {nearest[0]}?" if nearest else ""))
        if not ctx.resilient_parsing:
            from gitloop.base.locks import Waits
            from gitloop.cli.output import say

            Waits.command, Waits.say = f"git loop {args[0]}", say
        return super().resolve_command(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        words = ("--help", "--version") if incomplete.startswith("-") else listed()
        return [CompletionItem(word) for word in words if word.startswith(incomplete)]

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write_text("Usage: git loop COMMAND ...     Supervise coding agents from inside git.")
        formatter.write_paragraph()
        with formatter.indentation():
            formatter.write_dl(list(EVERYDAY.items()))
        formatter.write_paragraph()
        formatter.write_text("Every command: git loop -h --all     One of them: git loop COMMAND -h")
        formatter.write_text("To see it work: git loop demo")

    def _every_command(self, ctx: click.Context) -> str:
        formatter = ctx.make_formatter()
        width = max(map(len, listed()))
        for group, names in GROUPS.items():
            commands = {name: self.get_command(ctx, name) for name in names}
            rows = [(name.ljust(width), found.get_short_help_str(200)) for name, found in commands.items() if found]
            with formatter.section(group):
                formatter.write_dl(rows)
        return formatter.getvalue().rstrip()


@click.group(cls=App, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="git loop")
def app() -> None:
    """Supervise coding agents from inside git.

    \b
      git loop init
      git loop start fix-login "Reject expired tokens" --run
      git loop audit fix-login
      git loop accept fix-login --land
      git push
    """
