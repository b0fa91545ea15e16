"""What a paired turn added to a client's conversations. Its interface prints no events, so its files must tell."""

import re
import stat
from contextlib import suppress
from pathlib import Path

from gitloop.agents import files
from gitloop.agents.stream import Stream

_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$")


def sizes(folder: Path, pattern: str | None) -> dict[Path, int]:
    """Return the size of each conversation's file. The one that was written last comes last."""
    found = []
    for path in folder.glob(pattern) if pattern else ():
        with suppress(OSError):
            status = path.lstat()
            if stat.S_ISREG(status.st_mode) and _ID.search(path.stem):
                found.append((status.st_mtime_ns, path, status.st_size))
    return {path: size for _, path, size in sorted(found)}


def read_into(stream: Stream, folder: Path, pattern: str | None, earlier: dict[Path, int]) -> None:
    """Tell `stream` what was added since `earlier`, and which conversation the person was in last."""
    for path, size in sizes(folder, pattern).items():
        added = size - earlier.get(path, 0)
        if added > 0 and (named := _ID.search(path.stem)):
            stream.feed_lines(files.tail(path, added))
            stream.conversation = named[0]
