from collections.abc import Iterator
from pathlib import Path

import click

from gitloop.base.errors import Refused
from gitloop.cli import options
from gitloop.cli.base import Family, Reply, confirm
from gitloop.cli.output import Line, say
from gitloop.plugin import contents, health, user
from gitloop.plugin.changes import PlannedChange
from gitloop.plugin.machine import ROOT, Machine

_prefix = click.option(
    "--prefix", type=click.Path(file_okay=False, path_type=Path), help="For a whole machine, whose root is here."
)
_where = options.together(
    click.option("--client", "clients", multiple=True, type=click.Choice(contents.CLIENTS), help="Only this one."),
    click.option("--system", is_flag=True, help="For every user of this machine, present and future."),
    _prefix,
    click.option("--dry-run", is_flag=True, help="Only show what would change."),
)


@click.group("plugin", cls=Family)
def command() -> None:
    """Put git loop's skills, hooks and MCP server into Claude Code and Codex."""


@command.command("install")
@_where
def install(clients: tuple[str, ...], system: bool, prefix: Path | None, dry_run: bool) -> Reply:
    """Install the plugin, or bring it up to date. On a terminal it shows the changes and asks first."""
    steps = Machine(prefix or ROOT).install(clients) if system or prefix else user.install(clients)
    done = _carried_out(steps, dry_run)
    if dry_run:
        return done
    report = _report(prefix or ROOT)
    return Reply({**done.data, **report.data}, [*done.lines, *report.lines])


@command.command("uninstall")
@_where
def uninstall(clients: tuple[str, ...], system: bool, prefix: Path | None, dry_run: bool) -> Reply:
    """Take the plugin out again. Repositories keep their gates and records."""
    steps = Machine(prefix or ROOT).uninstall(clients) if system or prefix else user.uninstall(clients)
    return _carried_out(steps, dry_run)


@command.command("status")
@_prefix
def status(prefix: Path | None) -> Reply:
    """Say where the plugin is installed, and what keeps it from working. Exits 1 if anything does."""
    return _report(prefix or ROOT)


def _carried_out(steps: list[PlannedChange], dry_run: bool) -> Reply:
    changes = [step.what for step in steps]
    if steps and not dry_run and (ask := confirm()):
        for change in changes:
            say(f"will {change}")
        if not ask("Go on?"):
            raise Refused("nothing was changed", "git loop plugin status")
    if not dry_run:
        for step in steps:
            step.do()
    lines = [f"{'would' if dry_run else 'done:'} {change}" for change in changes]
    return Reply({"changes": changes, "dry_run": dry_run}, lines or ["Nothing to change."])


def _report(prefix: Path) -> Reply:
    where = health.installed(prefix)
    found = health.findings(prefix)

    def lines() -> Iterator[Line]:
        for client, scopes in where.items():
            yield f"{client}: " + (f"installed for this {' and this '.join(scopes)}" if scopes else "not installed")
        if not any(where.values()):
            yield "next: git loop plugin install"
        elif not contents.has_server():
            yield "It has no MCP server. For that, run make install in git loop's source, and install it again."
        for what, how in found:
            yield [("problem: ", "yellow"), (f"{what}\n  to mend it: {how}", "")]

    data = {"installed": where, "findings": [{"problem": what, "fix": how} for what, how in found]}
    return Reply(data, lines(), int(bool(found)))
