from pathlib import Path

import click

from gitloop.cli import options, render
from gitloop.cli.base import Family, Reply
from gitloop.steps import examples


@click.group("examples", cls=Family)
def command() -> None:
    """Plans and graphs of stages to start from."""


@command.command("list")
def list_() -> Reply:
    """List the examples."""
    found = examples.described()
    return Reply({"examples": found}, render.fields(found))


@command.command()
@options.name
def show(name: str) -> Reply:
    """Print an example."""
    text = examples.text(name)
    return Reply({"name": name, "text": text}, [text.rstrip()])


@command.command()
@options.name
@click.argument("path", default=".", type=click.Path(path_type=Path))
@click.option("--dry-run", is_flag=True, help="Say where it would go, and write nothing.")
def copy(name: str, path: Path, dry_run: bool) -> Reply:
    """Copy an example to a file or into a folder. It overwrites nothing."""
    made = examples.copy(name, path, dry_run=dry_run)
    return Reply({"path": str(made)}, [f"{'Would write' if dry_run else 'Wrote'} {made}"])
