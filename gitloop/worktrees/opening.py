"""Opening a project so that its worktrees are where it expects them."""

from collections.abc import Callable
from pathlib import Path

from gitloop.ledger.project import Project


def open_project(start: str | Path | None = None, *, say: Callable[[str], None] = lambda line: None) -> Project:
    """Open the project around `start`. If it was moved or copied since the last command, settle it in first."""
    project = Project(start, say=say)
    place = project.place
    has_moved = place.gitdir != str(project.store.path) if place else (project.local / "place").exists()
    if has_moved:
        from gitloop.worktrees import relocation

        relocation.settle(project)
    return project
