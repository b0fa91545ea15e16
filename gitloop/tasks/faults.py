"""What is wrong with a checkpoint, before any check has run on it."""

import os
import re
from collections.abc import Iterator

from gitloop.base.text import listing, printable
from gitloop.checks.job_settings import JobSettings
from gitloop.core import scope
from gitloop.core.paths import matcher
from gitloop.core.task import Task
from gitloop.git.store import LINK, Change
from gitloop.ledger.evidence import Bundle
from gitloop.ledger.project import Project
from gitloop.tasks import extensions


def of_any_checkpoint(project: Project, task: Task, changes: dict[str, Change]) -> Iterator[str]:
    """Yield what no checkpoint may have, finished or not."""
    if paths := scope.out_of_scope(task, changes):
        remedy = "delete" if all(changes[path].old is None for path in paths) else "undo"
        yield f"out of scope: {listing(paths, 20)} (the scope is {listing(task.started.scope)}); {remedy} that"
    elif paths := scope.unwritable(task, changes):
        yield f"no stage may write {listing(paths, 20)}"
    for path in with_markers(project, task, changes):
        yield f"{path} still has conflict markers"


def with_markers(project: Project, task: Task, changes: dict[str, Change]) -> Iterator[str]:
    """Yield the files that conflicted, and still have the markers."""
    for path, change in changes.items():
        content = project.store.content(change.new) if printable(path) in task.conflicts else None
        if content and re.search(rb"(?m)^(<{7}|>{7}) ", content):
            yield path


def if_as_rejected(project: Project, task: Task, commit: str) -> list[str]:
    """Return a fault if `commit` has the same files as the checkpoint that was last sent back."""
    store = project.store
    is_same = task.rejected and store.has(task.rejected) and store.tree(task.rejected) == store.tree(commit)
    return ["it is just as it was when it was sent back"] if is_same else []


def links_out(settings: JobSettings, commit: str, changes: dict[str, Change]) -> list[str]:
    """Return a fault for each new link that leads out of the checkout. What lies there is in no commit."""
    store = settings.project.store
    exempt = matcher(settings.policy.allow_sensitive)

    def target_of(path: str) -> str | None:
        item = store.item(store.tree(commit), path)
        return os.fsdecode(store.read(item.oid)) if item and item.mode == LINK else None

    links = (path for path, (_, new) in changes.items() if new and new.mode == LINK and not exempt(path))
    escaping = (path for path in links if scope.leads_out(path, target_of))
    return [printable(f"the link {path} leads out of the checkout") for path in escaping]


def of_finished_work(project: Project, task: Task, commit: str, bundle: Bundle) -> Iterator[str]:
    """Yield what the finished work must have, and lacks. The required files that it does have join `bundle`."""
    store = project.store
    tree = store.tree(commit)
    for extension in extensions.of(project, task):
        yield from extension.problems(project, task, commit)
    for path in scope.required_files(task):
        item = store.item(tree, path)
        content = store.content(item) if item and item.mode.startswith("100") else None
        text = (content or b"").decode("utf-8-sig", "replace")
        if content is None or not text.strip():
            yield f"the required file {path} is {'missing' if content is None else 'empty'}"
        elif re.search(r"(?im)^[ \t]*MISSING:", text):
            yield f"the required file {path} has a line that starts with MISSING:"
        else:
            bundle.add(f"required/{path}", content)
