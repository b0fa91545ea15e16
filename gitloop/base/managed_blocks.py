"""A block of ours in a user's Markdown file. Everything around it stays as it is, byte for byte.

Pass the text as it was saved: decoded as plain UTF-8, so that a BOM is still there, and with its own line endings.
"""

import hashlib
import re
from typing import NamedTuple

from gitloop.base.errors import BadInput

_MARK = r"<!--[ \t]*git-loop:(?P<name>[\w-]+)[ \t]+(?P<edge>begin|end)(?:[ \t]+(?P<seal>\w+))?[ \t]*-->"
_MARKER = re.compile(rf"(?im)(?:^|(?<=\ufeff))[ \t]*{_MARK}[ \t]*(?=\r?$)")
# A marker in a code fence is an example.
_FENCE_OR_MARKER = re.compile(
    rf"{_MARKER.pattern}|^\ufeff?[ \t]*(?P<fence>`{{3,}}(?!.*`)|~{{3,}}).*\n(?:.*\n)*?[ \t]*(?P=fence)[`~ \t]*\r?$"
)


class Block(NamedTuple):
    content: str
    # True if someone has changed it since we wrote it.
    edited: bool
    start: int
    end: int


def find(text: str, name: str) -> Block | None:
    """Return the block `name`, if `text` has it. Raise if it is there twice, or one of its markers has no partner."""
    found = None
    position = 0
    text = re.sub(r"\r(?!\n)", "\n", text)  # A CR alone ends a line too. This moves no character.
    while begin := _FENCE_OR_MARKER.search(text, position):
        position = begin.end()
        if begin["fence"]:
            continue
        end = _MARKER.search(text, position) if begin["edge"].lower() == "begin" else None
        paired = end and (end["name"].lower(), end["edge"].lower()) == (begin["name"].lower(), "end")
        if begin["name"].lower() == name.lower():
            if found or not (end and paired):
                line = text.count("\n", 0, position) + 1
                fault = "begins a second block" if found else "has no partner"
                raise BadInput(f"the git-loop:{name} marker on line {line} {fault}", "delete that line, and try again")
            content = text[position : end.start()].replace("\r\n", "\n").strip("\n")
            edited = (begin["seal"] or "").lower() != _seal(content)
            found = Block(content, edited, begin.start(), end.end())
        if end and paired:
            position = end.end()
    return found


def replace(text: str, name: str, content: str) -> str:
    """Return `text` with `content` as the block `name`, which is added at the end if it is not there."""
    first_ending = re.search(r"\r?\n", text) or re.search(r"\r", text)
    newline = first_ending[0] if first_ending else "\n"
    content = re.sub(r"\r\n?", "\n", content).strip("\n")
    # Nobody's words can close the block, or open another.
    content = re.sub(r"(?i)<(?=!--[ \t]*git-loop:)", "&lt;", content)
    block = f"<!-- git-loop:{name} begin {_seal(content)} -->\n\n{content}\n\n<!-- git-loop:{name} end -->"
    block = block.replace("\n", newline)
    if found := find(text, name):
        return text[: found.start] + block + text[found.end :]
    if text in ("", "\ufeff") or text.endswith(newline * 2):
        gap = ""
    elif text.endswith(newline[-1]):
        gap = newline
    else:
        gap = newline * 2
    return text + gap + block + newline


def _seal(content: str) -> str:
    """Return a short hash of a block's content. It ignores spacing, which formatters change."""
    return hashlib.sha256(" ".join(content.split()).encode(errors="replace")).hexdigest()[:8]
