"""An audit file's Markdown, flattened into lines."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from gitloop.base.errors import BadInput
from gitloop.base.text import uncoloured

_LABELS = {
    "decision": r"(?:(?:final|audit|overall|my) )?(?:decision|verdict)",
    "commit": r"(?:(?:audited|reviewed) )?(?:commit|checkpoint)(?: (?:sha|hash|id))?",
    "reason": r"reasons?|rationale|summary|notes?",
    "findings": r"findings",
    "title": r"finding(?: ?#?[a-z]?-?\d+)?|title",
    "severity": r"severity",
    "required_fix": r"(?:(?:required|suggested)[ _-])?fix(?:es)?",
    "evidence": r"evidence",
    "files": r"(?:affected )?(?:files?|file\(s\))",
}
_LABEL = (
    # Emphasis, a number or a symbol may come first, but no quotation mark, backtick, strike or box.
    r"(?i)(?>(?:[*_\s•\u2700-\u27bf\ufe0f\U0001f300-\U0001faff]|\d+[.)])*)(?:"
    + "|".join(f"(?P<{name}>{words})" for name, words in _LABELS.items())
    + r")[*_\s]*+(?:$|(?:[:\uff1a=\u2013\u2014]|-\s|(?<=\d)[.)])(?:[*_]+(?=\s|$))?\s*(?P<value>.*))"
)


class Line(NamedTuple):
    number: int
    text: str
    # Nothing on a quoted line, which includes code, is a label.
    kind: Literal["heading", "item", "text", "quoted"]
    # A heading's level, or how many lists hold the line.
    depth: int = 0


def labelled(text: str) -> tuple[str, str]:
    """Return the label that begins `text`, if any, and the rest."""
    found = re.match(_LABEL, text)
    if not found:
        return "", text
    value = found["value"] or ""
    # Bold that opened before the label closes at the end of the line, or right after the colon.
    if value.count("**") % 2:
        value = value.removeprefix("**") if value.startswith("**") else "".join(value.rsplit("**", 1))
    return next(name for name in _LABELS if found[name]), value.strip()


def lines(text: str) -> Iterator[Line]:
    """Yield a Markdown text's lines without its comments. A table's rows become labelled lines."""
    from markdown_it import MarkdownIt

    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    # Text pasted from a page or a terminal brings these along.
    text = uncoloured(text).replace("\0", "").replace("\xa0", " ")
    # Markdown ends a comment or a tag at a blank line, where its writer does not.
    hidden = r"(?ms)(```.*?```|`[^`\n]*`)|<!--.*?(?:-->|\Z)|^ *<(blockquote|pre|del|s)\b.*?(?:</\2>|\Z)"
    text = re.sub(hidden, _hide, text)
    source = text.split("\n")
    tokens = MarkdownIt("commonmark", {"html": False}).enable("table").disable("inline").parse(text)
    inside: list[str] = []
    header: list[str] = []
    for index, token in enumerate(tokens):
        start = token.map[0] + 1 if token.map else 0
        if token.nesting:
            inside = [*inside, token.tag] if token.nesting > 0 else inside[:-1]
        if token.type in ("fence", "code_block") or (token.type == "inline" and "blockquote" in inside):
            number = start + 1 if token.type == "fence" else start
            yield Line(number, token.content.rstrip(), "quoted")
        elif token.type == "tr_open" and "blockquote" not in inside:
            cells = _split(source[start - 1])
            if "thead" in inside:
                labels = [labelled(cell)[0] for cell in cells]
                header = cells if any(labels[1:]) or len(cells) == 1 else []
            if not (header and "thead" in inside):
                yield from (Line(start, text, "text") for text in _row(header, cells))
        elif token.type == "inline" and "table" not in inside:
            for offset, line in enumerate(token.content.split("\n")):
                if inside[-1] != "p":
                    yield Line(start + offset, line.strip(), "heading", int(inside[-1][1]))
                else:
                    first = not offset and tokens[index - 2].type == "list_item_open"
                    yield Line(start + offset, line.strip(), "item" if first else "text", inside.count("li"))


def _hide(found: re.Match[str]) -> str:
    """Keep code as it is, turn a quoting tag into a Markdown quote, and blank a comment. Line numbers stay."""
    whole, code, tag = found.group(0, 1, 2)
    if tag:
        return "> " + whole.replace("\n", "\n> ")
    if code:
        return code
    if not whole.endswith("-->"):
        number = found.string.count("\n", 0, found.start()) + 1
        raise BadInput(f"line {number}: a comment opens and never closes", "add `-->`, or put `<!--` in backticks")
    return "\n" * whole.count("\n")


def _row(header: list[str], cells: list[str]) -> list[str]:
    """Return a table's row as labelled lines, whether the labels run across the top or down the side."""
    if not header:
        return [f"{cells[0]}: {' | '.join(cells[1:])}"]
    pairs = [(labelled(name)[0], name, cell) for name, cell in zip(header, cells, strict=False)]
    labels = {label for label, _, _ in pairs}
    if "title" not in labels and labels & {"severity", "required_fix"}:
        # The findings' column goes by another name, such as Problem.
        others = (cell for label, _, cell in pairs if not label)
        pairs.append(("title", "Finding", max(others, key=len, default="")))
    pairs.sort(key=lambda pair: pair[0] != "title")
    extra = "".join(f" | {cell}" for cell in cells[len(header) :])
    return [f"{name}: {cell}{extra}" for label, name, cell in pairs if label]


def _split(row: str) -> list[str]:
    # Markdown would drop the cells past the last column, and turn `ACCEPTED | REWORK` into a decision.
    return [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", row.strip().strip("|"))]
