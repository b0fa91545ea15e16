"""What `git log` shows beside a commit. Notes are derived from records, and no gate believes one."""

from collections.abc import Mapping
from typing import Any

from gitloop.base.text import counted, listing, one_line
from gitloop.core import tested
from gitloop.core.records import task as r
from gitloop.core.task import Task

TASK = "Loop-Task"
# On a checkpoint that an agent made. It keeps the commit off remote branches until it is accepted.
CHECKPOINT = "Loop-Checkpoint"
# On a task's commit on its feature's branch, which no later checkpoint supersedes.
COLLECTED = "Loop-Collected"


def remarks(result: Mapping[str, Any]) -> list[str]:
    """Return what is worth saying of a check's result beside its outcome."""
    found = []
    if result["tests_passed"] is not None:
        found.append(f"{counted(result['tests_passed'], 'test')} passed, {result['tests_skipped'] or 0:,} skipped")
    if tolerated := result.get("tolerated"):
        found.append(f"{counted(len(tolerated), 'failure')} tolerated: {listing(tolerated, 3)}")
    if result["flaky"]:
        found.append("flaky")
    return found


def describe_result(result: Mapping[str, Any]) -> str:
    said = ", ".join(remarks(result))
    return f"{result['name']} {result['outcome']}" + (f" ({said})" if said else "")


def describe(run: r.CheckRun | None) -> str:
    if run is None or not run.results:
        return "none"
    return ", ".join(describe_result(vars(result)) for result in run.results)


def checks_on(task: Task, tree: str | None) -> str:
    """Describe the checks on a landed commit with this tree. They may have run only on another."""
    for run in reversed(task.check_runs):
        if run.tree == tree:
            return describe(run)
    first_run = next(iter(task.check_runs), None)
    return f"not checked as this commit; on its checkpoint {task.commit[:7]}: {describe(first_run)}"


def notes_of(task: Task) -> dict[str, str]:
    """Return one paragraph for each commit that this task has something to say about."""
    notes: dict[str, list[str]] = {}
    for entry, _, _ in task.history:
        checked = entry.event
        if isinstance(checked, r.Checked) and checked.commit != checked.base:
            by = "Verified-by" if checked.verdict == "verified" else "Checked-by"
            notes[checked.commit] = [f"{by}: {entry.signer.name}", f"Checks: {describe(checked.trial)}"]
            if checked.pieces:
                notes[checked.commit].append(f"Tested: {one_line(tested.describe(checked.pieces), 400)}")
            if checked.verdict != "verified":
                notes[checked.commit].append(f"Verdict: {checked.verdict}")
    if task.acceptances and task.commit in notes:
        notes[task.commit] += _acceptances(task)
        signer, _, *rest = notes[task.commit]
        for commit, tree in _landed_commits(task).items():
            if commit != task.commit:
                notes[commit] = [signer, f"Checks: {checks_on(task, tree)}", *rest]
        for recheck in task.rechecks:
            notes.setdefault(recheck.tip, [f"Checks: {describe(recheck.trial)}"])
    return {commit: "\n".join([f"{TASK}: {task.name}", *lines]) for commit, lines in notes.items()}


def _acceptances(task: Task) -> list[str]:
    lines = []
    for acceptance in task.acceptances:
        signer, decided = acceptance.signer, acceptance.decided
        who = f"the agent {one_line(decided.agent)}" if decided.agent else signer.name
        via = "an agent's shell, confirmed by the user" if decided.confirmed else decided.via
        by = one_line(acceptance.who, 200) if decided.account else f"{who} (via {via})"
        lines.append(f"Accepted-by: {by}")
        if decided.allow_test_changes and task.checked and task.checked.test_changes:
            lines.append("Test-changes: allowed")
    if task.override:
        lines.append(f"Override: {one_line(task.override, 200)}")
    return lines


def _landed_commits(task: Task) -> dict[str, str | None]:
    """Return each commit that the task landed as, with its tree where a record gives that."""
    trees = {landing.tip: landing.trial.tree for landing in task.landings}
    trees |= {recheck.tip: recheck.trial.tree for recheck in task.rechecks}
    for entry, _, _ in task.history:
        if isinstance(entry.event, r.Landed) and entry.event.tree:
            trees[entry.event.tip] = entry.event.tree
    commits = [*(commit for landing in task.landings for commit in landing.commits), *task.rewritten]
    return {commit: trees.get(commit) for commit in commits}


def named(text: str, label: str = TASK) -> list[str]:
    """Return the tasks that a note or a commit message names."""
    return [line.partition(":")[2].strip() for line in text.splitlines() if line.lstrip().startswith(f"{label}:")]
