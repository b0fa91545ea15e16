"""With no sandbox, a worker can change the repository itself. This notices, and puts things back."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gitloop.repo.branches import read_line
from gitloop.repo.project import Project, replace
from gitloop.repo.tasks import RESCUE
from gitloop.repo.worktrees import delete

# An unsandboxed job's git signs reflog entries with this, which tells its moves from the user's own.
_WORKER = "git loop worker"
ENVIRONMENT = {"GIT_COMMITTER_NAME": _WORKER}

Files = dict[Path, tuple[int, bytes]]

_lock = threading.Lock()
# Jobs that overlap share one picture, so that none takes another's damage for the original.
_pictures: list[tuple[Files, dict[str, str]]] = []


@contextmanager
def watch(project: Project, task: str) -> Iterator[list[str]]:
    """Yields a list that, afterwards, names what was put back."""
    with _lock:
        _pictures.append(_pictures[0] if _pictures else (_files(project), _refs(project)))
    restored: list[str] = []
    try:
        yield restored
    finally:
        with _lock:
            files, refs = _pictures.pop()
            restored += _restore_files(project, task, files) + _restore_refs(project, task, refs)
        if restored:
            project.say(f"{task}: put back what changed while it ran unsandboxed: {', '.join(restored)}")


def _files(project: Project) -> Files:
    root = project.store.path
    patterns = (
        "config",
        "config.worktree",
        "worktrees/*/config.worktree",
        "info/*",
        "hooks*/**/*",
        "loop/gitconfig",
        "loop/root",
        "loop/hooks*/*",
    )
    paths = (path for pattern in patterns for path in root.glob(pattern) if path.is_symlink() or path.is_file())
    return {
        path: (0, bytes(path.readlink())) if path.is_symlink() else (path.stat().st_mode, path.read_bytes())
        for path in paths
    }


def _refs(project: Project) -> dict[str, str]:
    refs = project.store.refs("refs/heads/", "refs/tags/", "refs/remotes/", "refs/replace/", "refs/loop/")
    return {name: tip for name, tip in refs.items() if not name.startswith("refs/heads/loop/")}


def _restore_files(project: Project, task: str, before: Files) -> list[str]:
    after = _files(project)
    changed = sorted(path for path in before.keys() | after.keys() if before.get(path) != after.get(path))
    for path in changed:
        if path in after:  # It may have been the user's own edit.
            replace(project.local / "run" / task / "undone" / path.relative_to(project.store.path), after[path][1])
        delete(path)
        if path in before and before[path][0]:
            replace(path, before[path][1], before[path][0] & 0o777)
        elif path in before:
            path.symlink_to(os.fsdecode(before[path][1]))
    return [f".git/{path.relative_to(project.store.path)}" for path in changed]


def _restore_refs(project: Project, task: str, before: dict[str, str]) -> list[str]:
    store, after, restored = project.store, _refs(project), []
    for name in sorted(before.keys() | after.keys()):
        old, new = before.get(name), after.get(name)
        if old == new:
            continue
        if name.startswith("refs/loop/"):
            # We write these ourselves meanwhile, but only ever forwards.
            if old is None or (new and store.peel(new) and (store.contains(new, old) or name.endswith("/notes"))):
                continue
            old = project.seen(name) or old
        elif new:
            entry = read_line(store.path / "logs" / name).rpartition("\n")[2]
            if entry[41:81] == new and not entry[82:].startswith(_WORKER):
                continue
        if new and (commit := store.peel(new)):
            store.keep(RESCUE + task, commit)
        if store.swap(name, new, old):
            restored.append(name if new is None else f"{name} (was {new[:7]}, kept in {RESCUE}{task})")
    return restored
