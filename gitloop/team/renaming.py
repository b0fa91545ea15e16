"""Giving a task another name, with all that goes by its name. Each step can be repeated after a crash."""

import shutil
from pathlib import Path

from gitloop.base.files import replace
from gitloop.core.records.task import Renamed
from gitloop.ledger.evidence import EVIDENCE
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import RESCUE, WORK, TaskLedger, rebuild_notes
from gitloop.team import joining

# The prefixes of the refs that keep a task's commits.
_COMMIT_REFS = (WORK, RESCUE, "refs/heads/loop/")
_UNDER_WAY = "renaming"


def rename(old: TaskLedger, name: str) -> None:
    from gitloop.worktrees import neighbours
    from gitloop.worktrees.worktree import Worktree

    project, store = old.project, old.project.store
    new = TaskLedger(project, name)
    with old.hold("rename"):
        reading = old.read()
        task = old.fold(reading)
        project.remember(_UNDER_WAY, old.name)
        # Copies first and removals last, so that each name has all it needs for as long as it has a ledger.
        for prefix in _COMMIT_REFS:
            if tip := store.ref(prefix + old.name):
                store.keep(prefix + name, tip)
        new.evidence.purged = task.purged
        new.evidence.update(lambda tip: joining.evidence(new, tip, store.ref(old.evidence.ref)))
        # After a crash, either name may have gained records.
        old_tip = str(reading.tip)
        while True:
            begun = store.ref(new.ref)
            if begun and store.contains(begun, old_tip):
                break
            parents = [old_tip, begun] if begun else [old_tip]
            new.publish(begun, new.sign(Renamed(name=name), task.id, parents))
        before, after = Worktree(project, old.name), Worktree(project, name)
        before.local.worktree = None
        _move(before.path, after.path)
        if before.has_own_parent:
            neighbours.unlink(before.path)
        if before.gitdir.exists():
            # The gitdir says where the folder is, so it must say so before it is found under the new name.
            replace(before.gitdir / "gitdir", bytes(after.path / ".git") + b"\n")
        _move(before.gitdir, after.gitdir)
        _move(old.local.folder, new.local.folder)
        if after.gitdir.exists():
            if (after.gitdir / "HEAD").read_text().strip() == f"ref: {before.branch}":
                replace(after.gitdir / "HEAD", f"ref: {after.branch}\n".encode())
            after.ensure(task.commit)
        project.see(old.ref, None)
        old.publish(reading.tip, None)
    finish(project)


def _move(source: Path, target: Path) -> None:
    if source.exists() and not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source, target)


def finish(project: Project) -> None:
    """Clear away what a renamed task left under its old name, before another task inherits it."""
    if name := project.recall(_UNDER_WAY):
        if not TaskLedger(project, name).exists:
            project.see(EVIDENCE + name, None)
            for prefix in (EVIDENCE, *_COMMIT_REFS):
                project.store.update(prefix + name, lambda tip: None)
        rebuild_notes(project)
        project.remember(_UNDER_WAY, None)
