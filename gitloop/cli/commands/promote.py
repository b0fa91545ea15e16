import click

from gitloop.cli import options
from gitloop.cli.base import Reply, define, opened
from gitloop.landing.promote import promote


@define("promote")
@click.argument("branch")
@click.option("--to", metavar="BRANCH", help="Where to; the default branch by default.")
@options.no_sandbox
def command(branch: str, to: str | None, no_sandbox: bool) -> Reply:
    """Land an integration branch as a whole. All its commits must be accepted work."""
    project = opened(no_sandbox)
    target = to or project.policy.default_branch
    tip = promote(project, branch, target)
    return Reply({"target": target, "commit": tip}, [f"{target} is at {tip[:7]}, with all of {branch}."])
