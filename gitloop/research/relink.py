"""Changing which skills a task follows, and laying out their files for a person to fill in."""

import os
from collections.abc import Sequence

from gitloop.base.errors import BadInput, Refused
from gitloop.base.files import replace
from gitloop.base.text import listing
from gitloop.core.records.task import Relinked
from gitloop.core.task import Task
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.research import links, skills
from gitloop.tasks.guards import require_unfinished
from gitloop.worktrees.worktree import Worktree


def link(project: Project, name: str, more: Sequence[str], without: Sequence[str]) -> Task:
    """Hold the task to its skills as they are now. Any change voids its verdict and its acceptance."""
    ledger = TaskLedger.named(project, name)
    with ledger.hold("link"):
        task = ledger.load()
        require_unfinished(task)
        sources: dict[str, str | None] = {use.name: use.source for use in task.started.skills}
        sources |= {skill: None for skill in more if skill not in sources}
        if unknown := set(without) - sources.keys():
            raise BadInput(f"{name} does not follow {listing(sorted(unknown))}", f"git loop skills usage {name}")
        wanted = {skill: source for skill, source in sources.items() if skill not in without}
        try:
            uses = tuple(skills.resolve(project, skill, prefer=source).use for skill, source in wanted.items())
        except BadInput as error:
            hint = f"{error.hint}; to do without a skill: git loop skills link {name} --without SKILL"
            raise BadInput(error.message, hint) from error
        if uses == task.started.skills:
            return task
        return ledger.append(Relinked(skills=uses), guard=require_unfinished)


def scaffold(project: Project, name: str) -> list[str]:
    """Copy into the worktree the template of each required file that it lacks. Return their paths."""
    ledger = TaskLedger.named(project, name)
    worktree = Worktree(project, name)
    written = []
    with ledger.hold("scaffold"):
        task = ledger.load()
        require_unfinished(task)
        followed = links.linked(project, task)
        worktree.ensure(task.commit)
        owners = {path: skill for skill in followed for path in skill.declared.requires}
        for path, skill in owners.items():
            place = worktree.path / path
            if not os.path.lexists(place) and (template := skill.template(path)):
                # A worker may have left a link where a folder should be.
                if not place.resolve().is_relative_to(worktree.path.resolve()):
                    raise Refused(f"{path} leads out of the worktree", f"remove that link from {worktree.path}")
                replace(place, template.encode())
                written.append(path)
    return written
