"""Finding what exists only in a worktree, and making a commit of it, before it is removed or written over."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from gitloop.base.text import listing
from gitloop.git import checkouts
from gitloop.git.program import nul_separated
from gitloop.git.store import GITLINK
from gitloop.ledger.tasks import RESCUE
from gitloop.worktrees import included, submodules
from gitloop.worktrees.checkout import Checkout, Edit
from gitloop.worktrees.private_files import is_rebuilt_folder

LIMIT = 100 * 2**20


def unsaved(worktree: Checkout, *, read_only: bool = False) -> list[Edit]:
    """Return every edit, ignored files among them. A path that ends in a slash is a repository."""
    if not read_only:
        _reveal(worktree)
    status = worktree.status("--ignored=matching", refresh=not read_only)
    # A folder that ignores itself from within, as .venv and .pytest_cache do, is listed by its contents.
    folders = {folder for edit in status if edit.code == "!!" for folder in PurePosixPath(edit.path).parents[:-1]}
    rebuilt = tuple(f"{folder}/" for folder in folders if is_rebuilt_folder(worktree.path / folder))
    ignored = [edit.path for edit in status if edit.code == "!!" and not edit.path.startswith(rebuilt)]
    copied_in = worktree.private.perhaps_edited()
    extra = {file for path in (*ignored, *copied_in) for file in _precious(worktree, path.rstrip("/"))}
    extra -= worktree.private.as_setup_left_them()
    return [edit for edit in status if edit.code != "!!"] + [Edit("??", path) for path in sorted(extra)]


def _reveal(worktree: Checkout) -> None:
    """Clear the marks assume-unchanged and skip-worktree, under which `git status` hides edits."""
    marked = (line[2:] for line in worktree.git.items("ls-files", "-v", "-z") if line[0] in "hsS")
    present = [path for path in marked if os.path.lexists(worktree.path / path)]
    worktree.update_index(present, "--no-assume-unchanged")
    worktree.update_index(present, "--no-skip-worktree")


def _precious(worktree: Checkout, path: str) -> Iterator[str]:
    """Yield the files at an untracked path that may exist nowhere else."""
    place = worktree.path / path
    original = worktree.project.included.get(path)
    if place.is_symlink():
        as_included = (os.readlink(original), str(original.resolve())) if original and original.is_symlink() else ()
        if os.readlink(place) not in as_included:
            yield path
    elif place.is_file():
        if not path.endswith(".pyc") and not (original and included.stamp(original) == included.stamp(place)):
            yield path
    elif os.path.lexists(place / ".git"):
        yield f"{path}/"
    elif place.is_dir() and not is_rebuilt_folder(place):
        for child in os.listdir(place):
            yield from _precious(worktree, f"{path}/{child}")


def obstacle(worktree: Checkout, edits: list[Edit]) -> str | None:
    """Return why no commit can hold all that the worktree does, or None if one can."""
    if nested := next((edit.path for edit in edits if edit.path.endswith("/")), None):
        return f"{nested} in it is a repository of its own"
    filled = [module for module in worktree.modules() if module.filled]
    loose = (f"{module.path}/{path}".rstrip("/") for module in filled for path in module.untracked())
    files = worktree.submodule_edits()
    for path in loose:
        files += _precious(worktree, path)
    if files:
        return f"its submodules hold files that are in no commit: {listing(files)}"
    # A repository that was added to the index no longer shows as untracked.
    repositories = [("", worktree.git)]
    repositories += [(f"{module.path}/", module.git) for module in filled]
    for prefix, git in repositories:
        rows = git.items("ls-files", "-s", "-z")
        links = {prefix + row.partition("\t")[2] for row in rows if row.startswith(GITLINK)}
        for path in links - {module.path for module in filled}:
            if os.path.lexists(worktree.path / path / ".git"):
                return f"{path}/ in it is a repository of its own"
            if (worktree.path / path).is_dir() and (files := list(_precious(worktree, path))):
                return f"its submodules hold files that are in no commit: {listing(files)}"
    present = (edit.path for edit in edits if os.path.lexists(worktree.path / edit.path))
    sizes = [((worktree.path / path).lstat().st_size, path) for path in present]
    if sum(size for size, _ in sizes) > LIMIT:
        _, largest = max(sizes)
        return f"it holds over {LIMIT >> 20} MiB of files that are in no commit, such as {largest}"
    return None


def foreseen_obstacle(worktree: Checkout, commit: str) -> str | None:
    """Return why `Worktree.remove` would keep the worktree, as far as can be told without changing anything."""
    git, head = worktree.git, worktree.head()
    if reason := submodules.stranded(worktree.project, git, head or commit, f"loop/{worktree.name}"):
        return reason
    whole = head and checkouts.is_attached(git) and (git.gitdir / "index").exists()
    filled = whole and worktree.local.placed != "nothing"
    return obstacle(worktree, unsaved(worktree, read_only=True)) if filled else None


def snapshot(worktree: Checkout, edits: list[Edit]) -> str:
    """Return a commit of the files. What was staged, if anything, is its parent."""
    store, head = worktree.store, worktree.head()
    parents = [head] if head else []
    staged = worktree.git.call("write-tree")
    if staged.returncode == 0 and any(edit.staged for edit in edits):
        parents = [store.scratch_commit(staged.stdout.decode().strip(), *parents, message="Staged files")]
    # A copy of the index, so that a crash cannot leave an ignored file staged for the next checkpoint.
    copy = shutil.copy2(worktree.gitdir / "index", worktree.gitdir / "rescue-index")
    index = {"GIT_INDEX_FILE": str(copy)}
    worktree.stage(edits, index)
    tree = worktree.git.run("write-tree", env=index).strip()
    return store.scratch_commit(tree, *parents, message=f"Files from the worktree of {worktree.name}")


def rebuild_index(worktree: Checkout) -> None:
    """Give an index to a worktree whose filling was cut short. A person may have worked in it since."""
    git, name, say = worktree.git, worktree.name, worktree.project.say
    if staged := git.items("diff-index", "--cached", "--name-only", "--diff-filter=d", "-z", "HEAD", "--"):
        tree = git.run("write-tree").strip()
        worktree.rescue(worktree.store.scratch_commit(tree, str(worktree.head()), message="Staged files"))
        say(f"{name}: what was staged in its unfinished worktree ({listing(staged, 3)}) is saved in {RESCUE}{name}")
    git.run("reset", "--quiet", "--mixed", "--no-recurse-submodules", finish=True)
    for module in submodules.walk(worktree.project, git, str(worktree.head())):
        used = module.in_place and any(module.folder.iterdir())
        # No commit of ours can hold a submodule's files, and filling it overwrites them.
        if used and (not module.filled or module.head() != module.commit or module.edits()):
            aside = worktree.local.folder / f"submodule-{os.urandom(4).hex()}"
            shutil.move(module.folder, aside)
            module.folder.mkdir()
            say(f"{name}: what was in its unfinished submodule {module.path} is now in {aside}")


def is_unwritten(worktree: Checkout, edit: Edit) -> bool:
    """Return True for a tracked file that a checkout did not reach, or only created."""
    return edit.code == " D" or (edit.code == " M" and (worktree.path / edit.path).lstat().st_size == 0)


def finish_filling(worktree: Checkout) -> None:
    """Write the files that are missing or half written, and leave every other as it is."""
    rebuild_index(worktree)
    root = worktree.path.resolve()
    name = worktree.name
    edits = worktree.status()
    _check_out(worktree, [edit.path for edit in edits if edit.deleted and _is_vacant(root / edit.path)])
    halves = [edit for edit in edits if edit.code == " M" and _is_half_written(worktree, edit.path)]
    # A person who deletes a file's last lines leaves the same.
    if doubtful := [edit for edit in halves if not is_unwritten(worktree, edit)]:
        worktree.rescue(snapshot(worktree, doubtful))
        files = listing((edit.path for edit in doubtful), 3)
        worktree.project.say(
            f"{name}: what looked half written ({files}) is checked out again, and saved in {RESCUE}{name}"
        )
    _check_out(worktree, [edit.path for edit in halves], "--force")


def _is_vacant(place: Path) -> bool:
    """Return True if nothing is at `place`, and no file or link stands where one of its folders must."""
    nearest = next(path for path in (place, *place.parents) if os.path.lexists(path))
    return nearest != place and nearest.is_dir() and nearest.resolve() == nearest


def _is_half_written(worktree: Checkout, path: str) -> bool:
    place = worktree.path / path
    if place.is_symlink() or not place.is_file():
        return False
    whole = os.fsencode(worktree.git.run("cat-file", "--filters", f"HEAD:{path}"))
    part = place.read_bytes()
    return len(part) < len(whole) and whole.startswith(part)


def _check_out(worktree: Checkout, paths: list[str], *options: str) -> None:
    if paths:
        worktree.git.run("checkout-index", "-u", *options, "-z", "--stdin", stdin=nul_separated(paths), finish=True)
