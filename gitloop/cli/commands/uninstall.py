from gitloop.cli.base import Reply, define
from gitloop.git import hooks
from gitloop.worktrees.opening import open_project


@define("uninstall")
def command() -> Reply:
    """Put hooks and git config back as they were. Records, worktrees and keys stay."""
    project = open_project()
    project.consent.require(act="turns the gates off")
    hooks.uninstall(project)
    return Reply(
        {"uninstalled": True}, ["The gates are off. The records stay in refs/loop/; to go back: git loop init"]
    )
