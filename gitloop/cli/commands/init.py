from pathlib import Path

import click

from gitloop.cli.base import Reply, define, tool
from gitloop.cli.output import say
from gitloop.process.places import keys_folder
from gitloop.repo import hooks
from gitloop.repo.project import Project
from gitloop.workflows.init import Wishes, init


@define("init", "Set up")
@click.option("--check", "checks", multiple=True, metavar="CMD", help="A check, in place of those that are found.")
@click.option("--setup", metavar="CMD", help="What installs the dependencies.")
@click.option("--protect", multiple=True, metavar="BRANCH", help="A branch to protect beside the default one.")
@click.option("--trust", metavar="ROOT", help="The root of trust that an existing ledger must have.")
@click.option(
    "--key", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="Decide with your own SSH key."
)
def command(
    checks: tuple[str, ...], setup: str | None, protect: tuple[str, ...], trust: str | None, key: Path | None
) -> Reply:
    """Find the tests, make keys, sign a policy and install the gates.

    It touches no tracked file, and is safe to run again: that restores hooks which another tool displaced.
    """
    project = Project(say=say)
    new = init(project, Wishes(checks, setup, protect, trust, key), tool())
    policy = project.policy
    found = {name: check.run for name, check in policy.checks.items()}
    nothing = "none found, so tasks will end needs-review; add one: git loop policy set checks.test 'CMD'"
    lines = [
        f"Protected  {', '.join(policy.protect)}, and tags",
        *([f"Check      {name}: {line}" for name, line in found.items()] or [f"Checks     {nothing}"]),
        *[f"Setup      {policy.setup}"] * bool(policy.setup),
        f"Gates      {', '.join(hooks.gates(project))}",
        f"Keys       {keys_folder()}" + (f", and {own}" if (own := project.setting("loop.personalkey")) else ""),
        f"Root       {project.trust.root}",
        'next: git loop start NAME "GOAL" --run',
    ]
    return Reply(
        {"new": new, "root": project.trust.root, "protect": policy.protect, "checks": found, "setup": policy.setup},
        lines,
    )
