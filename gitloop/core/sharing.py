"""What of a task may leave the clone: its records, and its current work. Never a round that was superseded.

Only what is listed here goes, so a new kind of evidence stays at home until it is added.
"""

from gitloop.core.records import task as r
from gitloop.core.task import Task

# A prompt quotes earlier rounds: their logs for a worker, and their diffs for an auditing agent.
PROMPT = "prompt.md"


def commits(task: Task) -> set[str]:
    """Return the commits that another clone needs: to audit the task, to go on with it, or to prove its landing."""
    if task.state == "cancelled":
        return set()
    found = {task.base, task.commit, *(commit for event in _events(task) for commit in event.keeps)}
    if _is_under_way(task) and task.steps:
        found.update(commit for mark in task.steps.built_on[0] for commit in mark)
    return found


def superseded(task: Task) -> set[str]:
    """Return the task's checkpoints that are not, or no longer, its current work."""
    events = [step.entry.event for step in task.history]
    bases = {task.started.base, *(event.base for event in events if isinstance(event, r.OnCommit))}
    return {commit for event in events for commit in event.keeps} - bases - commits(task)


def files(task: Task) -> set[str]:
    """Return the paths of the evidence about its current work."""
    found = {file.path for event in _events(task) for file in event.evidence}
    answers = task.advice.evidence if task.advice else ()
    return found | {file.path for file in answers if not _is_named(file, PROMPT)}


def round_evidence(task: Task) -> tuple[r.File, ...]:
    """Return the last round's files that a verdict lists, and that therefore go wherever the checkpoint goes."""
    if task.last_round is None:
        return ()
    private = (r.JOB_OUTPUT, PROMPT) if task.rounds > 1 else (r.JOB_OUTPUT,)
    kept = set(task.manifest)
    return tuple(file for file in task.last_round.evidence if file in kept and not _is_named(file, *private))


def _events(task: Task) -> list[r.Event]:
    events: list[r.Event] = [task.started]
    if task.state == "cancelled":
        return events
    events += [*task.landings, *task.rechecks, *([task.checked] if task.checked else [])]
    for entry, _, _ in task.history:
        is_proposal = task.steps is not None and entry.oid == task.steps.proposal
        if is_proposal or (isinstance(entry.event, r.Collected) and entry.event.tip in task.rewritten):
            events.append(entry.event)
    if _is_under_way(task) and task.steps:
        events += task.steps.built_on[1]
    return events


def _is_under_way(task: Task) -> bool:
    """Return True if it has steps or stages still to do."""
    return task.steps is not None and task.steps.missing((task.base, task.commit)) is not None


def _is_named(file: r.File, *names: str) -> bool:
    return file.path.partition("/")[2] in names
