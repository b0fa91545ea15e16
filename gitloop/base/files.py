"""Reading, replacing and deleting files that a crash or a job may have left in any state."""

import os
from pathlib import Path


def read_line(path: Path) -> str:
    """Return a file's text, stripped, or "" if there is no such file."""
    return path.read_text(errors="surrogateescape").strip() if path.is_file() else ""


def replace(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Write a file whole: a reader, or a crash, sees the old content or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def delete(path: Path) -> None:
    """Delete a file or a folder, even one that was made read-only. Never follow a link."""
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
