"""Cutting a change into pieces, and making each file as it would be without one of them."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from gitloop.checks import guarded_files
from gitloop.core.paths import matcher
from gitloop.git.file_diffs import Edit, hunks
from gitloop.git.store import Change, Store
from gitloop.tested import syntax
from gitloop.tested.syntax import Function, Source

_NO_PRODUCT = ("/doc/", "/docs/", "/examples/", "/example/", "/benchmarks/", "/bench/", "/benches/")
_LARGEST_FILE = 1 << 20
# How many hunks may be joined, to find a piece without which the file still parses.
_MOST_JOINED = 4


class Candidate(NamedTuple):
    path: str
    line: int
    last_line: int
    emptied: bool
    # Returns the file without this piece.
    undo: Callable[[], bytes]
    # It adds a class or a type, with no value and no statement for a test to check.
    only_declares: bool = False


def of(store: Store, changes: Mapping[str, Change], guarded: Sequence[str]) -> list[Candidate]:
    """Return each piece of source that does something else than it did. A file that only moved or went has none."""
    moved = {change.old.oid for change in changes.values() if change.old and not change.new}
    found: list[Candidate] = []
    for path, (old, new) in changes.items():
        if new is None or not new.mode.startswith("100") or (old is None and new.oid in moved):
            continue
        if syntax.is_code(path) and not (guarded_files.is_guarded(path, guarded) or matcher(_NO_PRODUCT)(path)):
            before, after = store.content(old) or b"", store.content(new) or b""
            if max(len(before), len(after)) <= _LARGEST_FILE:
                found += in_file(path, before, after)
            else:
                found.append(Candidate(path, 1, after.count(b"\n") or 1, False, partial(bytes, before)))
    return found


def in_file(path: str, before: bytes, after: bytes) -> list[Candidate]:
    file = _File(path, before, after)
    found = [file.emptying(function) for function in file.added_functions if file.does_something(function)]
    return sorted([*found, *file.undoings()], key=lambda candidate: candidate.line)


def differ_in_code(path: str, before: bytes, after: bytes) -> bool:
    return max(len(before), len(after)) > _LARGEST_FILE or bool(in_file(path, before, after))


class _File:
    def __init__(self, path: str, before: bytes, after: bytes) -> None:
        self.path, self.after = path, after
        self.old, self.new = syntax.read(path, before), syntax.read(path, after)
        self.hunks = hunks(before, after)
        self.added_functions = list(self._added_functions())
        self.in_added_functions = {row for each in self.added_functions for row in range(each.start, each.end)}

    def _added_functions(self) -> Iterator[Function]:
        known, end = {function.name for function in self.old.functions}, 0
        for function in self.new.functions:
            if function.start >= end and function.name not in known:
                end = function.end
                yield function

    def does_something(self, function: Function) -> bool:
        first = self.after.count(b"\n", 0, function.offset)
        return any(word not in (b"{", b"}") for word in self.new.code(range(first, function.end)))

    def emptying(self, function: Function) -> Candidate:
        def undo() -> bytes:
            return self.after[: function.offset] + function.early_return + self.after[function.offset :]

        return Candidate(self.path, function.start + 1, function.end, True, undo)

    def undoings(self) -> Iterator[Candidate]:
        todo = [hunk for hunk in self.hunks if self.old.code(hunk.old) != self.new.code(self._own_rows(hunk))]
        for hunk in filter(self._rebinds, (hunk for hunk in self.hunks if hunk not in todo)):
            undo = partial(self._undone, [], [hunk])
            yield Candidate(self.path, hunk.new.start + 1, hunk.new.stop, False, undo)
        can_join = len(todo) <= 100 and syntax.parses(self.path, self.after)
        while todo:
            sizes = range(1, min(len(todo), _MOST_JOINED) + 1) if can_join else ()
            size = next((size for size in sizes if syntax.parses(self.path, self._without(todo[:size]))), 1)
            joined, todo = todo[:size], todo[size:]
            rows = [row for hunk in joined for row in self._own_rows(hunk) if self.new.words.get(row)]
            rows = rows or [min(joined[0].new.start, max(len(self.new.lines) - 1, 0))]
            only_adds = not any(self.old.code(hunk.old) for hunk in joined)
            only_declares = only_adds and {b"=", b":=", b"return"}.isdisjoint(self.new.code(rows))
            yield Candidate(self.path, rows[0] + 1, rows[-1] + 1, False, partial(self._without, joined), only_declares)

    def _rebinds(self, hunk: Edit) -> bool:
        """Return True for an import that gives a name which the code goes on using another meaning."""
        if not (self.old.imports.intersection(hunk.old) and self.new.imports.intersection(hunk.new)):
            return False
        before, after = _names(self.old, list(hunk.old)), _names(self.new, list(hunk.new))
        used = self._used
        is_replaced = before - after and after - before and used.isdisjoint(after - before)
        return bool(is_replaced and before & after & used)

    @cached_property
    def _used(self) -> set[bytes]:
        return {word for words in self.new.words.values() for word in words if re.fullmatch(rb"\w+", word)} - {b"const"}

    def _own_rows(self, hunk: Edit) -> list[int]:
        return [row for row in hunk.new if row not in self.in_added_functions]

    def _without(self, undone: list[Edit]) -> bytes:
        """Return the file with these hunks undone, and with the imports that it then needs."""
        restored = _names(self.old, [row for hunk in undone for row in hunk.old])
        text = self._undone(undone)
        imports = []
        for hunk in self.hunks:
            went = _names(self.old, [row for row in hunk.old if row in self.old.imports])
            came = _names(self.new, [row for row in hunk.new if row in self.new.imports])
            # Go refuses an import that nothing uses.
            is_idle = self.path.endswith(".go") and came and not any(name + b"." in text for name in came - went)
            if hunk not in undone and ((went - came) & restored or is_idle):
                imports.append(hunk)
        return self._undone(undone, imports) if imports else text

    def _undone(self, undone: list[Edit], imports: Sequence[Edit] = ()) -> bytes:
        """New functions and imports stay, since they are no part of the piece, unless they cannot without it."""
        for keeps in (self.in_added_functions | self.new.imports, self.new.imports, set()):
            lines = list(self.new.lines)
            for hunk in sorted([*undone, *imports], key=lambda hunk: -hunk.new.start):
                rows = [row for row in hunk.new if row in keeps or not self.new.words.get(row)] if keeps else []
                kept = [self.new.lines[row] for row in rows if hunk not in imports]
                old = [self.old.lines[row].removesuffix(b"\n") + b"\n" for row in hunk.old]
                lines[hunk.new.start : hunk.new.stop] = [*old, *kept]
            text = b"".join(lines)
            if syntax.parses(self.path, text):
                break
        return text


def _names(source: Source, rows: list[int]) -> set[bytes]:
    return {name for row in rows for name in re.findall(rb"\w+", source.lines[row])} - {b"from", b"import", b"as"}
