import sys

import click

from gitloop.cli.base import Reply, define, tool
from gitloop.cli.demo import play
from gitloop.cli.output import write


@define("demo")
def command() -> Reply:
    """Play the whole story in a temporary repository, with a scripted worker."""
    stream = sys.stderr if click.get_current_context().meta["json"] else sys.stdout
    play(
        tool(),
        narrate=lambda text: write([(f"\n# {text}", "cyan")], stream),
        echo=lambda line: write([(f"$ {line}", "bold")], stream),
        show=lambda output: write(output, stream),
    )
    return Reply({"passed": True}, ["\nThe demo passed. In a repository of your own: git loop init"])
