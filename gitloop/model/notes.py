"""What `git log` shows beside a commit. Notes are derived from records, and no gate believes one."""

from gitloop.base.text import one_line
from gitloop.core import records as r
from gitloop.core.task import Task

TASK = "Loop-Task"
# On a checkpoint that an agent made. It keeps the commit off remote branches until it is accepted.
CHECKPOINT = "Loop-Checkpoint"


def describe(trial: r.Trial | None) -> str:
    results = trial.results if trial else ()
    return ", ".join(f"{each.name} {each.outcome}{' (flaky)' * each.flaky}" for each in results) or "none"


def notes_of(task: Task) -> dict[str, str]:
    """For each commit that this task has something to say about, one paragraph."""
    notes: dict[str, list[str]] = {}
    for entry, _, _ in task.steps:
        if isinstance(checked := entry.event, r.Checked) and checked.commit != checked.base:
            by = "Verified-by" if checked.verdict == "verified" else "Checked-by"
            notes[checked.commit] = [f"{by}: {entry.signer.name}", f"Checks: {describe(checked.trial)}"]
            notes[checked.commit] += [f"Verdict: {checked.verdict}"] * (checked.verdict != "verified")
    if task.acceptances and task.commit in notes:
        accepted = notes[task.commit]
        for _, signer, decided in task.acceptances:
            who = f"the agent {one_line(decided.agent)}" if decided.agent else signer.name
            accepted.append(f"Accepted-by: {who} (via {decided.via})")
            accepted += ["Test-changes: allowed"] * bool(
                decided.allow_test_changes and task.checked and task.checked.test_changes
            )
        accepted += [f"Override: {one_line(task.override, 200)}"] if task.override else []
        for landing in task.landings:
            notes.update(dict.fromkeys(landing.commits, accepted))
        notes.update(dict.fromkeys(task.rewritten, accepted))
        for recheck in task.rechecks:
            notes.setdefault(recheck.tip, [f"Checks: {describe(recheck.trial)}"])
    return {commit: "\n".join([f"{TASK}: {task.name}", *lines]) for commit, lines in notes.items()}


def named(text: str, label: str = TASK) -> list[str]:
    """The tasks that a note or a commit message names."""
    return [line.partition(":")[2].strip() for line in text.splitlines() if line.lstrip().startswith(f"{label}:")]
