import click

from gitloop.base.places import shipped
from gitloop.cli.base import Reply, define

_NAMES = [f"{forge}-{job}" for forge in ("github", "gitea", "gitlab") for job in ("gate", "check")] + ["github-matrix"]


@define("template")
@click.argument("which", type=click.Choice(_NAMES))
def command(which: str) -> Reply:
    """Print a CI file: a forge's gate, its check of pull requests, or a job matrix that runs tasks."""
    text = shipped(f"templates/ci/{which}.yml").read_text()
    return Reply({"template": text}, [text.rstrip()])
