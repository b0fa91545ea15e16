from typing import Any

import click

from gitloop.cli import options
from gitloop.cli.base import Reply, confirm, define, opened
from gitloop.core.records.task import Worker
from gitloop.tasks.ask import ask
from gitloop.tasks.preflight import Permission


@define("ask")
@click.argument("question")
@click.option("--at", default="HEAD", metavar="REV", help="The commit to read; HEAD by default.")
@options.together(options.worker, options.allow_external, options.no_sandbox)
def command(question: str, at: str, allow_external: bool, no_sandbox: bool, **worker: Any) -> Reply:
    """Put one question to an agent that can read the code and change nothing."""
    project = opened(no_sandbox)
    permission = Permission(allow_external, confirm())
    turn = ask(project, question, Worker(**options.given(**worker)), permission, at)
    return Reply({"answer": turn.text, "tokens": turn.usage.tokens, "cost": turn.usage.cost}, [turn.text])
