from collections.abc import Iterator

import click

from gitloop.cli import options, render
from gitloop.cli.base import Reply, define, opened
from gitloop.cli.output import Line
from gitloop.review import pack


@define("audit")
@options.name
@click.option("--markdown", is_flag=True, help="Print it as Markdown.")
@click.option("--agent", metavar="NAME", help="First have this agent audit it. Its REWORK goes back to the worker.")
@options.allow_external
@click.option("--network", is_flag=True, help="Go on even if that agent's commands cannot be kept off the network.")
def command(name: str, markdown: bool, agent: str | None, allow_external: bool, network: bool) -> Reply:
    """Show what an auditor needs: what was measured, the commit message, what was claimed, and the diff."""
    project = opened()
    outcome = Reply({})
    if agent:
        from gitloop.cli.driving import drive
        from gitloop.review.auditors import allow_network, require_auditable

        require_auditable(project, name)
        if network:
            allow_network(project, agent)
        outcome = drive(project, [name], allow_external=allow_external, auditor=agent)
    built = pack.build(project, name)
    return outcome._replace(data=built, lines=[pack.markdown(built).rstrip()] if markdown else lines(built))


def lines(built: pack.Pack) -> Iterator[Line]:
    yield [(pack.headline(built), "bold")]
    for title, body in pack.sections(built):
        if body:
            yield [(f"\n{title}", "cyan")]
            if isinstance(body, str):
                yield from render.patch(body)
            else:
                # Every line is indented, so that nobody's text can pose as a section of ours.
                yield from (f"  {line}" for text in body for line in text.split("\n"))
    yield f"\n{built['accept_command']}"
