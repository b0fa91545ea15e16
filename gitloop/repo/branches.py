"""Moving a user's branch, and the checkout that holds it, without harming uncommitted work."""

import os
from pathlib import Path, PurePosixPath

from gitloop.model.errors import Refused
from gitloop.model.text import listing
from gitloop.repo.git import Git
from gitloop.repo.project import Project


def read_line(path: Path) -> str:
    return path.read_text(errors="surrogateescape").strip() if path.is_file() else ""


def checked_out(gitdir: Path) -> str | None:
    """The branch that a checkout is on."""
    head = read_line(gitdir / "HEAD")
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref: refs/heads/") else None


def holder(project: Project, branch: str) -> Git | None:
    linked = (
        Git(path.parent, (path.parent / read_line(path)).parent)
        for path in project.store.path.glob("worktrees/*/gitdir")
    )
    for git in (project.git, *linked):
        if git.checkout and git.checkout.is_dir():
            if checked_out(git.gitdir) == branch:
                return git
            if any(
                read_line(git.gitdir / kind / "head-name") == f"refs/heads/{branch}"
                for kind in ("rebase-merge", "rebase-apply")
            ):
                raise Refused(f"{branch} is being rebased in {git.checkout}", "git rebase --continue")
    return None


def require_movable(project: Project, branch: str, old: str, new: str) -> Git | None:
    """Refuse if moving `branch` would touch an uncommitted edit. Returns the checkout that holds it."""
    git = holder(project, branch)
    if git is None or git.checkout is None or old == new:
        return git
    store = project.store
    if (merging := read_line(git.gitdir / "MERGE_HEAD").split()) and not all(
        store.contains(new, each) for each in merging
    ):
        raise Refused(f"a merge is under way in {git.checkout}", "finish it, or: git merge --abort")
    changes = store.changes(store.tree(old), store.tree(new))
    # read-tree protects every file but the ignored ones.
    added = (PurePosixPath(path) for path, change in changes.items() if change.old is None)
    places = {
        str(place)
        for path in added
        for place in (path, *path.parents[:-1])
        if place == path or not (git.checkout / place).is_dir()
    }
    taken = [place for place in places if os.path.lexists(git.checkout / place)]
    in_the_way = git.items("ls-files", "-z", "--others", "--", *taken) if taken else []
    if not in_the_way:
        if git.call("read-tree", "--dry-run", "-m", "-u", old, new).returncode == 0:
            return git
        dirty = [line[3:] for line in git.items("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")]
        if git.call("read-tree", "--dry-run", "-m", "-u", old, new).returncode == 0:
            return git  # The index was only stale, and `status` refreshed it.
        in_the_way = [path for path in dirty if path in changes] or dirty
    raise Refused(
        f"landing on {branch} would overwrite uncommitted work in {git.checkout}: {listing(in_the_way)}",
        "move it out of the way (git stash --all -- FILE), land again, then: git stash pop",
    )


def move(project: Project, branch: str, old: str, new: str) -> bool:
    """False if the branch is no longer at `old`. Files go first: repeating that step after a crash is harmless."""
    git = require_movable(project, branch, old, new)
    if project.store.ref(f"refs/heads/{branch}") != old:
        return False
    if old == new:
        return True
    if git:
        git.run("read-tree", "-m", "-u", old, new, finish=True)
    (git or project.git).run("update-ref", "-m", "git loop land", f"refs/heads/{branch}", new, old, finish=True)
    if git and (git.gitdir / "MERGE_HEAD").exists():
        git.run("merge", "--quit")
    return True


def remote_tips(project: Project, remote: str | None = None) -> list[str]:
    """Where the protected branches of a remote, or of every remote, were when we last fetched."""
    tips = project.store.refs(f"refs/remotes/{remote}/" if remote else "refs/remotes/")
    branches = {ref: ref.removeprefix(f"refs/remotes/{remote}/") if remote else ref.split("/", 3)[-1] for ref in tips}
    return [tip for ref, tip in tips.items() if project.policy.protects(branches[ref])]
