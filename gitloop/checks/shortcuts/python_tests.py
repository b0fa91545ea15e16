"""Which tests of a Python file a change touches, and whether it could reach any other."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

Definition = ast.FunctionDef | ast.AsyncFunctionDef

_DECLARING = r"(pytest|mark|fixture|unittest|mock|patch|given|settings|example|skip\w*|\w+method|property)\b"
_MEDDLING = r"\b(setattr|delattr|exec|eval|globals|vars)\b|\.(start|update|__\w+__)\(|:="
# A runner calls these for every test of the file or class, though no test names them.
_UNASKED = r"(?i)autouse|def (pytest_|set_?up|tear_?down|load_tests|__)"


class Touched(NamedTuple):
    # The test functions and classes that are new or changed. None: any test of the file may be.
    names: tuple[str, ...] | None
    # Each old test is as it was, and so is all that it uses.
    only_adds: bool
    # Nothing that changed runs when the file is imported.
    is_contained: bool


def touched(old: bytes, new: bytes) -> Touched:
    try:
        with warnings.catch_warnings(action="ignore"):
            before, after = ast.parse(old), ast.parse(new)
    except (SyntaxError, ValueError, RecursionError):
        return Touched(None, only_adds=False, is_contained=False)
    came, went = _differing(before.body, after.body)
    old_words = set(re.findall(r"\w+", old.decode(errors="replace")))
    is_contained = all(map(_only_declares, (*came, *went))) and not _run_at_import(after, came)

    others = [node for node in came if not _is_test(node)]
    keeps_meaning = not any(set(_bound(node)) & {"*", *old_words} or _is_unasked(node) for node in others)
    keeps_meaning &= all(map(_is_test, went)) and is_contained
    names = tuple(name for node in came if _is_test(node) for name in _bound(node))
    only_adds = keeps_meaning and not went and old_words.isdisjoint(names)
    return Touched(names if keeps_meaning or (names and not is_contained) else None, only_adds, is_contained)


def _differing(old: list[ast.stmt], new: list[ast.stmt]) -> tuple[list[ast.stmt], list[ast.stmt]]:
    """Return the statements that came and those that went. A class that stays is compared member by member."""
    before, after = _by_identity(old), _by_identity(new)
    came = [node for key, node in after.items() if key not in before]
    went = [node for key, node in before.items() if key not in after]
    stayed = [key for key in after if key in before]
    if stayed != [key for key in before if key in after]:
        went += [before[key] for key in stayed]  # Their order changed, which may change what each does.
    for key in stayed:
        one, other = before[key], after[key]
        if isinstance(one, ast.ClassDef) and isinstance(other, ast.ClassDef):
            more_came, more_went = _differing(one.body, other.body)
            came += more_came
            went += more_went
    return came, went


def _by_identity(body: list[ast.stmt]) -> dict[str, ast.stmt]:
    found: dict[str, ast.stmt] = {}
    for node in _one_name_each(body):
        key = _identity(node)
        while key in found:
            key += " again"
        found[key] = node
    return found


def _one_name_each(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for node in body:
        if isinstance(node, ast.ImportFrom):
            yield from (ast.ImportFrom(node.module, [name], node.level) for name in node.names)
        else:
            yield node


def _identity(node: ast.stmt) -> str:
    if isinstance(node, ast.ClassDef):
        return " ".join([node.name, *map(ast.dump, (*node.decorator_list, *node.bases, *node.keywords))])
    return ast.dump(node)


def _is_test(node: ast.stmt) -> bool:
    if isinstance(node, ast.ClassDef):
        return any(map(_is_test, node.body))
    return isinstance(node, Definition) and node.name.startswith("test") and "fixture" not in _head(node)


def _is_unasked(node: ast.stmt) -> bool:
    return isinstance(node, Definition) and bool(re.search(_UNASKED, f"{_head(node)} def {node.name}"))


def _head(node: Definition | ast.ClassDef) -> str:
    """Return the text of a definition that runs when it is made."""
    rest = [*node.bases, *node.keywords] if isinstance(node, ast.ClassDef) else [node.args]
    return " ".join(map(ast.unparse, (*node.decorator_list, *rest)))


def _bound(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [name.asname or name.name.partition(".")[0] for name in node.names]
    return [node.name] if isinstance(node, Definition | ast.ClassDef) else []


def _only_declares(node: ast.stmt) -> bool:
    if isinstance(node, Definition | ast.ClassDef):
        is_known = all(re.match(_DECLARING, ast.unparse(each)) for each in node.decorator_list)
        members = node.body if isinstance(node, ast.ClassDef) else []
        return is_known and not re.search(_MEDDLING, _head(node)) and all(map(_only_declares, members))
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_text or isinstance(node, ast.Import | ast.ImportFrom | ast.Pass)


def _run_at_import(module: ast.Module, came: list[ast.stmt]) -> bool:
    """Return True if a function or class that came is named by code that runs when the file is imported."""
    names = {node.name for node in came if isinstance(node, Definition | ast.ClassDef)}
    return not names.isdisjoint(re.findall(r"(?<![\w'\"])\w+(?=[(.\s]|$)", " ".join(_top_level(module.body))))


def _top_level(body: list[ast.stmt]) -> Iterator[str]:
    for node in body:
        if isinstance(node, Definition):
            yield from map(ast.unparse, (*node.decorator_list, *node.args.defaults))
        elif isinstance(node, ast.ClassDef):
            yield from map(ast.unparse, node.decorator_list)
            yield from _top_level(node.body)
        elif not _only_declares(node):
            yield ast.unparse(node)
