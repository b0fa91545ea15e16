"""Notice and put back what a worker changed in the repository itself, as it can when there is no sandbox.

The user works on meanwhile, so changes must be told apart. A job's git signs its reflog entries with our name and
traces its commands to a file of ours. That catches a careless worker; one that means to hide can.
"""

import marshal
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from gitloop.base import locks
from gitloop.base.files import delete, replace
from gitloop.base.programs import call
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import RESCUE

_WORKER = "git loop worker"
_WATCHED = (
    *("config", "config.worktree", "worktrees/*/config.worktree", "info/*", "hooks*/**/*"),
    *("loop/gitconfig", "loop/root", "loop/hooks*/*"),
)
# What `push -u`, `switch` and `remote add` write. None of it can run a program or turn off a hook.
_EVERYDAY = re.compile(r"branch\.(.+)\.(?:remote|merge|rebase|vscode-merge-base)|remote\.(.+)\.(?:url|fetch)")
_NAMING_COMMAND = re.compile(r"trace: built-in: git (?:config|remote|tag|branch|update-ref|replace) (.*)")
_LINK = 0

# By path under .git: the mode, or _LINK, and the content.
Files = dict[str, tuple[int, bytes]]


class Picture(NamedTuple):
    """The watched files and refs, as they were before any job began."""

    files: Files
    refs: dict[str, str]
    # The last entry of each reflog.
    reflogs: dict[str, str]


def _folder(project: Project) -> Path:
    return project.local / "run" / ".unsandboxed"


def environment(project: Project) -> dict[str, str]:
    """Return the variables by which a job's git commands can be told from the user's."""
    return {"GIT_COMMITTER_NAME": _WORKER, "GIT_TRACE": str(_folder(project) / "trace")}


@contextmanager
def watch(project: Project, task: str) -> Iterator[list[str]]:
    """Put back what jobs change in the repository during the block. Yield a list that then names what was put back.

    Jobs that overlap share one picture, so that none takes another's damage for the original. It is on disk until
    the last of them ends, so it also outlives a killed driver.
    """
    folder = _folder(project)
    lock = folder / "lock"
    saved = folder / "picture"
    ours = folder / f"watcher-{os.urandom(4).hex()}"
    restored: list[str] = []
    with ExitStack() as watching:
        with locks.hold(lock):
            if not saved.exists():
                delete(folder / "trace")
                replace(saved, marshal.dumps(tuple(_picture(project))), 0o600)
            before = Picture(*marshal.loads(saved.read_bytes()))
            watching.enter_context(locks.hold(ours))
        try:
            yield restored
        finally:
            with locks.hold(lock):
                named = _named_by_jobs(folder / "trace")
                restored += _restore_files(project, task, before.files, named)
                restored += _restore_refs(project, task, before, named)
                ours.unlink()
                if all(locks.holder(other) is None for other in folder.glob("watcher-*")):
                    for path in (saved, folder / "trace", *folder.glob("watcher-*")):
                        delete(path)
            if restored:
                project.say(f"{task}: put back what changed while it ran unsandboxed: {', '.join(restored)}")


def _picture(project: Project) -> Picture:
    refs = _refs(project)
    files = _files(project)
    reflogs = {}
    for name in refs:
        if entries := _reflog(project, name):
            reflogs[name] = entries[-1]
    return Picture(files, refs, reflogs)


def _files(project: Project) -> Files:
    root = project.store.path
    files = {}
    for path in (path for pattern in _WATCHED for path in root.glob(pattern)):
        name = path.relative_to(root).as_posix()
        if path.is_symlink():
            files[name] = _LINK, bytes(path.readlink())
        elif path.is_file() and name != "info/refs":  # `git gc` rewrites that one.
            files[name] = path.stat().st_mode, path.read_bytes()
    return files


def _refs(project: Project) -> dict[str, str]:
    refs = project.store.refs("refs/heads/", "refs/tags/", "refs/remotes/", "refs/replace/", "refs/loop/")
    return {name: tip for name, tip in refs.items() if not name.startswith("refs/heads/loop/")}


def _reflog(project: Project, name: str) -> list[str]:
    path = project.store.path / "logs" / name
    return path.read_text(errors="replace").split("\n")[:-1] if path.is_file() else []


def _named_by_jobs(trace: Path) -> set[str]:
    """Return the words that jobs gave to git commands which change config or refs."""
    if not trace.is_file():
        return set()
    with trace.open(errors="replace") as lines:
        commands = filter(None, map(_NAMING_COMMAND.search, lines))
        return {word.strip("'") for command in commands for word in command[1].split()}


def _restore_files(project: Project, task: str, before: Files, named: set[str]) -> list[str]:
    """Put the watched files back as they were `before`, keeping a copy of what is replaced. Return what to report."""
    after = _files(project)
    restored = []
    undone = project.local / "run" / task / "undone"
    for name in sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name)):
        path = project.store.path / name
        if name in after:
            replace(undone / name, after[name][1], 0o600)  # It may have been the user's own edit.
        mode, content = before.get(name, (None, b""))
        if mode:
            if path.is_dir():
                delete(path)
            replace(path, content, mode & 0o777)
        else:
            delete(path)
            if mode == _LINK:
                path.symlink_to(os.fsdecode(content))
        if name == "config" and name in after and _redo_everyday_settings(project, undone / name, named):
            (undone / name).unlink()
        else:
            restored.append(f".git/{name}" + (f" (was as in {undone / name})" if name in after else ""))
    return restored


def _redo_everyday_settings(project: Project, undone: Path, named: set[str]) -> bool:
    """Keep the user's new upstreams and remotes. Return True if nothing else differed."""
    config = project.store.path / "config"
    old, new = _settings(config), _settings(undone)
    known = {key for key, _ in old}

    def is_users(key: str) -> bool:
        everyday = _EVERYDAY.fullmatch(key)
        return everyday is not None and key not in named and everyday[2] not in named

    for key, value in new:
        if key not in known and is_users(key):
            project.git.run("config", "--file", str(config), "--add", "--", key, value)
    # Deleting a branch takes its settings with it.
    for key in known - {key for key, _ in new}:
        if is_users(key) and key.startswith("branch."):
            project.git.run("config", "--file", str(config), "--unset-all", key)
    return sorted(_settings(config)) == sorted(new)


def _settings(file: Path) -> list[tuple[str, str]]:
    # Asked outside the repository, whose own config may be past reading.
    listed = call(["git", "config", "--file", file, "--list", "-z"], cwd=Path("/")).stdout
    rows = [row.partition("\n") for row in os.fsdecode(listed).split("\0")[:-1]]
    return [(key, value) for key, _, value in rows]


def _restore_refs(project: Project, task: str, before: Picture, named: set[str]) -> list[str]:
    """Undo what jobs did to refs, keeping their commits under the rescue ref. Return what to report."""
    store = project.store
    after = _refs(project)
    restored = []
    for name in sorted(before.refs.keys() | after.keys()):
        found = after.get(name)
        if name.startswith("refs/loop/"):
            rightful = _rightful_record(project, name, before.refs.get(name), found)
        else:
            rightful = _as_the_user_left(project, name, before, found, named)
        if rightful == found:
            continue
        if found and (commit := store.peel(found)):
            store.keep(RESCUE + task, commit)
        if store.swap(name, found, rightful):
            restored.append(name if found is None else f"{name} (was {found[:7]}, kept in {RESCUE}{task})")
    return restored


def _rightful_record(project: Project, name: str, old: str | None, found: str | None) -> str | None:
    """Return where a ref under refs/loop/ should point.

    We write these ourselves meanwhile, but only ever forwards. The exception is the notes, which are rebuilt.
    """
    if old in (None, found):
        return found
    if found and project.store.peel(found) and (project.store.contains(found, str(old)) or name.endswith("/notes")):
        return found
    return project.seen(name) or old


def _as_the_user_left(project: Project, name: str, before: Picture, found: str | None, named: set[str]) -> str | None:
    """Return where the ref `name` should point: where the user last put it, or None if it should not exist."""
    old = before.refs.get(name)
    short = name.split("/", 2)[2]
    entries = _reflog(project, name)
    if old == found and entries[-1:] in ([], [before.reflogs.get(name)]):
        return found
    if not entries:
        # A tag has no reflog, and git deletes a branch's along with it.
        protected = found is None and name.startswith("refs/heads/") and project.policy.protects(short)
        named_by_job = not named.isdisjoint((name, short, "--stdin"))
        return old if protected or named_by_job or name.startswith("refs/replace/") else found
    # An entry is the old id, the new id and who moved it.
    newer = takewhile(lambda entry: entry != before.reflogs.get(name), reversed(entries))
    return next((entry[41:81] for entry in newer if not entry[82:].startswith(_WORKER)), old)
