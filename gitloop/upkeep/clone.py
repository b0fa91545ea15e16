"""What `doctor` finds in a clone: its own files, hooks, locks, the index of tasks, and worktrees."""

import hashlib
import os
import re
import shlex
import time
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from gitloop import __version__
from gitloop.base import folder_users
from gitloop.base.errors import LoopError
from gitloop.base.files import read_line
from gitloop.base.programs import call
from gitloop.base.text import listing
from gitloop.core.task import FINISHED
from gitloop.git import hooks
from gitloop.git.program import Git
from gitloop.git.repository import PREFIX, Repository
from gitloop.ledger import index, policies, policy_files
from gitloop.ledger.project import Damaged, Project
from gitloop.ledger.summary import Summary, next_of
from gitloop.ledger.tasks import TaskLedger
from gitloop.upkeep.finding import Finding, fixable
from gitloop.worktrees.worktree import Worktree

# A program other than git holds one of git's locks for milliseconds.
_STALE_SECONDS = 5
_LOCKS = ("refs/**/*.lock", "*.lock", f"worktrees/{PREFIX}*/*.lock")
_FIXED_AT_TOP = ("packed-refs.lock", "config.lock")


def is_server(project: Project) -> bool:
    return project.git.checkout is None and _has(project, "root") and not _has(project, "clone")


def _has(project: Project, name: str) -> bool:
    return (project.local / name).exists()


def settings() -> Iterator[Finding]:
    """Check that git can parse our settings. If it cannot, it runs nothing, not even `git loop`.

    The fix empties the file, and the fix of `gates` then writes it again.
    """
    try:
        Repository().config  # noqa: B018
    except LoopError as error:
        if named := re.search(r"(?:\(in|in file) (.+/loop/(?:hooks/)?gitconfig)\b", error.message):
            empty = partial(os.truncate, named[1], 0)
            yield Finding("files", "problem", f"git cannot read {named[1]}", "git-loop doctor --fix", empty)


def ids(project: Project) -> Iterator[Finding]:
    """Check the files that hold an id: the newest tips that this clone has seen, its root of trust, and its own."""
    for path in sorted(project.local.glob("seen/**/[!.]*")):
        ref = f"refs/loop/{path.relative_to(project.local / 'seen').as_posix()}"
        try:
            if path.is_file():
                project.seen(ref)
        except Damaged as error:
            yield fixable("files", error.message, partial(_see_again, project, ref, path))
    if _has(project, "clone") and not re.fullmatch("[0-9a-f]{16}", project.recall("clone") or ""):
        yield fixable("files", f"{project.local / 'clone'} is damaged", partial(_name_again, project))
    try:
        project.root  # noqa: B018
    except Damaged as error:
        yield Finding("files", "problem", error.message, error.hint)


def _see_again(project: Project, ref: str, path: Path) -> None:
    """Rewrite the damaged file that holds the newest tip that this clone has seen of `ref`.

    What is left of the id may still name the commit, and then a ledger that was also rewound does not pass.
    """
    left = re.match(rb"[0-9a-f]{8,40}", path.read_bytes())
    tip = project.store.peel(left[0].decode()) if left else None
    if tip is None and ref == policies.REF:
        path.unlink()
        tip = project.trust.tip  # Only a good one, since no repair goes behind it.
    project.see(ref, tip or project.store.ref(ref))


def _name_again(project: Project) -> None:
    """Restore the clone's id from what is left of it, or else make a new one.

    Under a new id, the tasks that it was running would seem to be another clone's.
    """
    left = project.recall("clone") or ""
    known = [summary["clone"] or "" for summary in _summaries(project)] if len(left) >= 4 else []
    found = (clone for clone in known if len(clone) == 16 and clone.startswith(left))
    project.remember("clone", next(found, os.urandom(8).hex()))


def gates(project: Project, tool: Path) -> Iterator[Finding]:
    """Check that git runs our hooks, that they are whole, and that they call this release."""
    wanted = ("pre-receive",) if is_server(project) else hooks.GATES
    off = hooks.missing(project, wanted)
    install = partial(policy_files.install_hooks, project, tool, wanted)
    if not hooks.installed(project):
        what = "the gate was uninstalled" if off else f"{project.local / 'gitconfig'} is missing"
        yield Finding("hooks", "problem", what, "git loop init --server" if is_server(project) else "git loop init")
    elif off:
        yield fixable("hooks", f"git would not run {listing(off)}, or not in full", install)
    elif damaged := [*hooks.damaged(project), *policy_files.stale(project)]:
        yield fixable("hooks", f"damaged or out of date: {listing(map(str, damaged))}", install)
    elif (called := hooks.tool_called(project, wanted[-1])) and called != tool and _is_another_release(called):
        yield fixable("hooks", f"they run {called}, which is not release {__version__}", install)
    else:
        yield Finding("hooks", "ok", f"git runs {listing(wanted)}")


def _is_another_release(tool: Path) -> bool:
    return os.access(tool, os.X_OK) and __version__.encode() not in call([tool, "--version"]).stdout.split()


def locks(project: Project) -> Iterator[Finding]:
    """Look for stale lock files of git's. Our own locks are the kernel's, and cannot go stale."""
    root = project.store.path
    old = [lock for pattern in _LOCKS for lock in sorted(root.glob(pattern)) if _is_old(lock)]
    checkouts = [(link.parent / read_line(link)).parent for link in root.glob("worktrees/*/gitdir")]
    if not old:
        yield Finding("locks", "ok", "none is stale")
    elif folder_users.git_runs(root, project.git.checkout or root, *checkouts):
        what = f"git is running here, and may hold {listing(str(lock.relative_to(root)) for lock in old)}"
        yield Finding("locks", "note", what, "when it has ended: git loop doctor")
    else:
        for lock in old:
            what = f"{lock} was left by a program that is gone"
            if lock.parent != root or lock.name in _FIXED_AT_TOP:
                yield fixable("locks", what, partial(_unlock, lock))
            else:
                # A git that we cannot see, as in a container, holds these for as long as its editor is open.
                yield Finding("locks", "problem", what, f"if no git is at work: rm {shlex.quote(str(lock))}")


def _is_old(lock: Path) -> bool:
    try:
        return time.time() - lock.stat().st_mtime > _STALE_SECONDS
    except FileNotFoundError:
        return False


def _unlock(lock: Path) -> None:
    if _is_old(lock):
        lock.unlink()


def task_index(project: Project) -> Iterator[Finding]:
    if index.is_damaged(project):
        yield fixable("index", "the index of tasks is damaged", partial(index.forget, project))
    else:
        yield Finding("index", "ok", "it is whole")


def records(project: Project) -> Iterator[Finding]:
    """Report only the broken records that a listing would show. `fsck` verifies every ledger afresh."""
    if not project.trust.migrated:
        yield Finding("records", "note", policies.UNMIGRATED, "as an owner: git loop migrate")
    for summary in _summaries(project):
        if summary["state"] == "broken":
            yield Finding(
                "records", "problem", f"{summary['name']}: {summary['reason']}", str(next_of(summary, "broken"))
            )


def _summaries(project: Project) -> Iterable[Summary]:
    """Return every task's summary, and leave a damaged index as it is for `--fix`."""
    return index.summaries(project, keep=not index.is_damaged(project)).values()


def worktrees(project: Project) -> Iterator[Finding]:
    names = [summary["name"] for summary in _summaries(project) if summary["state"] not in (*FINISHED, "broken")]
    possible = (Worktree(project, name) for name in names)
    # A task that was adopted, or that another clone began, never had one.
    made = [worktree for worktree in possible if worktree.exists or worktree.local.worktree]
    idle = [worktree for worktree in made if not TaskLedger(project, worktree.name).run.is_busy]
    found = list(filter(None, map(_worktree_finding, idle)))
    yield from found or [Finding("worktrees", "ok", f"{len(idle):,} sound, {len(made) - len(idle):,} in use")]


def other_owner(worktree: Worktree) -> Path | None:
    """Return the git directory of the other repository that this worktree belongs to, if there is one.

    A copy of a repository remembers the worktrees of the original, which are not its own to change.
    """
    link = worktree.path / ".git"
    owner = worktree.path / read_line(link).removeprefix("gitdir: ")
    theirs = link.is_file() and (owner / "commondir").is_file() and owner.resolve() != worktree.gitdir.resolve()
    return owner.parent.parent if theirs else None


def _worktree_finding(worktree: Worktree) -> Finding | None:
    where = f"the worktree of {worktree.name}"
    link = read_line(worktree.path / ".git")
    registered = all((worktree.gitdir / name).is_file() for name in ("HEAD", "commondir", "gitdir"))
    if owner := other_owner(worktree):
        return Finding("worktrees", "note", f"{where} belongs to {owner}", "work on that task there")
    if not worktree.path.is_dir():
        what = f"{where} is gone from {worktree.path}; what was committed or staged can come back, and nothing else"
    elif not registered or worktree.head() is None or link != f"gitdir: {worktree.gitdir}":
        what = f"git has lost track of {where}"
    elif _has_bad_index(worktree):
        what = f"git's index in {where} is damaged or missing"
    else:
        return None
    return fixable("worktrees", what, partial(_mend, worktree))


def _has_bad_index(worktree: Worktree) -> bool:
    file = worktree.gitdir / "index"
    data = file.read_bytes() if file.is_file() else b""
    # git leaves the checksum to its fsck, and with index.skipHash writes zeros there.
    if data[-20:] not in (hashlib.sha1(data[:-20]).digest(), bytes(20)):
        return True
    return b"index" in Git(worktree.gitdir).call("ls-files", "--", "-").stderr


def _mend(worktree: Worktree) -> None:
    ledger = TaskLedger(worktree.project, worktree.name)
    with ledger.hold("doctor"):
        if (worktree.gitdir / "index").exists() and _has_bad_index(worktree):
            (worktree.gitdir / "index").replace(ledger.local.folder / "damaged-index")
        elif worktree.path.is_dir():
            worktree.rescue_staged()
        worktree.ensure(ledger.load().commit)
