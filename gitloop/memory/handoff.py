"""The pages that are derived from records, so that they cannot go stale: decisions, failures, progress, handoff."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping

from gitloop.base.errors import LoopError
from gitloop.base.text import counted, listing, one_line, printable
from gitloop.core.records.report import Proposal
from gitloop.core.task import FINISHED, Task
from gitloop.ledger import index, lessons
from gitloop.ledger.lessons import Note, clipped
from gitloop.ledger.project import Project
from gitloop.ledger.summary import Summary
from gitloop.ledger.tasks import Broken, TaskLedger
from gitloop.memory.fold import SIZES, Memory, bullet
from gitloop.memory.ledger import MemoryLedger
from gitloop.memory.records import Ruled
from gitloop.tasks import status

Summaries = Mapping[str, Summary]

# How many unfinished tasks a handoff describes, and how many lines it has of each history.
TASKS = 10
RECENT = 5


def newest_first(summaries: Iterable[Summary]) -> list[Summary]:
    return sorted(summaries, key=lambda summary: summary["updated"], reverse=True)


def marked(summaries: Summaries, mark: str) -> list[Summary]:
    return [summary for summary in summaries.values() if mark in summary["marks"]]


def loaded(project: Project, summaries: Iterable[Summary]) -> Iterator[Task]:
    """Load these tasks one by one, newest first, skipping any that is broken.

    The index only chooses them: each task is verified when it is reached.
    """
    for summary in newest_first(summaries):
        try:
            yield TaskLedger(project, summary["name"]).load()
        except Broken:
            continue


def pending(project: Project, summaries: Summaries, memory: Memory) -> dict[Proposal, str]:
    """Return the proposals that await an owner, each with who proposed it."""
    ruled = {proposal.id for proposal in memory.rulings}
    proposing = [summary for summary in marked(summaries, "proposes") if set(summary["marks"]["proposes"]) - ruled]
    found = {
        proposal: f"task {task.name}" for task in loaded(project, proposing) for proposal in lessons.proposals(task)
    }
    return {
        proposal: source for proposal, source in (found | memory.suggested).items() if proposal not in memory.rulings
    }


def _latest(tasks: Iterable[Task], notes_of: Callable[[Task], Iterable[Note]], most: int) -> list[Note]:
    found: list[Note] = []
    for task in tasks:
        if len(found) == most and task.history[-1].entry.record.time <= found[-1].time:
            break
        found = sorted([*found, *reversed(list(notes_of(task)))], key=lambda note: note.time, reverse=True)[:most]
    return found


def decisions(project: Project, summaries: Summaries, most: int) -> list[Note]:
    """Return the newest decisions on tasks, lessons and rules."""
    rulings = []
    for entry in reversed(MemoryLedger(project).read().good):
        event = entry.event
        if isinstance(event, Ruled):
            what = event.headline().partition(":")[0]
            rulings.append(Note(entry.record.time, task="memory", what=what, by=entry.signer.name, why=event.reason))
    on_tasks = _latest(loaded(project, summaries.values()), lessons.decisions, most)
    return sorted([*rulings, *on_tasks], key=lambda note: note.time, reverse=True)[:most]


def failures(project: Project, summaries: Summaries, most: int) -> list[Note]:
    return _latest(loaded(project, marked(summaries, "failed")), lessons.failures, most)


def log(notes: Iterable[Note]) -> str:
    return "\n".join(
        f"- {note.time} {note.task}: {note.what}, by {note.by}" + (f": {_brief(note.why)}" if note.why else "")
        for note in notes
    )


def progress(summaries: Summaries, most: int) -> str:
    states = Counter(summary["state"] for summary in summaries.values())
    landed = newest_first(summary for summary in summaries.values() if summary["state"] == "landed")[:most]
    lines = [
        f"- {summary['updated']} {summary['name']} landed on {summary['target']}: {one_line(summary['goal'], 120)}"
        for summary in landed
    ]
    total = ", ".join(f"{count:,} {state}" for state, count in sorted(states.items()))
    return "\n".join([f"{counted(len(summaries), 'task')}: {total}.", "", *lines]).strip() if states else ""


def handoff(project: Project) -> str:
    """Return Markdown that lets a person or an agent go on with only this clone. It holds no unapproved proposal."""
    memory = MemoryLedger(project).salvage()
    summaries = index.summaries(project)
    unfinished = newest_first(summary for summary in summaries.values() if summary["state"] not in FINISHED)
    described = [_task(project, summary["name"]) for summary in unfinished[:TASKS]]
    if rest := [summary["name"] for summary in unfinished[TASKS:]]:
        described.append(f"Also {listing(rest)}: `git loop status`")
    sections = {
        "Project": "\n".join(_project(project, memory, summaries)),
        "Brief": _quoted(clipped(memory.page("brief"), SIZES["brief"])),
        "Active context": _quoted(clipped(memory.page("context"), SIZES["context"])),
        "Rules": "\n".join(map(bullet, memory.approved("rule"))),
        "Lessons": clipped("\n".join(map(bullet, reversed(memory.approved("lesson")))), SIZES["lessons"]),
        "Unfinished tasks": "\n\n".join(described) or "None. To begin one: `git loop start NAME GOAL`",
        "Progress": progress(summaries, RECENT),
        "Recent decisions": log(decisions(project, summaries, RECENT)),
        "Recent failures": log(failures(project, summaries, RECENT)),
    }
    return printable("# Handoff\n" + "".join(f"\n## {title}\n\n{text}\n" for title, text in sections.items() if text))


def _project(project: Project, memory: Memory, summaries: Summaries) -> Iterator[str]:
    policy = project.policy
    yield f"- Root of trust: {project.trust.root}"
    yield f"- Protected, so that only accepted work lands there: {', '.join(policy.protect)}"
    if policy.setup:
        yield f"- Setup: `{_brief(policy.setup)}`"
    yield from (f"- Check {name}: `{_brief(check.run)}`" for name, check in policy.checks.items())
    try:
        project.signer("supervisor")
    except LoopError:
        yield "- This clone can read, but not yet run tasks. Send an owner the line of: `git loop key show`"
    if memory.fault:
        yield f"- The memory is broken, and some of it may be missing here ({memory.fault}): `git loop fsck --repair`"
    if waiting := pending(project, summaries, memory):
        yield f"- For an owner to rule on, {counted(len(waiting), 'proposal')}: `git loop memory proposals`"


def _task(project: Project, name: str) -> str:
    view = status.view(project, name)
    rows: dict[str, str | None] = {"Goal": view["goal"], "Why": view["reason"]}
    if view["state"] != "broken":
        task = TaskLedger(project, name).load()
        report = task.last_round.report if task.last_round else None
        rows |= {
            "Brief": task.started.brief,
            "Scope": ", ".join(view["scope"]),
            "After": ", ".join(view["after"]),
            "Skills": ", ".join(use.name for use in task.started.skills),
            "Checks of its own": "; ".join(task.started.checks),
            "Checkpoint": view["commit"] and f"{task.commit[:7]}; to see it: `git loop diff {name}`",
            "Feedback not yet delivered": "; ".join(task.feedback.values()),
            "The worker claims": report.summary if report else None,
            "The worker left unfinished": "; ".join(report.unfinished) if report else None,
        }
    lines = [f"- {label}: {_brief(text, 600)}" for label, text in rows.items() if text]
    return "\n".join([f"### {name}: {view['state']}", "", *lines, f"- Next: `{view['next_command']}`"])


def _brief(text: str, width: int = 240) -> str:
    """Put `text` on one line, so that nobody's words can pose as a heading or a next step."""
    return one_line(" ".join(text.split()), width)


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in text.splitlines())
