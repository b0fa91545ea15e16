"""Listing features. Most repositories have none, and need not import what reads one."""

from collections.abc import Callable

from gitloop.ledger.project import Project
from gitloop.tasks.status import View


def feature_views(project: Project, wanted: Callable[[str], bool] = lambda closed_at: False) -> list[View]:
    """Return the features that are not closed, and those whose time of closing is `wanted`."""
    if not (project.store.names("refs/loop/features/") or (project.local / "seen" / "features").is_dir()):
        return []
    from gitloop.features import views

    return views.views(project, wanted)
