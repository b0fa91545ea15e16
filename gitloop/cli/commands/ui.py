import json

import click

from gitloop.cli import options
from gitloop.cli.base import Reply, define, opened, wants_json
from gitloop.cli.output import write
from gitloop.web import extra


@define("ui")
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="By default, any free one.")
@click.option("--no-open", is_flag=True, help="Only print the link.")
@options.no_sandbox
def command(port: int, no_open: bool, no_sandbox: bool) -> Reply:
    """Watch and review tasks in a browser: comment on lines, then accept, send back or land.

    It listens on 127.0.0.1 until Ctrl-C. The link that it prints works once, and lets its holder sign as you.
    """
    project = opened(no_sandbox)
    as_json = wants_json()
    project.consent.is_given()  # A token is taken now, before it can expire.
    with extra():
        from gitloop.web.server import serve

    def show(link: str) -> None:
        write(json.dumps({"link": link}) if as_json else link)

    serve(project, port, show, browse=not no_open, renew=not as_json)
    raise click.exceptions.Exit(0)  # With --json, the link was the one object.
