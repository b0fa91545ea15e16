from gitloop.cli.base import Reply, define
from gitloop.git import hooks
from gitloop.ledger.project import Project


@define("uninstall", "Set up")
def command() -> Reply:
    """Put hooks and git config back as they were. Records, worktrees and keys stay."""
    project = Project()
    project.consent.require(act="turns the gates off")
    hooks.uninstall(project)
    return Reply(
        {"uninstalled": True}, ["The gates are off. The records stay in refs/loop/; to go back: git loop init"]
    )
