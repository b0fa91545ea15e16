"""Read and write in a folder that a worker may have filled with links and pipes."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gitloop.base.posix_only import refuse_windows

_LARGEST = 64 << 20


def require_links() -> None:
    """Refuse on Windows, where we can neither make a state folder's symlinks nor read it without following any."""
    if sys.platform == "win32":
        refuse_windows("a built-in agent", "give its command line with --command")


@contextmanager
def _parent(path: Path) -> Iterator[int]:
    if sys.platform == "win32":
        refuse_windows()
    folder = os.open(path.parent, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield folder
    finally:
        os.close(folder)


def tail(path: Path, size: int = 1 << 20) -> bytes:
    """Return the last `size` bytes of a regular file, and nothing for anything else."""
    size = min(size, _LARGEST)
    if sys.platform == "win32":
        refuse_windows()
    with suppress(OSError), _parent(path) as folder:
        descriptor = os.open(path.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        try:
            status = os.fstat(descriptor)
            if stat.S_ISREG(status.st_mode):
                return os.pread(descriptor, size, max(0, status.st_size - size))
        finally:
            os.close(descriptor)
    return b""


def replace(path: Path, data: bytes, modified_ns: int) -> None:
    """Put a private file at `path` in one step."""
    draft = f".{path.name}.{os.urandom(8).hex()}"
    with _parent(path) as folder:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as file:
            file.write(data)
            file.flush()
            os.utime(file.fileno(), ns=(modified_ns, modified_ns))
            os.fsync(file.fileno())
        try:
            os.replace(draft, path.name, src_dir_fd=folder, dst_dir_fd=folder)
        except OSError:
            os.unlink(draft, dir_fd=folder)
            raise
