from importlib.util import find_spec

import click

from gitloop.base.errors import BadInput
from gitloop.cli.base import Reply, define


@define("mcp")
@click.option("--agent", metavar="NAME", help="Who is calling. It may accept and land if agent_auditors lists it.")
def command(agent: str | None) -> Reply:
    """Serve this repository's tasks to an agent, over the Model Context Protocol on stdin and stdout."""
    if find_spec("mcp") is None:
        raise BadInput("the MCP server is an optional extra", "from git loop's source folder: make install")
    from gitloop.mcp.server import Server

    Server(agent).run()
    raise click.exceptions.Exit(0)  # Stdout is the protocol's, so not even --json may add to it.
