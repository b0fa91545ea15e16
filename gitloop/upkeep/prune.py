"""Freeing the disk of what is finished or can be made again. No record, rescue ref or task's work is touched."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from gitloop.agents import catalog
from gitloop.base import folder_users, locks
from gitloop.base.errors import LoopError
from gitloop.base.files import delete
from gitloop.base.places import checkouts_folder, keys_folder
from gitloop.base.text import counted, is_name
from gitloop.checks import rooms
from gitloop.checks.job_settings import JobSettings, dependencies
from gitloop.core.task import FINISHED, Task
from gitloop.git.repository import PREFIX
from gitloop.ledger import index
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import Broken, TaskLedger
from gitloop.upkeep.clone import other_owner
from gitloop.worktrees import build_output, salvage
from gitloop.worktrees.worktree import Worktree

# The rest of a task's folder is locks and switches, or files that were put aside for the user.
_TRANSCRIPTS = ("round-*.log", "setup.log")


class Prunable(NamedTuple):
    kind: str
    name: str
    bytes: int
    # It stays, for the reason in `remark`.
    kept: bool = False
    remark: str = ""


def prune(project: Project, *, force: bool) -> list[Prunable]:
    """List what can go, and what has to stay. Only with `force` is anything removed."""
    states = {name: summary["state"] for name, summary in index.summaries(project).items()}
    untidy = (name for name in sorted(_with_files(project)) if states.get(name) in FINISHED)
    items = [item for name in untidy for item in _task(TaskLedger(project, name), force)]
    unfinished = [TaskLedger(project, name) for name in states if states[name] not in FINISHED]
    items += _rooms_and_caches(project, unfinished, force)
    if not any(ledger.run.is_busy for ledger in unfinished):
        items += _files("logs", "of detached runs", project.local.glob("run/.detached-*.log"), force)
    items += _files("build output", "of the last worktree", [project.outside / build_output.FOLDER], force)
    # A dot marks one that is being written.
    items += _files("passes", "remembered", project.local.glob("passes/[!.]*"), force)
    loose = sum(len(names) for top in project.store.path.glob("refs/loop*") for _, _, names in os.walk(top))
    if loose:
        if force:
            project.git.run("pack-refs", "--all", finish=True)
        items.append(Prunable("refs", counted(loose, "loose ref"), 0, remark="packed, not deleted"))
    return items


def leftovers(project: Project) -> list[tuple[str, Path, int]]:
    """Return what this clone has put on the disk: what it is, where, and its bytes."""
    places = {
        "worktrees, rooms and caches": project.outside,
        "worktrees": project.tasks_folder,
        "agents' conversations": checkouts_folder() / "agents" / project.outside.name,
        "transcripts and local state": project.local,
        "your keys, for every repository": keys_folder(),
    }
    if project.outside in project.tasks_folder.parents:
        del places["worktrees"]
    return [(what, path, _size(path)) for what, path in places.items() if path.exists()]


def _with_files(project: Project) -> set[str]:
    """Return the names of the tasks that may have left something on this machine. Most of a team's never did."""
    states = _agent_state(project, "any").parent
    folders = (project.local / "run", project.tasks_folder, states, project.store.path / "worktrees")
    names = {name for folder in folders if folder.is_dir() for name in os.listdir(folder)}
    return names | {name.removeprefix(PREFIX) for name in names}


def _agent_state(project: Project, name: str) -> Path:
    return JobSettings.without_task(project, name).agent_state


def _files(kind: str, name: str, paths: Iterable[Path], force: bool) -> list[Prunable]:
    present = list(filter(os.path.lexists, paths))
    size = sum(map(_size, present))
    if force:
        for path in present:
            delete(path)
    return [Prunable(kind, name, size)] if present else []


def _size(path: Path) -> int:
    try:
        if path.is_dir() and not path.is_symlink():
            return sum(map(_size, path.iterdir()))
        return path.lstat().st_size
    except (OSError, RecursionError):
        return 0


def _task(ledger: TaskLedger, force: bool) -> Iterator[Prunable]:
    project = ledger.project
    name = ledger.name
    worktree = Worktree(project, name)
    state = _agent_state(project, name)
    transcripts = [path for pattern in _TRANSCRIPTS for path in ledger.local.folder.glob(pattern)]
    if not is_name(name) or not (transcripts or worktree.exists or worktree.local.placed or state.exists()):
        return
    try:
        with ledger.hold("prune", wait=0):
            # The index only chose it; the records decide.
            task = ledger.load()
            if task.state not in FINISHED:
                return
            if worktree.exists:
                yield _worktree(worktree, task, force)
            elif force and worktree.local.placed:
                worktree.remove(task.commit)  # Its removal was cut short, and its branch may be left.
            if force and state.exists():
                catalog.return_logins(state)
            yield from _files("agent state", name, [state], force)
            yield from _files("transcripts", name, transcripts, force)
    except LoopError as error:
        yield Prunable("task", name, 0, kept=True, remark=error.message)


def _worktree(worktree: Worktree, task: Task, force: bool) -> Prunable:
    item = Prunable("worktree", task.name, _size(worktree.path))
    if owner := other_owner(worktree):
        return item._replace(kept=True, remark=f"it belongs to {owner}")
    if (worktree.gitdir / "locked").exists():
        return item._replace(kept=True, remark="it was locked with git worktree lock")
    if program := folder_users.anyone(worktree.path):
        return item._replace(kept=True, remark=f"{program} is working in it")
    if not force:
        obstacle = salvage.foreseen_obstacle(worktree, task.commit)
        return item._replace(kept=bool(obstacle), remark=obstacle or "what exists only there is rescued first")
    remark = worktree.remove(task.commit)
    return item._replace(kept=worktree.exists, remark=remark)


def _rooms_and_caches(project: Project, unfinished: list[TaskLedger], force: bool) -> list[Prunable]:
    items = []
    with ExitStack() as held:
        for number in range(rooms.MOST):
            room = rooms.Room(project, number)
            try:
                for lock in (room.lock, room.job_lock):
                    held.enter_context(locks.hold(lock, wait=0))
            except locks.Busy:
                items.append(Prunable("clean room", str(room.number), 0, kept=True, remark="a check is running in it"))
                continue
            items += _files("clean room", str(room.number), room.parts, force)
        # A room or a worktree that is already set up would not fetch its packages again.
        in_use = any(item.kept for item in items)
        for cache in sorted(project.outside.glob("caches/*")):
            if (
                in_use
                or any(ledger.run.is_busy for ledger in unfinished)
                or cache.name in _caches_of(project, unfinished)
            ):
                remark = "unfinished work may need it"
                items.append(Prunable("package cache", cache.name, _size(cache), kept=True, remark=remark))
            else:
                # Moved in one step, so that no job finds half a cache.
                place = cache.replace(cache.with_name(f"pruned-{os.urandom(4).hex()}")) if force else cache
                items += _files("package cache", cache.name, [place], force)
    return items


def _caches_of(project: Project, unfinished: list[TaskLedger]) -> Iterator[str]:
    """Yield the names of the package caches that these tasks' worktrees may need."""
    store = project.store
    for ledger in unfinished:
        if not Worktree(project, ledger.name).exists:
            continue
        with suppress(Broken):
            task = ledger.load()
            for commit in filter(store.has, (task.base, task.commit)):
                yield dependencies(project, store.tree(commit), project.policy.setup, project.policy.setup_inputs).cache
