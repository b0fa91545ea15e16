"""Examining the machine and the clone, and mending what is derived or local. Records are for `fsck`."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from gitloop.base.errors import LoopError
from gitloop.upkeep import clone, machine, trial_jobs
from gitloop.upkeep.finding import Finding
from gitloop.worktrees.opening import open_project

Exam = Callable[[], Iterable[Finding]]


def doctor(tool: Path, say: Callable[[str], None], *, fix: bool) -> list[Finding]:
    """Run every exam and, with `fix`, mend what can be mended.

    It works outside a repository too, and an exam that fails stops no other.
    """
    found = []
    for area, exam in _exams(tool, say):
        before = _examine(area, exam)
        if fix and any(finding.fix for finding in before):
            found += _mended(area, exam, before)
        else:
            found += before
    # One cause, such as a broken policy, can fail several exams. It is told under the first.
    first: dict[tuple[str, str], Finding] = {}
    for finding in found:
        first.setdefault((finding.what, finding.hint), finding)
    return list(first.values())


def _exams(tool: Path, say: Callable[[str], None]) -> Iterator[tuple[str, Exam]]:
    yield "git", machine.git
    yield "sandbox", machine.confinement
    yield "plugin", machine.plugin
    yield "keys", machine.key_modes
    yield "files", clone.settings
    try:
        project = open_project(say=say)
        config = project.config
    except LoopError as error:
        yield "agents", partial(machine.agents, {})
        refused = Finding("repository", "problem", error.message, error.hint)
        yield "repository", lambda: [refused]
        return
    # Locks go first, since a stale one would stop the other repairs.
    yield "locks", partial(clone.locks, project)
    yield "files", partial(clone.ids, project)
    if clone.is_server(project):
        yield "hooks", partial(clone.gates, project, tool)
        return
    yield "agents", partial(machine.agents, config)
    if not (project.initialised and project.recall("clone")):
        yield "repository", lambda: [Finding("repository", "problem", "git loop is not set up here", "git loop init")]
        return
    yield "sandbox", partial(trial_jobs.git, project)
    for which in ("machine", "personal"):
        yield "keys", partial(machine.key_roles, project, which)
    yield "hooks", partial(clone.gates, project, tool)
    yield "index", partial(clone.task_index, project)
    yield "records", partial(clone.records, project)
    yield "worktrees", partial(clone.worktrees, project)


def _examine(area: str, exam: Exam) -> list[Finding]:
    try:
        return list(exam())
    except (LoopError, OSError) as error:
        return [_failure(area, error)]


def _mended(area: str, exam: Exam, before: list[Finding]) -> list[Finding]:
    """Apply the fixes, and run the exam again. A problem counts as fixed only if the exam no longer finds it."""
    failures = []
    for fix in (finding.fix for finding in before if finding.fix):
        try:
            fix()
        except (LoopError, OSError) as error:
            failures.append(_failure(area, error))
    after = _examine(area, exam)
    left = {finding.what for finding in after}
    gone = [
        Finding(finding.area, "fixed", finding.what) for finding in before if finding.fix and finding.what not in left
    ]
    return [*gone, *after, *failures]


def _failure(area: str, error: LoopError | OSError) -> Finding:
    if isinstance(error, LoopError):
        return Finding(area, "problem", error.message, error.hint)
    return Finding(area, "problem", str(error), "fix that, then: git loop doctor")
