import shlex
from pathlib import Path

import click

from gitloop.base.errors import BadInput
from gitloop.base.files import replace
from gitloop.cli import options
from gitloop.cli.base import Reply, define, opened, wants_json
from gitloop.web import extra


@define("export")
@options.name
@click.option("--feature", is_flag=True, help="NAME is a feature: export its graph and all its tasks.")
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, allow_dash=True),
    metavar="FILE",
    help="By default, NAME.html; - is stdout.",
)
def command(name: str, feature: bool, output: str | None) -> Reply:
    """Write a task or a feature as one HTML file, to send to someone: its checks, diff and timeline."""
    with extra():
        from gitloop.web import export
    project = opened()
    text = export.of_feature(project, name) if feature else export.of_task(project, name)
    if output == "-":
        if wants_json():
            return Reply({"name": name, "html": text})
        click.echo(text.encode())
        return Reply({})
    path = Path(output or f"{name}.html")
    flag = " --feature" if feature else ""
    again = f"git loop export {name}{flag} --output {shlex.quote(path.name)}"
    if not output and path.exists():
        raise BadInput(f"{path} is there already", f"to replace it: {again}")
    if not path.parent.is_dir():
        raise BadInput(f"there is no folder {path.parent}", again)
    if output:
        path.write_text(text, "utf-8")  # It may be a pipe or a link.
    else:
        replace(path, text.encode())
    return Reply({"name": name, "path": str(path.resolve())}, [f"Wrote {path}"])
