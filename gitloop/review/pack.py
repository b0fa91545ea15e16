"""What an auditor needs to know about a checkpoint, gathered from the records and the diff."""

import re
from collections.abc import Iterator
from typing import Any

from gitloop.base.errors import Refused
from gitloop.base.text import listing, one_line, printable, tail
from gitloop.checks import guarded_files, inline_tests
from gitloop.core.next_step import next_command
from gitloop.core.records import task as r
from gitloop.core.task import Task
from gitloop.git.diffs import CUT, changed_files, diff
from gitloop.git.store import Change, Store
from gitloop.ledger import sources
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.review import flags, message, since
from gitloop.review.pack_text import headline, markdown, sections
from gitloop.tasks import conflicts, extensions, status
from gitloop.worktrees import kept_commits

__all__ = ["Pack", "build", "headline", "markdown", "sections"]

Pack = dict[str, Any]


def build(project: Project, name: str, *, for_person: bool = True) -> Pack:
    """Gather a task's audit pack. With `for_person`, note the checkpoint as shown, so `accept` refuses a later one."""
    ledger = TaskLedger.named(project, name)
    task = ledger.load()
    store = project.store
    objections = [line for extension in extensions.of(project, task) for line in extension.objections(task)]
    if task.commit == task.base and task.checked is None and not objections:
        raise Refused(f"{name} has no checkpoint to audit yet", status.of_task(ledger, task)["next_command"])
    changes = store.changes(store.tree(task.base), store.tree(task.commit))
    old_tests = [path for path, change in changes.items() if change.old and _changes_tests(store, path, change)]
    patches = _patches(project, task, first=old_tests)
    report = task.last_round.report if task.last_round else None
    earlier = since.last_audited(project, task)
    found = flags.of(project, task)
    held = _held(project, task)
    replacement = extensions.replacement(project, task)
    view = status.of_task(ledger, task)
    pack: Pack = {
        **view,
        **_verdict(ledger, task),
        "objections": list(map(printable, objections)),
        "brief": task.started.brief,
        "told": [text for text in task.said if text != _last_objection(task)],
        "skills": [use.model_dump() for use in task.started.skills],
        "changed_tests": old_tests,
        "claims": report.model_dump(exclude={"proposals"}) if report else None,
        "holds": held,
        "flags": [
            *_other_tasks(task, held, replacement),
            *flags.as_lines(found),
            *_beyond_the_diff(store, task, patches),
        ],
        "flags_at": [{"text": flag.text, "path": flag.path, "line": flag.line} for flag in found if flag.path],
        "files": changed_files(changes).splitlines(),
        "size": diff(project, task.base, task.commit, "--shortstat").strip(),
        "advice": task.advice.model_dump(include={"agent", "decision", "reason"}) if task.advice else None,
        "commits": _kept_commits(store, task),
        "message": message.of(store, task) if message.is_used(store, task) else None,
        "asked_for": _last_objection(task),
        **since.changes(project, task, earlier, for_person=for_person),
        "diff": "".join(patches),
        "accept_command": f"git loop audit {replacement}" if replacement else _accept_command(ledger, task),
    }
    if pack.get("target_conflicts"):
        pack["accept_command"] = conflicts.update_command(project, view)
    if for_person:
        if earlier:
            ledger.local.shown_before = earlier
        ledger.local.shown = task.commit
    return pack


def _verdict(ledger: TaskLedger, task: Task) -> Pack:
    checked = task.checked or r.Checked(base=task.base, commit=task.commit, verdict="verify-failed")
    ledger.evidence.require(checked.evidence)
    as_base = checked.as_base.results if checked.as_base else ()
    failed = {result.name: result for result in checked.failed}
    failed |= {f"{result.name}, with the base's tests": result for result in as_base if not result.passed}
    logs = {name: tail(ledger.evidence.text(checked.evidence, result.log), 15) for name, result in failed.items()}
    return {
        "verdict": task.checked and checked.verdict,
        "manifest": task.checked and checked.manifest,
        "evidence": [f"{ledger.evidence.ref}:{file.path}" for file in checked.evidence],
        "problems": checked.problems,
        "test_changes": checked.test_changes,
        "new_tests_fail_on_base": checked.new_tests_fail_on_base,
        "pieces": [piece.model_dump(mode="json") for piece in checked.pieces],
        "checks_as_base": [result.model_dump(exclude={"log"}) for result in as_base],
        "failures": logs,
    }


def _held(project: Project, task: Task) -> list[dict[str, str | None]]:
    """Return the other tasks whose work was adopted or collected into this one, each with its agent."""
    if task.rounds and not (task.checked and task.checked.adopted):
        return []
    names = sources.held(project, task.name, task.commit, [task.base])
    return [{"task": one_line(name), "agent": sources.agent_of(project, name)} for name in names]


def _other_tasks(task: Task, held: list[dict[str, str | None]], replacement: str | None) -> Iterator[str]:
    if replacement:
        yield f"{replacement} has taken the place of this task"
    for source in held if task.checked and task.checked.adopted else ():
        by = f", by {source['agent']}" if source["agent"] else ""
        yield f"it holds a checkpoint of task {source['task']}{by}"


def _kept_commits(store: Store, task: Task) -> list[str]:
    """Return a line for each commit that lands, oldest first, unless the work lands as one."""
    if not (task.checked and task.checked.has_own_commits):
        return []
    lines = []
    for commit in map(store.commit, reversed(store.between(task.commit, [task.base]))):
        is_reworded = task.checked.keeps_commits and store.is_by_the_tool(commit.oid)
        if not is_reworded:
            lines.append(f"{commit.oid[:7]} {one_line(commit.message)}")
        elif commit.tree != store.tree(commit.parents[0]):
            lines.append(f"{commit.oid[:7]} (a checkpoint, with the message below)")
    return lines


def _changes_tests(store: Store, path: str, change: Change) -> bool:
    if guarded_files.is_test(path):
        return True
    if not inline_tests.may_hold_tests(path):
        return False
    old, new = (store.content(side) or b"" for side in change)
    return inline_tests.as_base_has_them(path, old, new) != new


def _patches(project: Project, task: Task, first: list[str]) -> list[str]:
    """Return a patch for each changed file, beginning with those of `first`."""
    patches = re.split(r"(?m)^(?=diff --git )", project.redactor.text(diff(project, task.base, task.commit)))
    headers = tuple(f"diff --git a/{path} " for path in first)
    return sorted(patches, key=lambda patch: not patch.startswith(headers))


def _events(task: Task) -> list[r.Event]:
    """Return the task's events, newest first."""
    return [step.entry.event for step in reversed(task.history)]


def _last_objection(task: Task) -> str:
    for event in _events(task):
        if isinstance(event, r.Decided | r.Advised) and event.decision != "ACCEPTED" and event is not task.advice:
            return event.reason
    return ""


def _beyond_the_diff(store: Store, task: Task, patches: list[str]) -> Iterator[str]:
    if _kept_commits(store, task) and (paths := kept_commits.unseen(store, task.base, task.commit)):
        log = f"git log -p {task.base[:12]}..{task.commit[:12]}"
        yield f"earlier commits land with lines that this diff does not show, in {listing(paths)}: {log}"
    if any(patch.endswith(CUT) for patch in patches):
        yield f"only the beginning of the diff is shown; for all of it: git diff {task.base[:12]} {task.commit[:12]}"


def _accept_command(ledger: TaskLedger, task: Task) -> str:
    checked = task.checked
    state = ledger.state(task)
    if checked is None or state not in ("verified", "needs-review"):
        return next_command(task, state)
    allow = " --allow-test-changes" if checked.test_changes else ""
    return f"git loop accept {task.name} --commit {task.commit[:12]}{allow} --land"
