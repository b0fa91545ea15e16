from typing import Any

from gitloop.cli.base import Reply, define
from gitloop.cli.commands.readiness import command as readiness


@define("release-check", params=[param for param in readiness.params if param.name != "as_json"])
def command(**given: Any) -> Reply:
    """Another name for git loop readiness."""
    assert readiness.callback
    reply: Reply = readiness.callback(**given)
    return reply
