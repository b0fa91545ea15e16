"""Moving a user's branch, and the checkout that holds it, without harming uncommitted work."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path, PurePosixPath

import pygit2

from gitloop.base.errors import Refused
from gitloop.base.files import read_line, replace
from gitloop.base.text import listing
from gitloop.git.checkouts import checked_out, is_attached, link_of, linked, merge_heads
from gitloop.git.program import THOROUGH, Git, nul_separated
from gitloop.git.repository import Repository
from gitloop.git.store import GITLINK, Change, Item

# The folders that git keeps while a rebase is unfinished.
REBASES = ("rebase-merge", "rebase-apply")
# With any other setting git would run `git status` inside a submodule, under config that a worker may have written.
STATUS = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty")


def is_branch_name(name: str) -> bool:
    """Return True if `git branch` would take this name."""
    return pygit2.reference_is_valid_name(f"refs/heads/{name}") and not name.startswith("-") and name != "HEAD"


def holder(repository: Repository, branch: str) -> Git | None:
    """Return the checkout that is on `branch`. Raise if it is in a rebase, or has lost its link to the repository."""
    for git in (repository.git, *linked(repository.store.path)):
        on_it = checked_out(git.gitdir) == branch
        rebasing = f"refs/heads/{branch}" in (read_line(git.gitdir / kind / "head-name") for kind in REBASES)
        if not ((on_it or rebasing) and git.checkout and git.checkout.is_dir()):
            continue
        owner = None if git is repository.git else link_of(git.checkout)
        if owner and not is_attached(git):
            if owner.is_dir():
                continue
            message = f"{branch} is checked out in {git.checkout}, which has lost its link to the repository"
            raise Refused(message, "git worktree repair")
        if not on_it:
            raise Refused(f"{branch} is being rebased in {git.checkout}", command(git, "rebase --continue"))
        return git
    return None


def pathspecs(paths: list[str], *, from_top: bool = False) -> str:
    """Return pathspecs, for a hint, that match just these files. With `from_top`, they work from any folder."""
    plain, literal = (":/", ":(top,literal)") if from_top else ("", ":(literal)")
    return shlex.join((literal if re.search(r"^[:!^]|[*?[\\]", path) else plain) + path for path in paths)


def command(git: Git, words: str) -> str:
    """Return a git command, for a hint, that acts on this checkout from wherever it is typed."""
    return f"git {words}" if git.checkout == Path.cwd() else f"git -C {shlex.quote(str(git.checkout))} {words}"


def require_movable(repository: Repository, branch: str, old: str, new: str) -> tuple[Git | None, dict[str, Item]]:
    """Raise if moving `branch` would touch an uncommitted edit. Return its checkout, and `already_written`."""
    store = repository.store
    git = holder(repository, branch)
    if git is None or git.checkout is None or old == new:
        return git, {}
    if not all(store.contains(new, head) for head in merge_heads(git)):
        raise Refused(f"a merge is under way in {git.checkout}", f"finish it, or: {command(git, 'merge --abort')}")
    changes = store.changes(store.tree(old), store.tree(new))
    added = [path for path, change in changes.items() if change.old is None]
    paths, written = _in_the_way(git, old, new, changes, _untracked_at(git, git.checkout, added))
    if paths:
        message = f"landing on {branch} would overwrite uncommitted work in {git.checkout}: {listing(paths)}"
        raise Refused(message, making_way(git, paths))
    return git, written


def making_way(git: Git, paths: list[str]) -> str:
    """Return a hint that clears these files out of a checkout's way, and leaves them where the user will find them.

    `git stash pop` brings back no untracked file whose place has been taken, so those are renamed instead.
    """
    tracked = set(git.items("ls-files", "-z"))
    untracked = [f"{git.checkout}/{path.rstrip('/')}" for path in paths if path not in tracked]
    if not untracked:
        return f"put your edits aside, run this again, and take them back with `git stash pop`: {command(git, 'stash')}"
    endings = (".mine" if number == 1 else f".mine-{number}" for number in count(1))
    suffix = next(ending for ending in endings if not any(os.path.lexists(path + ending) for path in untracked))
    if len(untracked) <= 3:
        rename = " && ".join(shlex.join(["mv", path, path + suffix]) for path in untracked)
    else:
        listed = git.gitdir / "loop-in-the-way"
        replace(listed, nul_separated(untracked))
        script = shlex.quote(f'for file; do mv "$file" "$file{suffix}"; done')
        rename = f"xargs -0 sh -c {script} sh < {shlex.quote(str(listed))}"
    return f"keep yours under the ending {suffix}, then run this again: {rename}"


def _untracked_at(git: Git, checkout: Path, added: list[str]) -> list[str]:
    """Return the untracked files where new files or their folders must go. read-tree would overwrite ignored ones."""
    folders = {str(folder) for path in added for folder in PurePosixPath(path).parents[:-1]}
    places = [*added, *(folder for folder in folders if not (checkout / folder).is_dir())]
    taken = [place for place in places if os.path.lexists(checkout / place)]
    return git.items("ls-files", "-z", "--others", "--", *taken) if taken else []


def _in_the_way(
    git: Git, old: str, new: str, changes: dict[str, Change], untracked: list[str]
) -> tuple[list[str], dict[str, Item]]:
    """Return the files that hold something to lose, and those that are already written."""
    dry_run = ("read-tree", "--dry-run", "-m", "-u", old, new)
    done = git.call(*dry_run)
    if done.returncode == 0 and not untracked:
        return [], {}
    git.require_sound(done)
    rows = git.items(*STATUS)  # It also refreshes the index, which may only have been stale.
    written = already_written(git, changes, [*rows, *(f"?? {path}" for path in untracked)])
    if paths := [path for path in untracked if path not in written]:
        return paths, written
    with spare_index(git, copy=True) as spare:
        add_to_index(spare, written)
        if spare.call(*dry_run).returncode == 0:
            return [], written
        dirty = [row[3:] for row in rows if row[:2] != " D" and row[3:] not in written]
        if not dirty:
            spare.run(*dry_run)  # No edit explains it, so let git say why.
    return [path for path in dirty if path in changes] or dirty, written


def already_written(git: Git, changes: dict[str, Change], status: list[str]) -> dict[str, Item]:
    """Return the files that are ahead of the index and hold just what `changes` brings, as after a killed checkout."""
    staged = {PurePosixPath(row[3:]) for row in status if row[0] not in " ?"}
    above = {folder for path in staged for folder in path.parents}
    wanted = {}
    for row in status:
        name = row[3:]
        path = PurePosixPath(name)
        item = changes[name].new if name in changes else None
        # Entering it in the index must displace nothing that was staged.
        if item and item.mode != GITLINK and path not in above and staged.isdisjoint((path, *path.parents)):
            wanted[name] = item
    if not wanted:
        return {}
    with spare_index(git._replace(settings=(*git.settings, *THOROUGH)), copy=False) as spare:
        add_to_index(spare, wanted)
        different = set(spare.items("ls-files", "-z", "--modified"))
    return {path: item for path, item in wanted.items() if path not in different}


def add_to_index(git: Git, files: dict[str, Item]) -> None:
    """Put these files in the index, after which read-tree leaves them alone."""
    if rows := [f"{item.mode} {item.oid}\t{path}" for path, item in files.items()]:
        git.run("update-index", "-z", "--index-info", stdin=nul_separated(rows), finish=True)


@contextmanager
def spare_index(git: Git, *, copy: bool) -> Iterator[Git]:
    """Yield a `Git` with a temporary index, which starts empty or as a `copy` of the real one."""
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        if copy and (git.gitdir / "index").exists():
            shutil.copy2(git.gitdir / "index", folder)
        yield git._replace(env={**git.env, "GIT_INDEX_FILE": os.path.join(folder, "index")})


def move(repository: Repository, branch: str, old: str, new: str) -> bool:
    """Move `branch` and its checkout from `old` to `new`. Return False if the branch is no longer at `old`.

    The files go first: repeating that step after a crash is harmless.
    """
    git, written = require_movable(repository, branch, old, new)
    if repository.store.ref(f"refs/heads/{branch}") != old:
        return False
    if old == new:
        return True
    if git:
        add_to_index(git, written)
        git.run("read-tree", "-m", "-u", old, new, finish=True)
    (git or repository.git).run("update-ref", "-m", "git loop land", f"refs/heads/{branch}", new, old, finish=True)
    if git and (git.gitdir / "MERGE_HEAD").exists():
        git.run("merge", "--quit")
    if git and repository.store.has_name(new, ".gitmodules"):
        changes = repository.store.changes(repository.store.tree(old), repository.store.tree(new))
        if moved := [path for path, change in changes.items() if change.new and change.new.mode == GITLINK]:
            repository.say(f"to bring {listing(moved)} along: {command(git, 'submodule update --init --recursive')}")
    return True
