"""Lines of code as HTML, with syntax colours and their changed words marked."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from html import escape
from itertools import accumulate, groupby

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.util import ClassNotFound

# A line, as pieces of text that each have a colour's class, or none.
Tokens = list[tuple[str, str]]

# Longer lines are generated code, on which a lexer can take minutes.
_WIDEST = 500
_LEAST_ALIKE = 0.5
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
_WORD = re.compile(r"\w+|\s+|.")


def plain(lines: Sequence[str]) -> list[Tokens]:
    return [[("", line)] for line in lines]


def lex(path: str, lines: Sequence[str]) -> list[Tokens]:
    lexer = _lexer(path.rpartition("/")[2])
    if lexer is None:
        return plain(lines)
    source = "".join(f"{line}\n" if len(line) < _WIDEST else "\n" for line in lines)
    found: list[Tokens] = [[]]
    for colour, run in groupby(lexer.get_tokens(source), lambda token: _colour(token[0])):
        first, *others = "".join(text for _, text in run).split("\n")
        found[-1].append((colour, first))
        found += [[(colour, text)] for text in others]
    found += [[]] * (len(lines) - len(found))
    # The reviewer signs what is shown, so no lexer may drop or change a character.
    return [
        tokens if "".join(text for _, text in tokens) == line else [("", line)]
        for line, tokens in zip(lines, found, strict=False)
    ]


def changed_words(old: str, new: str) -> tuple[list[range], list[range]] | None:
    """Return the characters of each line that the other lacks, or None if one is no edit of the other."""
    if max(len(old), len(new)) >= _WIDEST:
        return None
    words = _WORD.findall(old), _WORD.findall(new)
    old_at, new_at = ([0, *accumulate(map(len, side))] for side in words)
    edits = [edit for edit in SequenceMatcher(None, *words, autojunk=False).get_opcodes() if edit[0] != "equal"]
    gone = [range(old_at[start], old_at[end]) for _, start, end, _, _ in edits if start < end]
    come = [range(new_at[start], new_at[end]) for _, _, _, start, end in edits if start < end]
    changed = sum(
        len(line[part.start : part.stop].strip()) for line, side in ((old, gone), (new, come)) for part in side
    )
    return (gone, come) if changed <= (1 - _LEAST_ALIKE) * (len(old.strip()) + len(new.strip())) else None


def html(tokens: Tokens, marked: Sequence[range] = ()) -> str:
    if not marked:
        return "".join(
            f'<b class="{colour}">{escape(text, False)}</b>' if colour and text else escape(text, False)
            for colour, text in tokens
        )
    parts = []
    done = 0
    for words in marked:
        parts += [html(list(_slice(tokens, done, words.start))), "<mark>"]
        parts += [html(list(_slice(tokens, words.start, words.stop))), "</mark>"]
        done = words.stop
    return "".join(parts) + html(list(_slice(tokens, done, _WIDEST)))


def _slice(tokens: Tokens, start: int, end: int) -> Iterator[tuple[str, str]]:
    at = 0
    for colour, text in tokens:
        yield colour, text[max(0, start - at) : max(0, end - at)]
        at += len(text)


@lru_cache(512)
def _colour(kind: tuple[str, ...]) -> str:
    return _COLOURS.get(".".join(kind[:2])) or _COLOURS.get("".join(kind[:1]), "")


@lru_cache(512)
def _lexer(name: str) -> Lexer | None:
    try:
        return get_lexer_for_filename(name, stripnl=False)
    except ClassNotFound:
        return None
