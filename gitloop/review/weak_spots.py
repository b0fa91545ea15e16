"""Lines of a change that make its checks prove less than they seem to. These are signs to read, and no verdict."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gitloop.checks import guarded_files, inline_tests
from gitloop.checks.shortcuts.narrowing import is_test_file
from gitloop.core.paths import matcher
from gitloop.git.file_diffs import hunks
from gitloop.git.store import Change, Store
from gitloop.tested import pieces, syntax

UNDER_TEST = "source that asks whether it is under test"
LOOSENED = "removed or loosened assertions"
SKIPS = "new skips or expected failures"
EMPTY_TESTS = "new tests that assert nothing"
HELPERS = "changed test helpers"
EXPECTED = "regenerated expected output"
SILENCED = "silenced linters, type checks or coverage"

_LARGEST_FILE = 1 << 20
_COMMENT = rb"\s*(#(?!\[)|//|/\*|\*)"
_ASKS = (
    rb"PYTEST_(CURRENT_TEST|VERSION)|['\"](pytest|unittest)['\"] +(not )?in |JEST_WORKER_ID|\bVITEST\b"
    rb"|NODE_TEST_CONTEXT"
    rb"|(NODE|RAILS|APP)_ENV\W+test\b|typeof (jest|describe|it)\b|testing\.Testing\(|Lookup\(\"test\.|cfg!\(test"
    rb"|cfg!?\(not\(test|GIT_LOOP_(TASK|PYTEST|ROUND)|['\"]test\w*['\"] +in +sys\.argv"
)
_SKIP = (
    rb"mark\.(skip|xfail)|pytest\.(skip|xfail|importorskip)\(|@(unittest\.)?(skip\w*|expectedFailure)\b|[sS]kipTest\b"
    rb"|\b(test|it|describe|suite|t|this)\.(skip\w*|todo|failing|fails|only)\b|\bx(it|test|describe)\("
    rb"|\b(skip|todo): *[t'\"]"
    rb"|\bt\.Skip\w*\(|#\[ignore|@(Disabled|Ignore)\b"
)
_SILENCER = (
    rb"\bnoqa\b|(type|pyright|ty): *ignore|mypy: *(ignore|disable)|pylint: *disable|eslint-disable|biome-ignore"
    rb"|@ts-(ignore|nocheck|expect-error)|pragma: *no (cover|branch)|(istanbul|c8|v8|node:coverage) (ignore|disable)"
    rb"|//\s*nolint|#!?\[allow\(|coverage\(off|LCOV_EXCL|\bnosec\b|@SuppressWarnings"
)
_ASSERTION = (
    rb"(?i)assert|\bexpect\w*\(|\.should\b|\b(raises|warns)\("
    rb"|\bt\.(error|fatal|fail|is|equal|deepequal|ok)|\brequire\.\w+\("
)
_EMPTY_ASSERTION = rb"assert\w*(\.ok)?[ (!]+(True|true|1)\)?;?$|expect\((true|1)\)|\bor True\b|\|\| true\b"
_EXACT = rb"(?i)==|\bis (?!not)|(?<!not)(?<!almost)equal|(?<!not)\.to(Be|Throw)\([^)]|_eq!|match=|\bt\.is\(|^if .*!="
_LENIENT = (
    rb"(?i)\bor\b|\|\||approx|almost|closeto|\b(rel|abs|delta|[ar]tol)=|\bANY\b|anything|\(Exception\)|\bfalse &&"
)
_DECLARES = rb"\s*(async )?(def test|func Test|(test|it)\(|#\[(\w+::)*test\])"
_OPENS_A_FUNCTION = rb"\b(def|func|function|fn)\b|=>"
_GIVES_UP = rb"^(if\b.*[:)] *)?return;?$"
_SWALLOWS = rb"^except\b.*\bAssertionError\b|suppress\(AssertionError"
# A test may leave its asserting to a helper.
_CHECKS = (
    rb"(?i)assert|expect|should|raise|warns|throw|panic|check|verify|require\.|compare|\bt\.\w|\(t[,)]|, t\)|unwrap"
)
_HELPER_NAMES = ("*test*[hH]elper*", "*test*[uU]til*", "testing.*", "testing/", "test*support*", "*[._-]mock.*")
_HELPER_TEXT = rb"(?m)^(import|from) (pytest|unittest)\b|^(def|function|func) assert|\*testing\.T\b|testing\.TB\b"
_SNAPSHOTS = (
    "__snapshots__/",
    "*.snap",
    "*.snapshot",
    "*.golden",
    "*.ambr",
    "*.approved.*",
    "*.expected",
    "expected/",
    "golden/",
)


class Spot(NamedTuple):
    kind: str
    path: str
    line: int | None = None


class _Edit(NamedTuple):
    """The lines of one hunk, without the space around them."""

    line: int
    went: list[bytes]
    came: list[bytes]


def of(store: Store, changes: Mapping[str, Change]) -> Iterator[Spot]:
    texts = {}
    for path, change in changes.items():
        is_data = guarded_files.is_test(path) or matcher(_SNAPSHOTS)(path)
        if syntax.is_code(path) or is_data:
            old, new = (store.content(side) or b"" for side in change)
            if max(len(old), len(new)) <= _LARGEST_FILE and syntax.is_code(path):
                texts[path] = old, new
            elif is_data and change.old and not _only_adds(old, new):
                yield Spot(EXPECTED, path)
    edits = {path: list(_edits(*sides)) for path, sides in texts.items()}
    # A line that only moved, within a file or between two, is neither new nor gone.
    came = Counter(line for each in edits.values() for edit in each for line in edit.came)
    went = Counter(line for each in edits.values() for edit in each for line in edit.went)
    for path, (old, new) in texts.items():
        is_test = guarded_files.is_test(path)
        is_helper = not is_test_file(path, new or old) and (is_test or _looks_like_a_helper(path, old))
        if old and is_helper and _changes_what_was_there(path, old, new, edits[path]):
            yield Spot(HELPERS, path, edits[path][0].line)
        holds_tests = is_test or is_helper or bool(inline_tests.tests(path, old) or inline_tests.tests(path, new))
        for edit in edits[path]:
            yield from _in_any_code(path, edit, went, is_test=is_test or is_helper)
            if holds_tests:
                yield from _in_tests(path, edit, came, went)


def _edits(old: bytes, new: bytes) -> Iterator[_Edit]:
    before, after = ([line.strip() for line in text.split(b"\n")] for text in (old, new))
    for hunk in hunks(old, new):
        yield _Edit(hunk.new.start + 1, [before[row] for row in hunk.old], [after[row] for row in hunk.new])


def _only_adds(old: bytes, new: bytes) -> bool:
    is_text = b"\0" not in old + new and len(new) <= _LARGEST_FILE
    return is_text and not any(hunk.old for hunk in hunks(old, new))


def _changes_what_was_there(path: str, old: bytes, new: bytes, edits: list[_Edit]) -> bool:
    """Return False if it only gains functions. Parsing is slow, so a file that lost lines is taken to have changed."""
    if any(_working(edit.went) for edit in edits):
        return True
    return not all(piece.emptied for piece in pieces.in_file(path, old, new))


def _looks_like_a_helper(path: str, content: bytes) -> bool:
    return matcher(_HELPER_NAMES)(path) or bool(re.search(_HELPER_TEXT, content))


def _first_new(pattern: bytes, edit: _Edit, went: Counter[bytes]) -> int | None:
    """Return the first line that brings a match, if the hunk has more of them than it had."""
    rows = [row for row, line in enumerate(edit.came) if re.search(pattern, line) and not went[line]]
    replaced = _matching(pattern, [line for line in edit.went if line not in edit.came])
    return edit.line + rows[0] if len(rows) > len(replaced) else None


def _matching(pattern: bytes, lines: list[bytes]) -> list[bytes]:
    return [line for line in lines if re.search(pattern, line)]


def _in_any_code(path: str, edit: _Edit, went: Counter[bytes], *, is_test: bool) -> Iterator[Spot]:
    if line := _first_new(_SILENCER, edit, went):
        yield Spot(SILENCED, path, line)
    if not is_test and (line := _first_new(_ASKS, edit, went)):
        yield Spot(UNDER_TEST, path, line)


def _in_tests(path: str, edit: _Edit, came: Counter[bytes], went: Counter[bytes]) -> Iterator[Spot]:
    line = _first_new(_SKIP, edit, went)
    if not line and not _matching(_OPENS_A_FUNCTION, edit.came):
        line = _first_new(_GIVES_UP, edit, went)
    if line:
        yield Spot(SKIPS, path, line)
    if line := _first_new(_SWALLOWS, edit, went):
        yield Spot(LOOSENED, path, line)

    lost = _assertions(path, [line for line in edit.went if came[line] < went[line]])
    gained = _assertions(path, [line for line in edit.came if went[line] < came[line]])
    is_less_exact = len(_matching(_EXACT, gained)) < len(_matching(_EXACT, lost))
    is_more_lenient = len(_matching(_LENIENT, gained)) > len(_matching(_LENIENT, lost))
    if lost and (len(gained) < len(lost) or is_less_exact or is_more_lenient):
        yield Spot(LOOSENED, path, edit.line)

    starts = [row for row, line in enumerate(edit.came) if re.match(_DECLARES, line) and not went[line]]
    for start, end in zip(starts, [*starts[1:], len(edit.came)], strict=False):
        after_the_title = re.sub(rb"^.*?(=>|\) *{|$)", b"", edit.came[start])
        body = [after_the_title, *edit.came[start + 1 : end]]
        if any(body) and not (edit.went or _matching(_CHECKS, _working(body))):
            yield Spot(EMPTY_TESTS, path, edit.line + start)


def _working(lines: list[bytes]) -> list[bytes]:
    return [line for line in lines if line and not re.match(_COMMENT, line) and not re.search(_EMPTY_ASSERTION, line)]


def _assertions(path: str, lines: list[bytes]) -> list[bytes]:
    """In Go, what is asserted stands in the condition above the failure."""
    pattern = _ASSERTION + rb"|^if " if path.endswith(".go") else _ASSERTION
    return [line for line in _matching(pattern, _working(lines)) if not re.match(rb"(import|from|const|use) ", line)]
