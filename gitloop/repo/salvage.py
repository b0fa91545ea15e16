"""Finding what exists only in a worktree, and making a commit of it, before the worktree is removed."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from gitloop.model.paths import is_rebuilt
from gitloop.model.text import listing
from gitloop.repo.store import GITLINK
from gitloop.repo.worktrees import Edit, Worktree

LIMIT = 100 * 2**20


def unsaved(worktree: Worktree) -> list[Edit]:
    """Every edit, ignored files among them. A path that ends in a slash is a repository."""
    _reveal(worktree)
    status = worktree.status("--ignored=matching")
    # A folder that ignores itself from within, as .venv and .pytest_cache do, is listed by its contents.
    folders = {folder for edit in status if edit.code == "!!" for folder in PurePosixPath(edit.path).parents[:-1]}
    rebuilt = tuple(f"{folder}/" for folder in folders if _is_rebuilt(worktree.path / folder))
    ignored = [edit.path for edit in status if edit.code == "!!" and not edit.path.startswith(rebuilt)]
    copied_in = worktree.private() & worktree.project.included.keys()
    extra = {file for path in (*ignored, *copied_in) for file in _precious(worktree, path.rstrip("/"))}
    return [edit for edit in status if edit.code != "!!"] + [Edit("??", path) for path in sorted(extra)]


def _reveal(worktree: Worktree) -> None:
    """`git status` hides edits to files that are marked assume-unchanged or skip-worktree."""
    marked = (line[2:] for line in worktree.git.items("ls-files", "-v", "-z") if line[0] in "hsS")
    present = [path for path in marked if os.path.lexists(worktree.path / path)]
    worktree.update_index(present, "--no-assume-unchanged")
    worktree.update_index(present, "--no-skip-worktree")


def _precious(worktree: Worktree, path: str) -> Iterator[str]:
    """The files at an untracked path that may exist nowhere else."""
    place = worktree.path / path
    if place.is_symlink():
        yield path
    elif place.is_file():
        original = worktree.project.included.get(path)
        if not path.endswith(".pyc") and not (original and original.read_bytes() == place.read_bytes()):
            yield path
    elif os.path.lexists(place / ".git"):
        yield f"{path}/"
    elif place.is_dir() and not _is_rebuilt(place):
        for child in os.listdir(place):
            yield from _precious(worktree, f"{path}/{child}")


def _is_rebuilt(folder: Path) -> bool:
    return is_rebuilt(folder.name, lambda tag: (folder / tag).exists())


def obstacle(worktree: Worktree, edits: list[Edit]) -> str | None:
    """Why no commit can hold all that the worktree does."""
    if nested := next((edit.path for edit in edits if edit.path.endswith("/")), None):
        return f"{nested} in it is a repository of its own"
    filled = [module for module in worktree.modules() if module.filled]
    loose = (f"{module.path}/{path}".rstrip("/") for module in filled for path in module.untracked())
    if files := [*worktree.submodule_edits(), *(file for path in loose for file in _precious(worktree, path))]:
        return f"its submodules hold files that are in no commit: {listing(files)}"
    # A repository that was added to the index no longer shows as untracked.
    for prefix, git in (("", worktree.git), *((f"{module.path}/", module.git) for module in filled)):
        links = (prefix + row.partition("\t")[2] for row in git.items("ls-files", "-s", "-z") if row[:6] == GITLINK)
        for path in set(links) - {module.path for module in filled}:
            if os.path.lexists(worktree.path / path / ".git"):
                return f"{path}/ in it is a repository of its own"
            if (worktree.path / path).is_dir() and (files := list(_precious(worktree, path))):
                return f"its submodules hold files that are in no commit: {listing(files)}"
    places = (worktree.path / edit.path for edit in edits)
    if sum(place.lstat().st_size for place in places if os.path.lexists(place)) > LIMIT:
        return f"it holds over {LIMIT >> 20} MiB of files that are in no commit"
    return None


def snapshot(worktree: Worktree, edits: list[Edit]) -> str:
    """A commit of the files. What was staged, if anything, is its parent."""
    store, head = worktree.store, worktree.head()
    parents = [head] if head else []
    staged = worktree.git.call("write-tree")
    if staged.returncode == 0 and any(edit.staged for edit in edits):
        parents = [store.scratch_commit(staged.stdout.decode().strip(), *parents, message="Staged files")]
    # A copy of the index, so that a crash cannot leave an ignored file staged for the next checkpoint.
    index = {"GIT_INDEX_FILE": str(shutil.copy2(worktree.gitdir / "index", worktree.gitdir / "rescue-index"))}
    worktree.stage(edits, index)
    tree = worktree.git.run("write-tree", env=index).strip()
    return store.scratch_commit(tree, *parents, message=f"Files from the worktree of {worktree.name}")
