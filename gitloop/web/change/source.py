"""One side of a changed file, as text or as a picture, with what its lines alone would not show."""

import base64
import codecs
import re
from dataclasses import dataclass, field

from gitloop.base.redact import Redactor
from gitloop.git.diffs import one_row
from gitloop.git.store import GITLINK, Item, Store

MOST_BYTES = 8 << 20
_MOST_PICTURE_BYTES = 2 << 20
# Not SVG, which is a document, and is shown as text.
_PICTURES = {"png": rb"\x89PNG\r\n", "jpeg": rb"\xff\xd8\xff", "gif": rb"GIF8[79]a", "webp": rb"(?s)RIFF....WEBP"}


@dataclass
class Source:
    # What is compared. None if it is not text.
    data: bytes | None = b""
    size: int = 0
    # Each keeps its carriage return.
    lines: list[str] = field(default_factory=list)
    encoding: str = "UTF-8"
    endings: str = ""
    # As a data: address.
    picture: str = ""


def read(store: Store, item: Item | None) -> Source:
    if item is None:
        return Source()
    if item.mode == GITLINK:
        return _text(f"Subproject commit {item.oid}\n".encode(), 0)
    size = store.size(item.oid)
    if size > MOST_BYTES:
        return Source(None, size)
    data = store.read(item.oid)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        try:
            return _text(data.decode("utf-16").encode(), size, "UTF-16")
        except UnicodeError:
            return Source(None, size)
    if b"\0" not in data[:8000]:
        return _text(data, size)
    kind = next((kind for kind, magic in _PICTURES.items() if re.match(magic, data)), None)
    if kind and size <= _MOST_PICTURE_BYTES:
        return Source(None, size, picture=f"data:image/{kind};base64,{base64.b64encode(data).decode()}")
    return Source(None, size)


def _text(data: bytes, size: int, encoding: str = "UTF-8") -> Source:
    text = data.decode(errors="surrogateescape")
    shown = readable(text)
    if shown != text:
        encoding = "Latin-1"
    elif data.startswith(codecs.BOM_UTF8):
        encoding = "UTF-8 with a byte order mark"
    crlf, all_ends = data.count(b"\r\n"), data.count(b"\n")
    endings = "LF" if not crlf else "CRLF" if crlf == all_ends else "mixed"
    lines = shown.removesuffix("\n").split("\n") if data else []
    return Source(data, size, lines, encoding, endings if all_ends else "")


def readable(text: str) -> str:
    """Show the bytes that were not UTF-8 as the Latin-1 letters that they most likely are."""
    return re.sub("[\udc80-\udcff]", lambda byte: chr(ord(byte[0]) - 0xDC00), text)


def shown_path(path: str) -> str:
    """Return a file's name as the page has it. A line break in it must not pass for two names."""
    return one_row(readable(path))


def differences(old: Source, new: Source) -> list[str]:
    """Return a sentence for each thing that the lines on screen cannot show."""
    notes = []
    if old.endings and new.endings and old.endings != new.endings:
        notes.append(f"Line endings change from {old.endings} to {new.endings}.")
    if old.data and new.data and old.encoding != new.encoding:
        notes.append(f"The encoding changes from {old.encoding} to {new.encoding}.")
    elif "Latin-1" in (old.encoding, new.encoding):
        notes.append("It is not UTF-8, and is shown as Latin-1.")
    return notes


def redacted(redactor: Redactor, lines: list[str]) -> list[str]:
    """Return the lines without their secrets. A key that spans lines leaves each of them in its place."""
    text = "\n".join(lines)

    def between(start: int, some: list[str]) -> list[str]:
        end = start + sum(map(len, some)) + len(some) - 1
        shown = redactor.text(text, start, end).split("\n")
        if len(shown) == len(some):
            return shown
        first, second = some[: len(some) // 2], some[len(some) // 2 :]
        return between(start, first) + between(start + sum(map(len, first)) + len(first), second)

    return between(0, lines) if lines else []
