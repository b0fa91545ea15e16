"""Finds a command by its name, and imports only that one."""

import os
from importlib import import_module

import click

from gitloop import __version__
from gitloop.cli import commands

_FOLDER = os.path.dirname(commands.__file__)
# The order of the help: what a user is doing, from first to last.
GROUPS = ("Set up", "Work", "Watch", "Steer", "Decide", "Land", "Share", "Prove", "Keep up")


class App(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        files = (name for name in os.listdir(_FOLDER) if name.endswith(".py") and name[0] != "_")
        return sorted(name.removesuffix(".py").replace("_", "-") for name in files)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        found: click.Command = import_module(f"{commands.__name__}.{cmd_name.replace('-', '_')}").command
        return found

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in (names := self.list_commands(ctx)) and not ctx.resilient_parsing and args[0][:1] != "-":
            from difflib import get_close_matches

            nearest = get_close_matches(args[0], names, 1)
            ctx.fail(f"there is no command {args[0]!r}" + (f"; did you mean {nearest[0]}?" if nearest else ""))
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        found = {name: getattr(self.get_command(ctx, name), "group_name", None) for name in self.list_commands(ctx)}
        with formatter.section("Commands"):
            formatter.write_dl(
                [
                    (group, " ".join(name for name in found if found[name] == group))
                    for group in GROUPS
                    if group in found.values()
                ]
            )
        formatter.write_paragraph()
        formatter.write_text("For one command: git loop COMMAND -h")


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
