"""Judging the files that a task's skills require, as a checkpoint holds them."""

import hashlib
import io
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence

from gitloop.base.text import listing
from gitloop.core.paths import matcher
from gitloop.core.task import Task
from gitloop.git.store import Item, Store
from gitloop.ledger.evidence import FILE_LIMIT
from gitloop.research import run_ledger
from gitloop.research.file_content import provenance, unfilled
from gitloop.research.skills import Skill

# A file's name says how it is read, in a user's skill as in ours.
RUN_LEDGER = "run-ledger.csv"
PROVENANCE = "provenance.md"

_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\noid sha256:([0-9a-f]{64})\nsize \d+\n")


def problems(store: Store, task: Task, commit: str, skills: Sequence[Skill]) -> Iterator[str]:
    tree = store.tree(commit)
    changed = store.changes(store.tree(task.base), tree)
    owners = {path: skill for skill in skills for path in skill.declared.requires}
    written: dict[str, str] = {}
    for path, skill in owners.items():
        item = _file(store, tree, path)
        if item and store.size(item.oid) > FILE_LIMIT:
            yield f"the required file {path} is larger than {FILE_LIMIT >> 20} MiB"
        elif item and (text := _text(store, item)).strip():
            if why := unfilled(text, skill.template(path), prose=not path.endswith((RUN_LEDGER, PROVENANCE))):
                yield f"the required file {path} is not filled in: {why}"
            elif path in skill.declared.per_task and path not in changed:
                yield f"the required file {path} is stale: it is as earlier work left it, and must speak of this task"
            else:
                written[path] = text

    traced: set[str] = set()
    for path, text in written.items():
        try:
            if path.endswith(RUN_LEDGER):
                reports = [written[file] for file in owners[path].declared.requires if file in written]
                yield from (f"{path} is over budget: {overrun}" for overrun in _overruns(text, task, reports))
            elif path.endswith(PROVENANCE):
                yield from _stale(store, tree, path, text, traced)
        except ValueError as error:
            yield f"{path}: {error}"
    for skill in skills:
        made = filter(matcher(skill.declared.traces), (path for path, change in changed.items() if change.new))
        untraced = sorted(set(made) - traced - owners.keys())
        if untraced and written.keys() >= set(skill.declared.requires):
            yield f"no provenance table lists {listing(untraced)}"


def _file(store: Store, tree: str, path: str) -> Item | None:
    item = store.item(tree, path)
    return item if item and item.mode.startswith("100") else None


def _text(store: Store, item: Item) -> str:
    return io.TextIOWrapper(io.BytesIO(store.read(item.oid)), "utf-8-sig", "replace").read()


def _overruns(ledger: str, task: Task, reports: Iterable[str]) -> Iterator[str]:
    runs = run_ledger.read(ledger)
    texts = (task.started.goal, task.started.brief, *reports)
    stated = [budget for text in texts for budget in run_ledger.budgets(text)]
    if not stated:
        raise ValueError("neither the brief nor a file of its skill has a line like `Run budget: 20 runs, 600 seconds`")
    return run_ledger.overruns(runs, stated)


def _stale(store: Store, tree: str, table: str, text: str, traced: set[str]) -> Iterator[str]:
    """Yield a problem for each row of a provenance table whose file is missing or has another hash.

    The files that the table lists are added to `traced`.
    """
    for line, given, stated in provenance(text):
        path, item = _locate(store, tree, table, given)
        traced.add(path)
        if item is None:
            yield f"{table}, line {line}: {path} is not a file of the checkpoint (is it ignored?)"
            continue
        found = _hashes(store.read(item.oid))
        if stated not in found:
            yield f"{table}, line {line} is stale: it gives {stated[:12]} for {path}, which now has {found[0][:12]}"


def _locate(store: Store, tree: str, table: str, given: str) -> tuple[str, Item | None]:
    """Find a file that a table lists: from the top of the repository, or else from the table's folder."""
    for folder in ("", posixpath.dirname(table)):
        path = posixpath.normpath(posixpath.join(folder, given))
        if item := _file(store, tree, path):
            return path, item
    return given, None


def _hashes(blob: bytes) -> list[str]:
    """Return what `sha256sum` may have said of the file, before git turned it into this blob."""
    if pointer := _LFS_POINTER.fullmatch(blob):
        return [pointer[1].decode()]
    forms = [blob] if b"\r" in blob or b"\0" in blob else [blob, blob.replace(b"\n", b"\r\n")]
    return [hashlib.sha256(form).hexdigest() for form in forms]
