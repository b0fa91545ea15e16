"""The message that a task lands with.

It is the auditor's own or else the worker's proposal. A goal is a prompt, not written for everyone who will read the
log, so no more of it is used than a title.
"""

import re
from collections.abc import Iterator

from gitloop.base.errors import BadInput
from gitloop.base.text import listing, one_line, printable, required
from gitloop.core.records.task import Decided, Event, Restarted, RoundEnded
from gitloop.core.task import Task
from gitloop.git.store import Store
from gitloop.ledger.outgoing import checkpoints_in

_SUBJECT_WIDTH = 72
_OUR_TRAILER = re.compile(r"(?im)^[ \t]*Loop-[\w-]+[ \t]*:.*\n?")
# A worker may not speak in a person's name, nor tell a forge to skip its checks.
_NOT_A_WORKERS = re.compile(
    r"(?im)^[ \t]*([\w-]+-by|skip-checks)[ \t]*:.*\n?| *\[(skip (ci|actions)|(ci|actions) skip|no ci)\]"
)


def of(store: Store, task: Task) -> str:
    """Return the message that the task would land with now, before the user's hooks and our trailers."""
    return _last_signed(task) or proposed(task) or _title(task) or by_files(store, task.base, task.commit)


def to_sign(store: Store, task: Task, given: str | None) -> str:
    """Return the message for an acceptance: the one that the auditor has `given`, or else the one that they saw."""
    if not is_used(store, task):
        if given is not None:
            hint = f"reword them with git, then: git loop verify {task.name}"
            raise BadInput(f"the commits of {task.name} land as they are, with their own messages", hint)
        return ""
    if given is None:
        return of(store, task)
    return required(_OUR_TRAILER.sub("", given), "message", f'git loop accept {task.name} -m "What this changes"')


def is_used(store: Store, task: Task) -> bool:
    """Return False if all that lands is a person's own commits."""
    if task.checked and task.checked.keeps_commits:
        checkpoints = map(store.commit, checkpoints_in(store, task.commit, task.base))
        return any(commit.tree != store.tree(commit.parents[0]) for commit in checkpoints)
    return not (task.checked and task.checked.adopted)


def _since_restart(task: Task) -> Iterator[Event]:
    """Yield the events that are about this work, newest first."""
    for entry, _, _ in reversed(task.history):
        if isinstance(entry.event, Restarted):
            return
        yield entry.event


def _last_signed(task: Task) -> str:
    """Return the latest message that an auditor signed for this work, even if a conflict has voided the acceptance."""
    for event in _since_restart(task):
        if isinstance(event, Decided) and event.message:
            return event.message
    return ""


def proposed(task: Task) -> str:
    """Return the latest message that the worker proposed for this work, if any."""
    for event in _since_restart(task):
        if isinstance(event, RoundEnded) and event.report and event.report.message.strip():
            return _OUR_TRAILER.sub("", _NOT_A_WORKERS.sub("", printable(event.report.message))).strip()
    return ""


def _title(task: Task) -> str:
    """Return the goal's first paragraph if it is one line, and short enough to be a subject."""
    title = task.started.goal.strip().partition("\n\n")[0]
    is_subject = "\n" not in title and len(title) <= _SUBJECT_WIDTH and not _OUR_TRAILER.match(title)
    return one_line(title) if is_subject else ""


def by_files(store: Store, base: str, commit: str) -> str:
    """Return a subject that only names the changed files."""
    changes = store.changes(store.tree(base), store.tree(commit))
    verb = "Update" if any(change.old for change in changes.values()) else "Add"
    return one_line(f"{verb} {listing((path.rpartition('/')[2] for path in changes), 3)}")
