"""Reading a skill's required files: finding what is still a template, and parsing a provenance table."""

import re
from collections.abc import Collection, Iterator
from string import ascii_lowercase
from typing import NamedTuple
from urllib.parse import unquote

from gitloop.base.text import one_line

# In backticks, it is only spoken of.
_UNFILLED = re.compile(r"(?i)(?<!`)\[\s*FILL\s*:([^\]\n]*)\]?")
_PUT_OFF = {"todo", "tbd", "tba", "fixme", "xxx", "placeholder"}
# In scripts that are written without spaces, each character counts as a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_HEADING = re.compile(r" {0,3}(#{1,6})(?:\s|$)")
_NUMBERING = re.compile(r"^\W*(?:\d[\d.]*|(?:[ivx]+|[a-z])[.)])")
# Under its heading, "None." answers a section. With no heading to say what it answers, it takes a sentence.
_WORDS_FOR_FILE = 3
_WORDS_FOR_LOST_SECTION = 5

_HASH = re.compile(r"(?i)(?<![0-9a-f])[0-9a-f]{64}(?![0-9a-f])")
_FILE_COLUMNS = ("file", "path", "filename", "filepath", "datafile", "figurefile", "figure", "data", "output")
_HASH_COLUMNS = ("sha256", "sha256sum", "sha256hash", "hash", "checksum")
_RULE = re.compile(r"[\s|:-]*")


def unfilled(text: str, template: str, *, prose: bool = True) -> str | None:
    """Return why `text` is still a template, or None if it is filled in.

    Sections are judged only in `prose`, since any other file has a reader of its own.
    """
    if template and "\0" in text:
        return "it is not saved as UTF-8"
    if left := _UNFILLED.search(text):
        line = text.count("\n", 0, left.start()) + 1
        return f"line {line} still has {one_line(left[0], 60)}"
    if not _own_words(text, template):
        return "it has nothing of its own"
    return _unanswered(text, template) if prose and _UNFILLED.search(template) else None


def _unanswered(text: str, template: str) -> str | None:
    asked = _asked(template)
    written, rest = _sections(text, asked)
    for key, body in written.items():
        if not _own_words(body, template):
            return f"its section {asked[key]!r} has nothing of its own"
    lost = [repr(title) for key, title in asked.items() if key not in written]
    least = _WORDS_FOR_LOST_SECTION * len(lost)
    if _own_words(rest, template) < least:
        return f"it has no section {', '.join(lost)}, nor {least} words of its own instead"
    least = min(_WORDS_FOR_FILE, len(_UNFILLED.findall(_sections(template, ())[1])))
    if _own_words("\n".join([rest, *written.values()]), template) < least:
        return f"it has fewer than {least} words of its own"
    return None


def _own_words(text: str, template: str) -> int:
    """Count the different words that `text` adds. A lone letter is none, but the letters of a formula make one."""
    text = text.casefold()
    # A blank's question is no answer, though one of its words, such as "passed", may be.
    for question in _UNFILLED.findall(template.casefold()):
        if len(question.split()) > 2:
            text = text.replace(question.strip(), " ")
    words = set(_WORD.findall(text)) - set(_WORD.findall(_UNFILLED.sub("", template).casefold())) - _PUT_OFF
    letters = words.intersection(ascii_lowercase)
    formulas = 1 if len(letters) > 1 else 0
    return len(words - letters) + formulas


def _lines(text: str) -> Iterator[tuple[int | None, str]]:
    """Yield each line with its level as a heading: 0 for other text, and None in a code block."""
    fence = ""
    for line in text.splitlines():
        if fence and line.lstrip().startswith(fence):
            fence = ""
            yield None, ""
        elif fence:
            yield None, line
        elif opening := re.match(r"\s*(`{3,}(?!.*`)|~{3,})", line[:200]):
            fence = opening[1]
        elif heading := _HEADING.match(line):
            yield len(heading[1]), line
        else:
            yield 0, line


def _key(title: str) -> str:
    """Return a form of the title that is the same however it is numbered, cased or emphasised."""
    return " ".join(_WORD.findall(_NUMBERING.sub("", title.casefold())))


def _asked(template: str) -> dict[str, str]:
    """Return the titles, by key, of the sections that have a blank. The title of the whole file is not one."""
    headings = [(level, line) for level, line in _lines(template) if level]
    if headings and all(level > headings[0][0] for level, _ in headings[1:]):
        del headings[0]
    titles = {_key(line): line.strip("# \t") for _, line in headings if _key(line) and not _UNFILLED.search(line)}
    return {key: titles[key] for key, body in _sections(template, titles)[0].items() if _UNFILLED.search(body)}


def _sections(text: str, keys: Collection[str]) -> tuple[dict[str, str], str]:
    """Return the text under each of these titles, and the text under none of them. Headings are left out."""
    found: dict[str, list[str]] = {}
    rest: list[str] = []
    body, depth = rest, 0
    for level, line in _lines(text):
        label, _, after = line.partition(":")
        if _key(line) in keys:
            label, after = line, ""
        if level is not None and (key := _key(label)) in keys:
            body = found.setdefault(key, [])
            depth = level or 2
            body.append(after)
        elif not level:
            body.append(line)
        elif level <= depth:
            body, depth = rest, 0
    return {key: "\n".join(lines) for key, lines in found.items()}, "\n".join(rest)


class Traced(NamedTuple):
    line: int
    path: str
    sha256: str


def provenance(text: str) -> list[Traced]:
    """Return the rows of every table with a file column and a SHA-256 column. Raises ValueError."""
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
            found = _HASH.search(stated)
            if not found or not path:
                raise ValueError(f"line {number} needs a file and all 64 digits of its SHA-256")
            yield Traced(number, _path(path), found[0].lower())
            continue
        # A claim that looks checked must be checked.
        if _HASH.search(line):
            raise ValueError(f"line {number} has a hash outside a table with the columns File and SHA-256")


def _columns(cells: list[str]) -> tuple[int, int] | None:
    names = [re.sub(r"[\W_]", "", cell.casefold()) for cell in cells]
    file = next((names.index(name) for name in _FILE_COLUMNS if name in names), None)
    sha256 = next((names.index(name) for name in _HASH_COLUMNS if name in names), None)
    return None if file is None or sha256 is None else (file, sha256)


def _path(cell: str) -> str:
    if link := re.fullmatch(r"!?\[.*\]\(<?(.*?)>?\)", cell):
        return unquote(link[1])
    return re.sub(r"\\(?=[_*|\[\]])", "", cell.strip("`*\"' ")).replace("\\", "/")
