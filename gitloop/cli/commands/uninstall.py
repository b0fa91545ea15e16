from gitloop.base.text import in_bytes
from gitloop.cli.base import Reply, define
from gitloop.git import hooks
from gitloop.upkeep.prune import leftovers
from gitloop.worktrees.opening import open_project


@define("uninstall")
def command() -> Reply:
    """Put hooks and git config back as they were. Records, worktrees and keys stay."""
    project = open_project()
    project.consent.require(act="turns the gates off")
    hooks.uninstall(project)
    left = leftovers(project)
    lines = ["The gates are off. The records stay in refs/loop/; to go back: git loop init"]
    lines += [f"Left on disk: {what}, {in_bytes(size)} in {path}" for what, path, size in left]
    lines.append("To free all that holds no work: git loop prune --force")
    data = [{"what": what, "path": str(path), "bytes": size} for what, path, size in left]
    return Reply({"uninstalled": True, "left": data}, lines)
