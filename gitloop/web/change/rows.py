"""One changed file as numbered lines: what changed, what stands around it, and the marks on it."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise, zip_longest
from typing import NamedTuple

from markupsafe import Markup

from gitloop.base.text import printable
from gitloop.git import file_diffs
from gitloop.git.file_diffs import Edit
from gitloop.ledger.project import Project
from gitloop.web.change import colours, source
from gitloop.web.change.listing import LARGE, File
from gitloop.web.change.marks import Mark
from gitloop.web.change.source import Source

CONTEXT = 3
MOST_LINES = 100_000
# The browser lays out only the blocks that are in sight. page.css knows their height.
BLOCK = 50
# How far above a hunk to look for the definition that holds it, where a lexer can begin in a known state.
_LOOK_BACK = 150
_NO_LINE = '<p class="none"></p>'
_MARK = Markup('<div class="mark {}"><strong>{}</strong> {}</div>')
_DEFINITION = re.compile(r"[A-Za-z_$].*[({:=]|\s{1,4}(async |pub |static )*(def|fn|func|function|class) \w")


class Layout(NamedTuple):
    split: bool = False
    ignore_space: bool = False
    # Lines of the new file to show although they did not change.
    shown: Sequence[range] = ()


class Row(NamedTuple):
    """A line's index in the old file, and in the new. One of them is None if it was added or removed."""

    old: int | None
    new: int | None

    @property
    def kind(self) -> str:
        if self.old is None:
            return "add"
        return "del" if self.new is None else "same"


class Section(NamedTuple):
    # The numbers, in the new file, of the unchanged lines that are left out before it.
    gap: range
    heading: str
    blocks: list[Markup]


@dataclass
class Body:
    old: Source
    new: Source
    notes: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    # Those that stand at no line on screen.
    marks: Sequence[Mark] = ()
    split: bool = False
    left_out: int = 0


def body(project: Project, file: File, layout: Layout, most: int = MOST_LINES) -> Body:
    old, new = source.read(project.store, file.changed.old), source.read(project.store, file.changed.new)
    if old.data is None or new.data is None:
        if not (old.lines or new.lines):
            return Body(old, new, marks=file.marks)
        notes = [f"It {'was' if old.data is None else 'is now'} binary or too large, so only its other side is shown."]
    else:
        notes = source.differences(old, new)
    edits = file_diffs.edits(old.data or b"", new.data or b"", ignore_space=layout.ignore_space)
    if not edits and old.data != new.data:
        notes.append("Only white space changed.")
    old.lines, new.lines = (source.redacted(project.redactor, side.lines) for side in (old, new))
    rows = list(_all_rows(edits, len(new.lines)))
    marks = [mark._replace(last_line=min(mark.last_line, len(new.lines))) for mark in file.marks]
    asked = [range(mark.last_line - CONTEXT, mark.last_line + 1) for mark in marks if mark.needs_reading]
    wanted = _wanted(rows, [*layout.shown, *asked])
    on_screen = {number + 1 for at in wanted[:most] if (number := rows[at].new) is not None}
    placed = [mark for mark in marks if mark.last_line in on_screen]
    split = layout.split and bool(old.lines and new.lines)
    painter = _Painter(project, file, old, new, placed, split=split, coloured=len(wanted) <= LARGE)
    return Body(
        old,
        new,
        notes,
        sections=list(_sections(rows, wanted[:most], painter, is_whole=len(wanted) <= most)),
        marks=[mark for mark in marks if mark not in placed and mark.needs_reading],
        split=split,
        left_out=max(0, len(wanted) - most),
    )


def _all_rows(edits: Sequence[Edit], length: int) -> Iterator[Row]:
    """Yield every line of both sides, in the order of a unified diff. `length` is that of the new side."""
    old = new = 0
    for edit in edits:
        yield from map(Row, range(old, edit.old.start), range(new, edit.new.start))
        yield from (Row(at, None) for at in edit.old)
        yield from (Row(None, at) for at in edit.new)
        old, new = edit.old.stop, edit.new.stop
    yield from (Row(old + at, new + at) for at in range(length - new))


def _wanted(rows: Sequence[Row], shown: Collection[range]) -> list[int]:
    """Return the indexes of the rows to show. A gap too short to be worth a button is filled."""
    wanted: set[int] = set()
    for at, row in enumerate(rows):
        if row.old is None or row.new is None:
            wanted.update(range(max(0, at - CONTEXT), min(len(rows), at + CONTEXT + 1)))
        elif shown and any(row.new + 1 in lines for lines in shown):
            wanted.add(at)
    ends = [-1, *sorted(wanted), len(rows)] if wanted else []
    for before, after in pairwise(ends):
        if after - before <= CONTEXT:
            wanted.update(range(before + 1, after))
    return sorted(wanted)


def _sections(rows: Sequence[Row], wanted: Sequence[int], painter: "_Painter", *, is_whole: bool) -> Iterator[Section]:
    def gap(hidden: Sequence[Row]) -> range:
        first = (hidden[0].new or 0) + 1 if hidden else 0
        return range(first, first + len(hidden))

    done = 0
    for _, run in groupby(enumerate(wanted), lambda pair: pair[1] - pair[0]):
        indexes = [at for _, at in run]
        hidden = gap(rows[done : indexes[0]])
        done = indexes[-1] + 1
        yield Section(hidden, painter.heading(hidden), painter.blocks(rows[indexes[0] : done]))
    if is_whole and done < len(rows):
        yield Section(gap(rows[done:]), "", [])


@dataclass
class _Painter:
    """Turns the rows of one file into HTML."""

    project: Project
    file: File
    old: Source
    new: Source
    marks: Sequence[Mark]
    split: bool
    coloured: bool

    def heading(self, gap: range) -> str:
        """Return the hidden line that begins the definition in which the next hunk stands."""
        start = _definition(self.new.lines, gap.stop - 1)
        return self.new.lines[start].strip() if start + 1 in gap else ""

    def blocks(self, rows: Sequence[Row]) -> list[Markup]:
        removes = any(row.new is None for row in rows)
        old = self._tokens(self.old, [row.old for row in rows if row.old is not None]) if removes else {}
        new = self._tokens(self.new, [row.new for row in rows if row.new is not None])
        lines: list[str] = []
        for is_same, run in groupby(rows, lambda row: row.kind == "same"):
            group = list(run)
            removed = {row.old: row for row in group if row.old is not None and not is_same}
            kept = {row.new: row for row in group if row.new is not None}
            gone, come = _words(list(removed), list(kept), old, new) if self.coloured else ({}, {})
            left = [self._line(row, colours.html(old[at], gone.get(at, ()))) for at, row in removed.items()]
            right = [self._line(row, colours.html(new[at], come.get(at, ()))) for at, row in kept.items()]
            marked = [line + self._marks(at + 1) for at, line in zip(kept, right, strict=True)]
            if self.split and is_same:
                lines += _side_by_side(right, marked, ())
            elif self.split:
                old_start, new_start = next(iter(removed), 0), next(iter(kept), 0)
                level = [(before - old_start, after - new_start) for before, after in zip(gone, come, strict=True)]
                lines += _side_by_side(left, marked, level)
            else:
                lines += left + marked
        return [Markup("".join(lines[at : at + BLOCK])) for at in range(0, len(lines), BLOCK)]

    def _tokens(self, side: Source, indexes: list[int]) -> dict[int, colours.Tokens]:
        """Return consecutive lines of one side, by index. Each side is read by itself, so no string runs across."""
        if not indexes:
            return {}
        start = _definition(side.lines, indexes[0])
        lines = [printable(line.removesuffix("\r")) for line in side.lines[start : indexes[-1] + 1]]
        tokens = colours.lex(self.file.path, lines) if self.coloured else colours.plain(lines)
        return dict(enumerate(tokens, start))

    def _line(self, row: Row, code: str) -> str:
        side, at = (self.old, row.old or 0) if row.new is None else (self.new, row.new)
        classes = [row.kind]
        if row.kind != "same":
            is_uniform = "mixed" not in (self.old.endings, self.new.endings)
            is_kept = self.old.endings == self.new.endings or not (self.old.endings and self.new.endings)
            if side.lines[at].endswith("\r") and not (is_uniform and is_kept and side.endings):
                classes.append("cr")
            if at == len(side.lines) - 1 and not (side.data or b"").endswith(b"\n"):
                classes.append("unended")
        if row.new is not None:
            classes += [f"in-{mark.tone}" for mark in self.marks if mark.line <= at + 1 <= mark.last_line][:1]
        old, new = ("" if index is None else index + 1 for index in row)
        return f'<p class="{" ".join(classes)}"><i>{old}</i><i>{new}</i><code>{code}</code></p>'

    def _marks(self, line: int) -> str:
        redact = self.project.redactor.text
        here = (mark for mark in self.marks if mark.last_line == line)
        return "".join(_MARK.format(mark.tone, printable(mark.label), printable(redact(mark.text))) for mark in here)


def _side_by_side(left: list[str], right: list[str], level: Sequence[tuple[int, int]]) -> Iterator[str]:
    """Yield the lines in pairs. `level` has the indexes of those that must stand beside each other."""
    for (left_start, right_start), (left_end, right_end) in pairwise([(0, 0), *level, (len(left), len(right))]):
        yield from map(
            "".join, zip_longest(left[left_start:left_end], right[right_start:right_end], fillvalue=_NO_LINE)
        )


def _definition(lines: Sequence[str], at: int) -> int:
    """Return the index of the nearest line, at or above `at`, that seems to begin a definition. Failing that, `at`."""
    above = range(min(at, len(lines) - 1), max(-1, at - _LOOK_BACK), -1)
    found = next((index for index in above if _DEFINITION.match(lines[index][:200])), None)
    if found is not None:
        return found
    return 0 if at < _LOOK_BACK else at


Marked = dict[int, list[range]]


def _words(
    removed: list[int], added: list[int], old: dict[int, colours.Tokens], new: dict[int, colours.Tokens]
) -> tuple[Marked, Marked]:
    """Pair each removed line with the next added one that is an edit of it, and return the words that differ."""
    gone: Marked = {}
    come: Marked = {}
    paired = 0
    for before in removed:
        for offset, after in enumerate(added[paired : paired + 4]):
            words = colours.changed_words(*("".join(text for _, text in line) for line in (old[before], new[after])))
            if words:
                gone[before], come[after] = words
                paired += offset + 1
                break
        else:
            paired += len(removed) == len(added)
    return gone, come
