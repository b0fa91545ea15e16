"""A text file of the user's in which we keep a part. The rest, with its BOM, line endings and mode, stays as it is."""

import stat
from contextlib import suppress
from pathlib import Path

from gitloop.base.errors import BadInput
from gitloop.base.files import replace

SIZE_LIMIT = 4 << 20


def read(path: Path) -> str:
    """Return the file's text, or "" if there is no such file."""
    if not path.exists():
        return ""
    if not path.is_file() or path.stat().st_size > SIZE_LIMIT:
        raise BadInput(
            f"{path} is not a file of at most {SIZE_LIMIT >> 20} MiB", "shorten or replace it, and try again"
        )
    with suppress(UnicodeDecodeError):
        text = path.read_bytes().decode()
        if "\0" not in text:
            return text
    raise BadInput(f"{path} is not UTF-8 text, or holds a NUL byte", "save it as UTF-8, and try again")


def write(path: Path, text: str) -> None:
    """Replace the file's text, and keep its mode. Write through a symbolic link, not over it."""
    file = path.resolve()
    if file.exists():
        mode = stat.S_IMODE(file.stat().st_mode)
        replace(file, text.encode(), mode)
        file.chmod(mode)  # The umask took some of it.
    else:
        replace(file, text.encode())
