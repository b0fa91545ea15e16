"""Deleting what a job may have left in any state."""

from pathlib import Path


def delete(path: Path) -> None:
    """Never follows a link, and is not stopped by a folder that was made read-only."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    import shutil

    try:
        shutil.rmtree(path)
    except FileNotFoundError:
        delete(path)  # `git gc` prunes a worktree's git folder too, once it is half gone.
    except PermissionError:
        path.chmod(0o700)
        for child in path.iterdir():
            delete(child)
        path.rmdir()
