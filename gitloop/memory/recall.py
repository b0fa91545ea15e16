"""What a worker is told beyond its own task: what the project remembers of its scope."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from gitloop.core.paths import matcher
from gitloop.core.records.task import Decided
from gitloop.core.task import Task
from gitloop.git.store import Store
from gitloop.ledger import index
from gitloop.ledger.ledger import MEMORY
from gitloop.ledger.lessons import Objection, clipped, paths_in
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import Broken, TaskLedger

if TYPE_CHECKING:
    from gitloop.memory.fold import Memory

# In characters.
FINDINGS_SIZE = 3000
FINDING_SIZE = 800
# How many of the newest objections are looked at.
LOOKBACK = 1000

# The index is read once in a run, however many rounds it has.
_findings: WeakKeyDictionary[TaskLedger, str] = WeakKeyDictionary()


def _has_memory(project: Project) -> bool:
    return bool(project.store.ref(MEMORY) or project.seen(MEMORY))


def rules_of(project: Project) -> Iterator[tuple[str, str]]:
    if _has_memory(project):
        from gitloop.memory.ledger import MemoryLedger

        yield _rules(MemoryLedger(project).salvage())


def _rules(memory: "Memory") -> tuple[str, str]:
    from gitloop.memory.fold import bullet

    return "Rules of the project", "\n".join(map(bullet, memory.approved("rule")))


def background_for(ledger: TaskLedger, task: Task) -> Iterator[tuple[str, str]]:
    project = ledger.project
    if _has_memory(project):
        yield from _memory(project, task)
    if ledger not in _findings:
        _findings[ledger] = _within(FINDINGS_SIZE, _earlier_findings(project, task))
    yield "What auditors found in earlier work on these files", _findings[ledger]


def _memory(project: Project, task: Task) -> Iterator[tuple[str, str]]:
    from gitloop.memory.fold import SIZES, bullet
    from gitloop.memory.ledger import MemoryLedger

    memory = MemoryLedger(project).salvage()
    store = project.store
    if memory.fault:
        project.say(f"{task.name}: the memory is broken, so only its good records are used: git loop fsck --repair")

    @cache
    def reach() -> list[str]:
        return list(filter(matcher(task.started.scope), store.files(store.tree(task.commit))))

    def bears(about: tuple[str, ...]) -> bool:
        scope = task.started.scope
        return not scope or not about or _nested(scope, about) or any(map(matcher(about), reach()))

    # Those about its very paths come before the general ones, and new ones before old.
    lessons = sorted(memory.approved("lesson"), key=lambda lesson: bool(lesson.scope and task.started.scope))[::-1]
    yield "The project", clipped(memory.page("brief"), SIZES["brief"])
    yield "What is going on in the project", clipped(memory.page("context"), SIZES["context"])
    yield _rules(memory)
    relevant = (bullet(lesson) for lesson in lessons if bears(lesson.scope))
    yield "Lessons from earlier work", _within(SIZES["lessons"], relevant)


def _nested(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """Return True if a pattern of either lies within the other. This also covers files that do not exist yet."""

    def reaches(outer: tuple[str, ...], inner: tuple[str, ...]) -> bool:
        return any(matcher(outer)(pattern.lstrip("/")) for pattern in inner if pattern[0] != "!")

    return reaches(one, other) or reaches(other, one)


def _within(size: int, items: Iterable[str]) -> str:
    """Join as many whole items as fit in `size` characters. The rest are never computed."""
    text = ""
    for item in items:
        if len(text) + len(item) > size:
            break
        text += item + "\n"
    return text


def _earlier_findings(project: Project, task: Task) -> Iterator[str]:
    objected = (summary for summary in index.summaries(project).values() if "objections" in summary["marks"])
    others = sorted(
        (summary for summary in objected if summary["name"] != task.name), key=lambda summary: summary["updated"]
    )
    if not others:
        return
    newest = (
        (summary["name"], Objection(*fields))
        for summary in reversed(others)
        for fields in reversed(summary["marks"]["objections"])
    )
    concerns = _concerns(project.store, task)
    told = set()
    for name, objection in islice(newest, LOOKBACK):
        if not any(map(concerns, _about(project.store, objection))):
            continue
        try:
            history = TaskLedger(project, name).load().history
        except Broken:
            continue
        event = next((step.entry.event for step in history if step.entry.oid == objection.record), None)
        if isinstance(event, Decided) and event.reason not in told:
            told.add(event.reason)
            yield clipped(f"- In task {name}: {event.reason}".replace("\n", "\n  "), FINDING_SIZE)


def _concerns(store: Store, task: Task) -> Callable[[str], bool]:
    """Return a test for the paths that concern a task.

    These are its scope. With none, they are the files that it names or has changed; with none of those either, all.
    """
    if task.started.scope:
        return matcher(task.started.scope)
    tree = store.tree(task.commit)
    named = [path for path in paths_in(f"{task.started.goal}\n{task.started.brief}") if store.item(tree, path)]
    known = [*named, *store.changes(store.tree(task.base), tree)]
    return lambda path: not known or any(f"{path}/".startswith(f"{place}/") for place in known)


def _about(store: Store, objection: Objection) -> list[str]:
    """Return the files that an objection names or, if it names none, all that the checkpoint changed."""
    if not (store.has(objection.base) and store.has(objection.commit)):
        return objection.named
    tree = store.tree(objection.commit)
    named = [path for path in objection.named if store.item(tree, path)]
    return named or list(store.changes(store.tree(objection.base), tree))
