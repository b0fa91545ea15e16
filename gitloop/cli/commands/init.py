from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from gitloop.base.places import keys_folder
from gitloop.cli.base import Reply, confirm, define, tool
from gitloop.cli.output import say
from gitloop.git import hooks
from gitloop.ledger.project import Project
from gitloop.team import keys
from gitloop.team.init import InitOptions, init, serve
from gitloop.team.policy import way_to_checks
from gitloop.worktrees.opening import open_project

_KEY = click.Path(exists=True, dir_okay=False, path_type=Path)


@define("init")
@click.option("--check", "checks", multiple=True, metavar="CMD", help="A check, in place of those that are found.")
@click.option("--setup", metavar="CMD", help="What installs the dependencies.")
@click.option("--protect", multiple=True, metavar="BRANCH", help="A branch to protect beside the default one.")
@click.option("--trust", metavar="ROOT", help="Join the team's ledger, which must have this root of trust.")
@click.option("--key", type=_KEY, help="Decide with your own SSH key.")
@click.option("--server", is_flag=True, help="Install the pre-receive gate. This is the default in a bare repository.")
@click.option("--new-root", is_flag=True, help="Begin a new root of trust. Any records here are archived.")
@click.option("--rejoin", is_flag=True, help="Archive the records here, and take up those with the root --trust.")
def command(server: bool, **given: Any) -> Reply:
    """Find the tests, make keys, sign a policy and install the gates. In a team's clone, join its ledger.

    It touches no tracked file, and is safe to run again: that restores hooks which another tool displaced.
    """
    project = open_project(say=say)
    options = InitOptions(**given)
    if server or project.here.checkout is None:
        root = serve(project, options, tool())
        return Reply({"root": root, "server": True}, [f"This server now gates every push, under the root {root}."])
    new = init(project, options, tool(), ask := confirm())
    if ask:
        from gitloop.team.first_try import try_checks

        with suppress(click.Abort):
            try_checks(project, ask, were_found=new and not options.checks)
    policy = project.policy
    root = project.trust.root
    found = {name: check.run for name, check in policy.checks.items()}
    nothing = "" if found else f"none found, so tasks will end needs-review; {way_to_checks(project)}"
    listed = policy.holder(project.machine.public) or policy.holder(project.personal.public)
    check_lines = [f"Check      {name}: {line}" for name, line in found.items()] or [f"Checks     {nothing}"]
    setup_lines = [f"Setup      {policy.setup}"] if policy.setup else []
    setup_lines += [f"Service    {line}" for line in policy.services]
    if policy.network:
        setup_lines.append(f"Network    {', '.join(policy.network)}; jobs reach nothing else")
    own_key = project.setting("loop.personalkey")
    lines = [
        f"Protected  {', '.join(policy.protect)}, and tags",
        *check_lines,
        *setup_lines,
        f"Gates      {', '.join(hooks.GATES)}",
        f"Keys       {keys_folder()}" + (f", and {own_key}" if own_key else ""),
        f"Root       {root}",
        "           With this id, any clone can check the history: git loop gate --trust ROOT",
        'next: git loop start NAME "GOAL" --run' if listed else _way_to_join(project),
    ]
    data = {"new": new, "root": root, "protect": policy.protect, "checks": found, "setup": policy.setup}
    return Reply(data | {"network": policy.network, "services": policy.services}, lines)


def _way_to_join(project: Project) -> str:
    return f"next: an owner runs this, or you do on a machine that has joined:\n{keys.request(keys.own(project))}"
