"""Giving a task another name, with all that goes by its name. Each step can be repeated after a crash."""

from gitloop.model.records import Renamed
from gitloop.repo import notes
from gitloop.repo.evidence import EVIDENCE
from gitloop.repo.project import replace
from gitloop.repo.tasks import RESCUE, WORK, TaskLedger
from gitloop.repo.worktrees import Worktree


def rename(old: TaskLedger, name: str) -> None:
    project, store = old.project, old.project.store
    new = TaskLedger(project, name)
    with old.hold("rename"):
        reading = old.read()
        task = old.fold(reading)
        if not new.exists:
            new.publish(None, new.sign(Renamed(name=name), task.id, [str(reading.tip)]))
        before, after = Worktree(project, old.name), Worktree(project, name)
        for prefix in (EVIDENCE, WORK, RESCUE, "refs/heads/loop/"):
            if tip := store.ref(prefix + old.name):
                store.swap(prefix + name, None, tip)
                store.swap(prefix + old.name, tip, None)
        before.remember("worktree", None)
        for source, target in ((before.path, after.path), (before.gitdir, after.gitdir), (old.folder, new.folder)):
            if source.exists() and not target.exists():
                source.rename(target)
        if after.gitdir.exists():
            replace(after.gitdir / "gitdir", bytes(after.path / ".git") + b"\n")
            if (after.gitdir / "HEAD").read_text().strip() == f"ref: {before.branch}":
                replace(after.gitdir / "HEAD", f"ref: {after.branch}\n".encode())
            after.ensure(task.commit)
        project.see(new.evidence.ref, store.ref(new.evidence.ref))
        for ref in (old.evidence.ref, old.ref):
            project.see(ref, None)
        old.publish(reading.tip, None)
    notes.rebuild(project)
