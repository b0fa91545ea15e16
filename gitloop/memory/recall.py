"""What a worker is told beyond its own task: what the project remembers of its scope."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice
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

# In characters.
FINDINGS_SIZE, FINDING_SIZE = 3000, 800
# How many of the newest objections are looked at.
LOOKBACK = 1000

# The index is read once in a run, however many rounds it has.
_findings: WeakKeyDictionary[TaskLedger, str] = WeakKeyDictionary()


def background_for(ledger: TaskLedger, task: Task) -> Iterator[tuple[str, str]]:
    project = ledger.project
    if project.store.ref(MEMORY) or project.seen(MEMORY):
        yield from _memory(project, task)
    if ledger not in _findings:
        _findings[ledger] = _within(FINDINGS_SIZE, _earlier_findings(project, task))
    yield "What auditors found in earlier work on these files", _findings[ledger]


def _memory(project: Project, task: Task) -> Iterator[tuple[str, str]]:
    from gitloop.memory.fold import SIZES, bullet
    from gitloop.memory.ledger import MemoryLedger

    memory, store = MemoryLedger(project).salvage(), project.store
    if memory.fault:
        project.say(f"{task.name}: the memory is broken, so only its good records are used: git loop fsck --repair")

    @cache
    def reach() -> list[str]:
        return list(filter(matcher(task.started.scope), store.files(store.tree(task.commit))))

    def bears(about: tuple[str, ...]) -> bool:
        scope = task.started.scope
        return not scope or not about or _nested(scope, about) or any(map(matcher(about), reach()))

    # Those about its very paths come before the general ones, and new ones before old.
    lessons = sorted(memory.approved("lesson"), key=lambda each: bool(each.scope and task.started.scope))[::-1]
    yield "The project", clipped(memory.page("brief"), SIZES["brief"])
    yield "What is going on in the project", clipped(memory.page("context"), SIZES["context"])
    yield "Rules of the project", "\n".join(map(bullet, memory.approved("rule")))
    yield (
        "Lessons from earlier work",
        _within(SIZES["lessons"], (bullet(each) for each in lessons if bears(each.scope))),
    )


def _nested(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """Whether a pattern of either lies within the other, which tells of files that do not exist yet."""
    return any(matcher(a)(each.lstrip("/")) for a, b in ((one, other), (other, one)) for each in b if each[0] != "!")


def _within(size: int, items: Iterable[str]) -> str:
    """As many whole items as fit. The rest are never computed."""
    text = ""
    for item in items:
        if len(text) + len(item) > size:
            break
        text += item + "\n"
    return text


def _earlier_findings(project: Project, task: Task) -> Iterator[str]:
    objected = (each for each in index.summaries(project).values() if "objections" in each["marks"])
    others = sorted((each for each in objected if each["name"] != task.name), key=lambda each: each["updated"])
    if not others:
        return
    newest = ((each["name"], Objection(*one)) for each in others[::-1] for one in each["marks"]["objections"][::-1])
    concerns, told = _concerns(project.store, task), set()
    for name, objection in islice(newest, LOOKBACK):
        if not any(map(concerns, _about(project.store, objection))):
            continue
        try:
            steps = TaskLedger(project, name).load().history
        except Broken:
            continue
        event = next((step.entry.event for step in steps if step.entry.oid == objection.record), None)
        if isinstance(event, Decided) and event.reason not in told:
            told.add(event.reason)
            yield clipped(f"- In task {name}: {event.reason}".replace("\n", "\n  "), FINDING_SIZE)


def _concerns(store: Store, task: Task) -> Callable[[str], bool]:
    """Its scope. With none, the files that it names or has changed; with none of those either, all."""
    if task.started.scope:
        return matcher(task.started.scope)
    tree = store.tree(task.commit)
    named = [path for path in paths_in(f"{task.started.goal}\n{task.started.brief}") if store.item(tree, path)]
    known = [*named, *store.changes(store.tree(task.base), tree)]
    return lambda path: not known or any(f"{path}/".startswith(f"{each}/") for each in known)


def _about(store: Store, objection: Objection) -> list[str]:
    """The files that it names or, if it names none, all that the checkpoint changed."""
    if not (store.has(objection.base) and store.has(objection.commit)):
        return objection.named
    tree = store.tree(objection.commit)
    named = [path for path in objection.named if store.item(tree, path)]
    return named or list(store.changes(store.tree(objection.base), tree))
