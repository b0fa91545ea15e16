"""Whether a skill's file was really written, and what a provenance table says."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from gitloop.model.text import one_line

# In backticks, it is only spoken of.
_UNFILLED = re.compile(r"(?i)(?<!`)\[\s*FILL\s*:[^\]\n]*\]?")
_PUT_OFF = {"todo", "tbd", "tba", "fixme", "xxx", "placeholder"}
_HEADING = re.compile(r"(?m)^(#{1,6})[ \t]+(.*)$")

_HASH = re.compile(r"(?i)(?<![0-9a-f])[0-9a-f]{64}(?![0-9a-f])")
_FILE_COLUMNS = ("file", "path", "filename", "filepath", "datafile", "figurefile", "figure", "data", "output")
_HASH_COLUMNS = ("sha256", "sha256sum", "sha256hash", "hash", "checksum")
_RULE = re.compile(r"[\s|:-]*")


def unfilled(text: str, template: str) -> str | None:
    """Why `text` is still a template, if it is."""
    if template and "\0" in text:
        return "it is not saved as UTF-8"
    if left := _UNFILLED.search(text):
        line = text.count("\n", 0, left.start()) + 1
        return f"line {line} still has {one_line(left[0], 60)}"
    if not _adds_to(text, template):
        return "it has nothing of its own"
    for title in (heading[2].strip().casefold() for heading in _HEADING.finditer(template)):
        asked, written = _section(template, title) or "", _section(text, title)
        if written is not None and _UNFILLED.search(asked) and not _adds_to(written, asked):
            return f"its section {title!r} has nothing of its own"
    return None


def _adds_to(text: str, template: str) -> bool:
    def words(each: str) -> set[str]:
        return set(re.findall(r"[^\W_]+", each.casefold()))

    return bool(words(text) - words(_UNFILLED.sub("", template)) - _PUT_OFF)


def _section(text: str, title: str) -> str | None:
    """What stands under the first heading with this title, subsections included."""
    headings = _HEADING.finditer(text)
    found = next((each for each in headings if each[2].strip().casefold() == title), None)
    if found is None:
        return None
    return text[found.end() : next((later.start() for later in headings if len(later[1]) <= len(found[1])), None)]


class Traced(NamedTuple):
    line: int
    path: str
    sha256: str


def provenance(text: str) -> list[Traced]:
    """The rows of every table with a file column and a SHA-256 column. Raises ValueError."""
    rows = list(_rows(text))
    if not rows and not re.search(r"(?im)^[-*_> \t]*none[*_ ]*[:.][^\w\n]*\w", text):
        raise ValueError("it has no table with the columns File and SHA-256, nor a line `None: REASON`")
    return rows


def _rows(text: str) -> Iterator[Traced]:
    columns: tuple[int, int] | None = None
    lines = text.splitlines()
    for number, (before, line, after) in enumerate(zip(["", *lines], lines, [*lines[1:], ""], strict=False), 1):
        begins_table = "|" not in before and "-" in after and _RULE.fullmatch(after) and not _HASH.search(line)
        cells = [cell.strip() for cell in re.split(r"(?<!\\)\|", line.strip().removeprefix("|"))]
        if _RULE.fullmatch(line):
            continue
        if len(cells) < 2:
            columns = None
        elif (header := _columns(cells)) or begins_table:
            columns = header
        elif columns:
            path, stated = (cells[index] if index < len(cells) else "" for index in columns)
            if not (found := _HASH.search(stated)) or not path:
                raise ValueError(f"line {number} needs a file and all 64 digits of its SHA-256")
            yield Traced(number, _path(path), found[0].lower())
            continue
        # A claim that looks checked must be checked.
        if _HASH.search(line):
            raise ValueError(f"line {number} has a hash outside a table with the columns File and SHA-256")


def _columns(cells: list[str]) -> tuple[int, int] | None:
    names = [re.sub(r"[\W_]", "", cell.casefold()) for cell in cells]
    file, sha256 = (
        next((names.index(name) for name in wanted if name in names), None) for wanted in (_FILE_COLUMNS, _HASH_COLUMNS)
    )
    return None if file is None or sha256 is None else (file, sha256)


def _path(cell: str) -> str:
    if link := re.fullmatch(r"!?\[.*\]\(<?(.*?)>?\)", cell):
        return unquote(link[1])
    return re.sub(r"\\(?=[_*|\[\]])", "", cell.strip("`*\"' ")).replace("\\", "/")
