import click

from gitloop.base.places import shipped
from gitloop.cli.base import Reply, define


@define("template")
@click.argument("which", type=click.Choice(["github-gate", "gitlab-gate", "github-matrix"]))
def command(which: str) -> Reply:
    """Print a CI file: the gate for GitHub or GitLab, or a job matrix that runs tasks."""
    text = shipped(f"templates/ci/{which}.yml").read_text()
    return Reply({"template": text}, [text.rstrip()])
