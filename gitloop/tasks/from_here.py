"""Moving a checkout's uncommitted work into a new task.

A file leaves the checkout only once the worktree has it, and only if it is still as it was copied. After a crash, the
same command finishes the move.
"""

import os
from pathlib import Path

from gitloop.base.errors import BadInput, Refused
from gitloop.base.text import is_name, listing
from gitloop.core.paths import outside
from gitloop.gate import ranges
from gitloop.git import branches, checkouts
from gitloop.git.merges import merge
from gitloop.git.program import Git, nul_separated
from gitloop.git.repository import PREFIX
from gitloop.ledger import validation
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import RESCUE, TaskLedger
from gitloop.tasks import start
from gitloop.tasks.start import TaskSpec
from gitloop.worktrees import screening
from gitloop.worktrees.private_files import in_rebuilt_folders
from gitloop.worktrees.worktree import Worktree


def start_from_here(project: Project, spec: TaskSpec, *, will_run: bool) -> TaskLedger:
    """Begin a task whose worktree holds the edits. It lands on the branch that is checked out, unless it names one."""
    here, store = project.here, project.store
    _require_ordinary(here)
    target = spec.target or checkouts.checked_out(here.gitdir) or project.policy.default_branch
    ledger = TaskLedger(project, spec.name)
    unfinished = ledger.local.from_here if is_name(spec.name) and ledger.exists else None
    if ledger.exists and not unfinished and not ledger.local.starting:
        raise BadInput(f"there is already a task named {spec.name}", f"git loop show {spec.name}")
    snapshot = unfinished or _snapshot(project, spec)
    head = store.commit(snapshot).parents[0]
    if conflicts := merge(project, head, project.branch_tip(target), snapshot).conflicts:
        raise Refused(f"your edits conflict with {target} in {listing(conflicts)}", "leave out --base")
    if will_run:
        start.require_worker(project, spec)
    _, task = start.record(project, spec._replace(target=target))
    base = task.base
    with ledger.hold("start"):
        ledger.local.from_here = snapshot
        worktree = Worktree(project, spec.name)
        worktree.ensure(base)
        edited = merge(project, head, base, snapshot).tree
        worktree.git.run("read-tree", "-m", "-u", base, edited, finish=True)
        _rescue_staged(project, spec.name, head)
        if ranges.resolve(project, "HEAD") == head:
            _take_out(project, head, snapshot)
        ledger.local.from_here = None
    if left := [row[3:] for row in here.items(*branches.STATUS, "--untracked-files=normal")]:
        project.say(f"{spec.name}: these stay here, and are no part of it: {listing(left)}")
    return ledger


def _require_ordinary(here: Git) -> None:
    if here.checkout is None or here.gitdir.name.startswith(PREFIX):
        raise BadInput("--from-here takes the edits of a checkout of your own", "cd there, and run it again")
    rebasing = any((here.gitdir / name).exists() for name in branches.REBASES)
    if rebasing or checkouts.merge_heads(here) or here.items("ls-files", "-z", "--unmerged"):
        raise Refused("a merge or a rebase is under way here", "finish it first: git status")


def _snapshot(project: Project, spec: TaskSpec) -> str:
    """Return a commit on HEAD of every edit that the task's checkpoint can hold. The others stay where they are."""
    here = project.here
    head = ranges.resolve(project, "HEAD")
    assert here.checkout
    rows = here.items(*branches.STATUS)
    untracked = [row[3:] for row in rows if row.startswith("??")]
    staying = in_rebuilt_folders(here.checkout, untracked)
    required = [*spec.require, *(path for skill in spec.skills for path in skill.requires)]
    edited = [row[3:] for row in rows]
    staying.update(outside(validation.patterns(spec.scope), [path for path in edited if path not in required]))
    paths = []
    for path in dict.fromkeys(path for path in edited if path not in staying):
        if fault := _fault(project, head, here.checkout, path):
            project.say(f"{spec.name}: {path} {fault}")
        else:
            paths.append(path)
    with branches.spare_index(here, copy=False) as spare:
        spare.run("read-tree", head)
        spare.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=nul_separated(paths))
        tree = spare.run("write-tree").strip()
    if tree == project.store.tree(head):
        raise BadInput("there is no uncommitted work here to move", f"for commits: git loop adopt {spec.name}")
    return project.store.scratch_commit(tree, head, message="Uncommitted work")


def _fault(project: Project, head: str, checkout: Path, path: str) -> str | None:
    """Return why no checkpoint can hold this file, or None if one can."""
    place = checkout / path
    tree = project.store.tree(head)
    if not os.path.lexists(place):
        return None
    if place.is_symlink():
        return None if place.resolve().is_relative_to(checkout.resolve()) else "leads out of the checkout"
    if os.path.lexists(place / ".git"):
        return "is a repository of its own"
    content = screening.read_untrusted(place)
    if screening.is_compiled(content) and not project.store.item(tree, path):
        return "is a compiled program"
    return screening.too_large(project, path, place.stat().st_size) or screening.fault(project, tree, path, content)


def _rescue_staged(project: Project, name: str, head: str) -> None:
    """Save the index if a file was edited again after it was staged, since only the index holds that version."""
    here = project.here
    if twice := [row[3:] for row in here.items(*branches.STATUS) if row[0] in "MAT" and row[1] != " "]:
        staged = project.store.scratch_commit(here.run("write-tree").strip(), head, message="Staged files")
        project.store.keep(RESCUE + name, staged)
        project.say(f"{name}: the staged version of {listing(twice, 3)} is saved in {RESCUE}{name}")


def _take_out(project: Project, head: str, snapshot: str) -> None:
    """Put back as HEAD has it each file that is still as the snapshot has it."""
    here, store = project.here, project.store
    assert here.checkout
    changes = store.changes(store.tree(head), store.tree(snapshot))
    same = branches.already_written(here, changes, [f"?? {path}" for path in changes])
    branches.add_to_index(here, same)
    _restore(here, head, list(same))
    deleted = (path for path, change in changes.items() if change.new is None)
    _restore(here, head, [path for path in deleted if not os.path.lexists(here.checkout / path)])


def _restore(git: Git, commit: str, paths: list[str]) -> None:
    if paths:
        options = ("--staged", "--worktree", "--pathspec-from-file=-", "--pathspec-file-nul")
        git.run("restore", f"--source={commit}", *options, stdin=nul_separated(paths), finish=True)
