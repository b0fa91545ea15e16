"""Choosing the few tests that a change touches, and leaving the others out of a run."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from posixpath import basename, dirname, splitext
from typing import NamedTuple

from gitloop.checks import guarded_files, inline_tests
from gitloop.checks.shortcuts import python_tests
from gitloop.core.paths import matcher
from gitloop.git.store import Change, Store
from gitloop.parsing import shell

# In these places a file of any name may be a test, or else a helper.
_BY_PLACE = (
    "**/tests/*.rs",
    *(
        f"**/{folder}/**/*.{kind}"
        for folder in ("test", "tests", "__tests__")
        for kind in ("[jt]s", "[jt]sx", "[cm][jt]s")
    ),
)
_DECLARES_A_TEST = rb"#\[(\w+::)*\w*test\b|(?<![\w.])(test|it|describe)(\.\w+)?\("
_ABOUT_TESTS = r"(?i)test|spec|e2e|fixture|mock|\.config\.|\.setup\.|\.bats$"
_REFERRING = (".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", ".rs")
_REFERENCE = rb"(?m)^.*\b(?:import|from|require|mod|include|path|pytest_plugins|setupFiles\w*)\b.*"
_MOST_SOUGHT = 50
_SHARES_A_PROCESS = rb"no-isolate|isolat\w+\W+(false|none)"
_LINTER = (
    r"(\S*python[\d.]* -m |npx )?(ruff|flake8|pylint|black|isort|mypy|pyright|ty|eslint|prettier|biome|tsc|oxlint"
    r"|shellcheck|gofmt|golangci-lint|staticcheck|go vet|cargo (clippy|fmt|check))( .*)?"
    r"|(make|just|(npm|pnpm|yarn|bun)( run)?) (lint|typecheck|type-check|format:check)|cd .*"
)


class Selection(NamedTuple):
    """The tests that a change touches, each as FILE or FILE::NAME."""

    # Those that are new or changed.
    only: tuple[str, ...] = ()
    # Those that could hide a failure of another, unless they run last.
    last: tuple[str, ...] = ()
    # The files whose change reaches no test outside them, and among them those to which tests were only added.
    contained: frozenset[str] = frozenset()
    added_to: frozenset[str] = frozenset()
    # A fixture, a helper or expected output changed, for which it is not known who uses it.
    has_shared_files: bool = False


def select(store: Store, tree: str, changes: Mapping[str, Change]) -> Selection:
    only, last, contained, added_to = [], [], set(), set()
    has_shared_files = False
    for path, change in changes.items():
        if not (guarded_files.is_test(path) or inline_tests.may_hold_tests(path)):
            continue
        old, new = (store.content(side) or b"" for side in change)
        if not is_test_file(path, new or old):
            if guarded_files.is_test(path):
                has_shared_files = True
            elif change.new and inline_tests.as_base_has_them(path, old, new) != new:
                only.append(path)
            continue
        found = python_tests.touched(old, new) if path.endswith(".py") else _touched(path, change, old, new)
        tests = [path] if found.names is None else [f"{path}::{name}" for name in found.names]
        if change.new:
            only += tests
        if found.is_contained and not _is_used_by_others(store, tree, path):
            contained.add(path)
            if found.only_adds:
                added_to.add(path)
            if path.endswith(".py"):
                last += tests if found.only_adds and change.old else [path]
    return Selection(tuple(only), tuple(last), frozenset(contained), frozenset(added_to), has_shared_files)


def _touched(path: str, change: Change, old: bytes, new: bytes) -> python_tests.Touched:
    """Return what is known of a test file in another language. A Go file shares its process with its package."""
    names = None
    if path.endswith(".go"):
        before, after = (
            set(re.findall(rb"(?ms)^func ((?:Test|Example|Fuzz)\w*)(\(.*?^})", text)) for text in (old, new)
        )
        names = tuple(sorted(name.decode() for name, _ in after - before)) or None
    return python_tests.Touched(names, only_adds=not change.old and not path.endswith(".go"), is_contained=True)


def is_test_file(path: str, content: bytes) -> bool:
    """Return True if a runner runs this file for the tests in it. A fixture or a helper is not one."""
    if guarded_files.is_named_as_test(path):
        return True
    return matcher(_BY_PLACE)(path) and bool(re.search(_DECLARES_A_TEST, content))


def unwanted(store: Store, tree: str, only: Sequence[str]) -> list[str]:
    """Return the test files that a run of `only` can do without."""
    files, references = _survey(store, tree)
    kept = {entry.partition("::")[0] for entry in only}
    packages = {dirname(path) for path in kept if path.endswith(".go")}
    spare = {path for path in files - kept if not (path.endswith(".go") and dirname(path) in packages)}
    while True:
        named = set().union(*(words for path, words in references.items() if path not in spare))
        needed = {path for path in spare if _stem(path) in named}
        if not needed:
            return sorted(spare)
        spare -= needed


def files_of(store: Store, tree: str, tests: Sequence[str]) -> tuple[str, ...]:
    """Return the files that hold these tests, as a runner names them. If one is not found, return none."""
    files, found = _survey(store, tree)[0], set()
    for test in tests[:_MOST_SOUGHT]:
        place = "/" + re.split(r"::| > ", test)[0]
        name = re.sub(r"^(\w+\.)+(?=\w+$)|(?<=\w)/\S*$|^.*::", "", test).encode(errors="replace")
        own = [path for path in files if f"/{path}".endswith(place)]
        own = own or [path for path in files if name in (store.content(store.item(tree, path)) or b"")]
        if not own:
            return ()
        found.update(own)
    return tuple(sorted(found))


def _is_used_by_others(store: Store, tree: str, path: str) -> bool:
    return any(_stem(path) in words for other, words in _survey(store, tree)[1].items() if other != path)


@lru_cache(8)
def _survey(store: Store, tree: str) -> tuple[set[str], dict[str, set[str]]]:
    """Return a tree's test files, and for each file about tests the names of what it may load."""
    files, references = set(), {}
    for path, item in store.files(tree).items():
        if re.search(_ABOUT_TESTS, path):
            text = (store.content(item) or b"") if path.endswith(_REFERRING) else b""
            lines = b" ".join(re.findall(_REFERENCE, text)).decode(errors="replace")
            references[path] = {*re.findall(r"\w+", lines), *re.findall(r"[\w.-]+?(?=(?:\.[cm]?[jt]sx?)?['\"])", lines)}
            if is_test_file(path, text):
                files.add(path)
    return files, references


def _stem(path: str) -> str:
    return splitext(basename(path))[0]


def may_share_a_process(store: Store, tree: str, command: str) -> bool:
    """Return True if the check or its settings may turn off a runner's keeping of test files apart."""
    settings = (item for name, item in store.entries(tree).items() if re.match(r"package\.json|vite", name))
    texts = (command.encode(errors="replace"), *(store.content(item) or b"" for item in settings))
    return any(re.search(_SHARES_A_PROCESS, text) for text in texts)


def is_linter(command: str) -> bool:
    """Return True if the line starts nothing but programs that read code, and run none of it."""
    started = [" ".join(words) for words in shell.programs(command) if words[0] not in "<>"]
    return bool(started) and all(re.fullmatch(_LINTER, line) for line in started)


def named_by(command: str, paths: Collection[str], is_old: Collection[str]) -> list[str]:
    """Return those of the new `paths` that a shell line names: by their own name, or by a folder that is not old."""
    words = {part for word in re.findall(r"[\w./-]+", command) for part in (word, *re.split(r"[./]", word))}
    words = {word.removeprefix("./").rstrip("/") for word in words}
    return [
        path
        for path in paths
        if not words.isdisjoint((path, basename(path), _stem(path)))
        or (dirname(path) in words and dirname(path) not in is_old)
    ]
