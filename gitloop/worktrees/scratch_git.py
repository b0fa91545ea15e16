"""A throw-away git folder for one job, so that git works for it as in any checkout, and the real one stays as it is.

It borrows the real objects, and has its own copy of the branches, tags, index and config. So a job can ask for its
branch, install hooks or commit.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from gitloop.base.files import delete, replace
from gitloop.git.program import Git, quoted
from gitloop.ledger.project import Project
from gitloop.sandbox import backends, credentials
from gitloop.sandbox.jobs import Confinement
from gitloop.worktrees.checkout import Checkout

# What a linked worktree or a room has instead, or must not inherit.
_NOT_COPIED = r"(?im)^\s*(hookspath|worktreeconfig|sparsecheckout|fsmonitor|bare|worktree)\s*=.*\n"


@contextmanager
def lent(
    project: Project, git: Git, branch: str, head: str, confinement: Confinement | None, *, writable: bool = True
) -> Iterator[Confinement | None]:
    """Give the checkout of `git` such a folder, with `branch` at `head`. Yield the confinement for its job."""
    assert git.checkout
    folder = git.checkout.with_name(f".{git.checkout.name}.git")
    link = git.checkout / ".git"
    _make(project, git, folder, branch, head)
    pointer = b"gitdir: %s\n" % bytes(folder)
    # With a mount, only the job sees the change, and the user's editor never runs git under the job's config.
    is_mounted = confinement is not None and backends.mounts()
    replace(folder / "link" if is_mounted else link, pointer)
    if confinement:
        confinement = confinement._replace(readable=(*confinement.readable, folder))
    if confinement and writable:
        confinement = confinement._replace(writable=(*confinement.writable, folder))
    if confinement and is_mounted:
        confinement = confinement._replace(aliases={**confinement.aliases, link.resolve(): folder / "link"})
    try:
        yield confinement
    finally:
        if not is_mounted:
            delete(link)
            replace(link, b"gitdir: %s\n" % bytes(git.gitdir))
        delete(folder)


def if_needed(checkout: Checkout, confinement: Confinement | None) -> AbstractContextManager[Confinement | None]:
    """Lend a worker a read-only one, if the real config holds a token and the sandbox can only hide that file."""
    head = checkout.head()
    if confinement is None or backends.mounts() or not (confinement.stand_ins and head):
        return nullcontext(confinement)
    return lent(checkout.project, checkout.git, f"loop/{checkout.name}", head, confinement, writable=False)


def _make(project: Project, git: Git, folder: Path, branch: str, head: str) -> None:
    real = project.store.path
    delete(folder)
    for name in ("refs", "hooks", "info", "objects/info"):
        (folder / name).mkdir(parents=True)
    refs = project.store.refs("refs/heads/", "refs/remotes/", "refs/tags/") | {f"refs/heads/{branch}": head}
    # A remote's URL can carry a token, and the job may run the worker's code.
    config = project.redactor.text(credentials.cleaned(credentials.read_settings(str(real / "config")), {}))
    files = {
        "HEAD": f"ref: refs/heads/{branch}\n",
        "packed-refs": "".join(f"{oid} {name}\n" for name, oid in refs.items()),
        "objects/info/alternates": f"{real / 'objects'}\n",
        "config": f"{re.sub(_NOT_COPIED, '', config)}\n[core]\nworktree = {quoted(str(git.checkout))}\n",
    }
    files["config"] += credentials.NO_SIGNING
    for name, text in files.items():
        (folder / name).write_bytes(os.fsencode(text))
    shared = [*git.gitdir.glob("sharedindex.*"), git.gitdir / "index", real / "shallow"]
    for source in filter(Path.is_file, shared):
        shutil.copy2(source, folder)
    for source in filter(Path.is_file, (real / "info/exclude", real / "info/attributes")):
        shutil.copy(source, folder / "info")
    if (git.gitdir / "modules").is_dir() and os.name != "nt":
        (folder / "modules").symlink_to(git.gitdir / "modules")
