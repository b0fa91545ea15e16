from collections.abc import Iterator

import click

from gitloop.cli import options, render
from gitloop.cli.base import Reply, define, opened
from gitloop.cli.output import Line
from gitloop.workflows import pack


@define("audit", "Decide")
@options.name
@click.option("--markdown", is_flag=True, help="Print it as Markdown.")
@click.option("--agent", metavar="NAME", help="First have this agent audit it. Its REWORK goes back to the worker.")
@options.allow_external
def command(name: str, markdown: bool, agent: str | None, allow_external: bool) -> Reply:
    """Show what an auditor needs: the goal, what was measured, what was claimed, and the diff."""
    project, outcome = opened(), Reply({})
    if agent:
        from gitloop.cli.driving import drive
        from gitloop.workflows.auditors import require_auditable

        require_auditable(project, name)
        outcome = drive(project, [name], allow_external=allow_external, auditor=agent)
    built = pack.build(project, name)
    return outcome._replace(data=built, lines=[pack.markdown(built).rstrip()] if markdown else lines(built))


def lines(built: pack.Pack) -> Iterator[Line]:
    yield [(pack.headline(built), "bold")]
    for title, body in pack.sections(built):
        if body:
            yield [(f"\n{title}", "cyan")]
            yield from render.patch(body) if isinstance(body, str) else (f"  {line}" for line in body)
    yield f"\n{built['accept_command']}"
