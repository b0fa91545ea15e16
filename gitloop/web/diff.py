"""A patch as files, hunks and numbered lines, with syntax colours."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from html import escape
from itertools import groupby

from markupsafe import Markup
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.util import ClassNotFound

from gitloop.base.text import printable

MOST_LINES = 50_000
MOST_COLOURED = 20_000
# The browser lays out only the blocks that are in sight. page.css knows their height.
BLOCK = 50
# Longer lines are generated code, on which a lexer can take minutes.
_WIDEST_COLOURED = 500
_COLOURS = {
    "Comment": "c",
    "Keyword": "k",
    "Operator.Word": "k",
    "Literal.String": "s",
    "Literal.Number": "n",
    "Name.Builtin": "n",
    "Name.Attribute": "n",
    "Name.Function": "f",
    "Name.Class": "f",
    "Name.Decorator": "f",
    "Name.Tag": "f",
}
_ROWS = {"+": "add", "-": "del", "\\": "note"}
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")


@dataclass
class Hunk:
    header: str
    old: int
    new: int
    lines: list[str] = field(default_factory=list)
    blocks: list[Markup] = field(default_factory=list)


@dataclass
class FileDiff:
    path: str
    # What git says of it besides: new, deleted, renamed, binary, its mode.
    notes: list[str] = field(default_factory=list)
    hunks: list[Hunk] = field(default_factory=list)
    added: int = 0
    removed: int = 0
    left_out: int = 0
    # Some lines are plain only to save time.
    pale: bool = False


def files(patch: str, coloured: int) -> list[FileDiff]:
    """Parse a patch into files, with each hunk's lines as HTML. About the first `coloured` lines get colours."""
    found = _parse(printable(patch))
    room = MOST_LINES
    for file in found:
        for hunk in file.hunks:
            lines = hunk.lines[:room]
            file.left_out += len(hunk.lines) - len(lines)
            code = _coloured(file.path, lines[:coloured]) + [escape(line[1:], False) for line in lines[coloured:]]
            file.pale |= len(lines) > coloured
            rows = list(_rows(hunk, code))
            hunk.blocks = [Markup("".join(rows[at : at + BLOCK])) for at in range(0, len(rows), BLOCK)]
            room = room - len(lines)
            coloured = max(0, coloured - len(lines))
    return found


def _parse(patch: str) -> list[FileDiff]:
    if not patch:
        return []
    found: list[FileDiff] = []
    for line in patch.removesuffix("\n").split("\n"):
        if line.startswith("diff --git "):
            # The two names are the same, unless a later line says that it was renamed.
            names = line.removeprefix("diff --git ")
            new_name = names[len(names) // 2 + 1 :]
            file = FileDiff(_unquoted(new_name).removeprefix("b/"))
            found.append(file)
        elif match := _HUNK.match(line):
            file.hunks.append(Hunk(line, int(match[1]), int(match[2])))
        elif file.hunks:
            file.hunks[-1].lines.append(line if line[:1] in (*_ROWS, " ") else f" {line}")
            if line.startswith("+"):
                file.added += 1
            elif line.startswith("-"):
                file.removed += 1
        elif line.startswith("rename to "):
            file.path = _unquoted(line.removeprefix("rename to "))
        elif line.startswith("Binary files "):
            file.notes.append("binary, not shown")
        elif not line.startswith(("index ", "--- ", "+++ ", "similarity ")):
            file.notes.append(line.replace(" file mode 100644", " file"))
    return found


def _unquoted(name: str) -> str:
    """Take git's quotes off a file name. Escapes of control characters stay, so that they can be read."""
    return re.sub(r'\\(["\\])', r"\1", name[1:-1]) if name.startswith('"') else name


def _rows(hunk: Hunk, code: list[str]) -> Iterator[str]:
    old, new = hunk.old, hunk.new
    for line, text in zip(hunk.lines, code, strict=False):
        kind = _ROWS.get(line[0], "same")
        in_old, in_new = kind in ("same", "del"), kind in ("same", "add")
        yield f'<p class="{kind}"><i>{old if in_old else ""}</i><i>{new if in_new else ""}</i><code>{text}</code></p>'
        if in_old:
            old += 1
        if in_new:
            new += 1


def _coloured(path: str, lines: list[str]) -> list[str]:
    """Return each line's code as HTML, with syntax colours.

    Each side is read by itself, so that a string which a removed line opens does not run on into the new ones.
    """
    code = [escape(line[1:], False) for line in lines]
    if lines and (lexer := _lexer(path.rpartition("/")[2])):
        signs = "-+" if any(line[0] == "-" for line in lines) else "+"
        for sign in signs:
            side = [at for at, line in enumerate(lines) if line[0] in (sign, " ") and len(line) < _WIDEST_COLOURED]
            source = "".join(f"{lines[at][1:]}\n" for at in side)
            for at, text in zip(side, _lex(lexer, source), strict=False):
                code[at] = text
    return code


def _lex(lexer: Lexer, source: str) -> list[str]:
    tokens = list(lexer.get_tokens(source))
    if "".join(text for _, text in tokens) != source:
        return []  # The reviewer signs what is shown, so no lexer may drop or change a character.
    pieces = []
    for colour, run in groupby(tokens, lambda token: _colour(token[0])):
        parts = escape("".join(text for _, text in run), False).split("\n")
        pieces.append("\n".join(f'<b class="{colour}">{part}</b>' if colour and part else part for part in parts))
    return "".join(pieces).split("\n")


@lru_cache(512)
def _colour(kind: tuple[str, ...]) -> str:
    return _COLOURS.get(".".join(kind[:2])) or _COLOURS.get("".join(kind[:1]), "")


@lru_cache(512)
def _lexer(name: str) -> Lexer | None:
    try:
        return get_lexer_for_filename(name, stripnl=False)
    except ClassNotFound:
        return None
