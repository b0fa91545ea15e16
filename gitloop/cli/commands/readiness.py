import click

from gitloop.cli import findings, options
from gitloop.cli.base import Reply, define, opened
from gitloop.upkeep.readiness import readiness


@define("readiness")
@click.argument("branch", required=False)
@click.option("--dry-run", is_flag=True, help="Run no check: only a remembered pass counts.")
@click.option("--network", is_flag=True, help="Let the checks reach the network.")
@options.no_sandbox
def command(branch: str | None, dry_run: bool, network: bool, no_sandbox: bool) -> Reply:
    """Say whether a branch, by default the policy's, can be released.

    Its records must be whole, its history covered, every check green on its tip, and no work for it half done.
    """
    project = opened(no_sandbox)
    branch = branch or project.policy.default_branch
    tip = project.branch_tip(branch)
    found = readiness(project, branch, tip, network=network, run_checks=not dry_run)
    good = f"{branch} can be released at {tip[:7]}."
    return findings.reply(found, {"branch": branch, "tip": tip}, good, f"{branch} is not ready")
