"""A person's own commits among a task's checkpoints, and whether they can land as they are."""

import re
from itertools import pairwise

from gitloop.core.records import task as r
from gitloop.core.task import Task
from gitloop.git.store import Item, Store
from gitloop.ledger.outgoing import checkpoints_in
from gitloop.ledger.project import Project
from gitloop.worktrees import screening

# A long word of both letters and digits may be a password, whether or not screening knows its kind.
_WORD = re.compile(rb"[\w+/=!@#$%^&*-]{10,}")


def are_kept(store: Store, base: str, commit: str) -> bool:
    """Return True if the work from `base` to `commit` has commits of a person's, and is to land commit by commit."""
    commits = store.between(commit, [base])
    checkpoints = checkpoints_in(store, commit, base)
    own = [oid for oid in commits if not store.is_by_the_tool(oid)]
    if not own or len(own) + len(checkpoints) < len(commits):
        return False
    return not checkpoints or (is_a_line(store, base, commit) and not _has_chained(store, checkpoints))


def is_a_line(store: Store, base: str, tip: str) -> bool:
    """Return True if `tip` descends from `base`, with no merge on the way."""
    return store.contains(tip, base) and all(len(store.commit(oid).parents) == 1 for oid in store.between(tip, [base]))


def _has_chained(store: Store, checkpoints: list[str]) -> bool:
    """Return True if one checkpoint stands right on another, as in format 1."""
    return any(store.commit(later).parents == (earlier,) for later, earlier in pairwise(checkpoints))


def secret_in(project: Project, base: str, tip: str) -> str | None:
    """Return where these commits hold something that may not be committed, if they do."""
    for path, reason in screening.faults_in_history(project, base, tip).items():
        return f"in one of them, {path} {reason}"
    return screening.fault_in_messages(project, base, tip)


def against_keeping(store: Store, task: Task, base: str, tip: str, tree: str) -> str | None:
    """Return why the checkpoints beneath the person's commit `tip` may not stay in the history of `tree`, if so."""
    checkpoints = checkpoints_in(store, tip, base)
    if not checkpoints:
        return None
    if not is_a_line(store, base, tip):
        return "a merge mixes them with checkpoints"
    if _has_chained(store, checkpoints):
        return "earlier rounds lie beneath them"
    objected = _objected_to(task)
    final = _lines_of_change(store, base, tree)
    for oid in checkpoints:
        for path, lines in _taken_back(store, oid, final).items():
            if oid in objected or _words(lines) - _words(final):
                return f"the checkpoint beneath them has lines of {path} that were taken back, and must not be pushed"
    return None


def unseen(store: Store, base: str, commit: str) -> list[str]:
    """Return the files in which one of these commits adds lines that the change as a whole does not have."""
    earlier = [oid for oid in store.between(commit, [base])[1:] if len(store.commit(oid).parents) == 1]
    final = _lines_of_change(store, base, store.tree(commit)) if earlier else set()
    return sorted({path for oid in earlier for path in _taken_back(store, oid, final)})


def _objected_to(task: Task) -> set[str]:
    """Return the checkpoints that were sent back or purged."""
    found, current = set(task.purged_checkpoints), task.base
    for entry, _, _ in task.history:
        event = entry.event
        if isinstance(event, r.OnCommit):
            current = event.commit
        elif isinstance(event, r.Feedback) or (isinstance(event, r.Decided) and event.decision != "ACCEPTED"):
            found.add(current)
    return found


def _lines(store: Store, item: Item | None) -> set[bytes]:
    return {line.strip() for line in (store.content(item) or b"").splitlines()} - {b""}


def _lines_of_change(store: Store, base: str, tree: str) -> set[bytes]:
    return {line for _, new in store.changes(store.tree(base), tree).values() for line in _lines(store, new)}


def _taken_back(store: Store, oid: str, final: set[bytes]) -> dict[str, set[bytes]]:
    """Return the lines that a commit adds and that are not among `final`, by file."""
    commit = store.commit(oid)
    changes = store.changes(store.tree(commit.parents[0]), commit.tree)
    added = {path: _lines(store, new) - _lines(store, old) - final for path, (old, new) in changes.items()}
    return {path: lines for path, lines in added.items() if lines}


def _words(lines: set[bytes]) -> set[bytes]:
    words = (word for line in lines for word in _WORD.findall(line))
    return {word for word in words if re.search(rb"\d", word) and re.search(rb"[A-Za-z]", word)}
