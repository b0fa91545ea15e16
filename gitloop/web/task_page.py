"""Everything that is shown of one task, in the page and in an export."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, Generic, NamedTuple, TypeVar

from gitloop.base.errors import LoopError
from gitloop.core.records.steps import Approved
from gitloop.core.records.task import Advised, Checked, Decided, Event, Feedback, OnCommit
from gitloop.core.step_fold import on_offer
from gitloop.core.task import Task
from gitloop.features.ledger import FeatureLedger
from gitloop.features.ledger import names as feature_names
from gitloop.ledger.project import Project
from gitloop.ledger.summary import summarise
from gitloop.ledger.tasks import TaskLedger
from gitloop.review import pack, since
from gitloop.steps import plans, stages
from gitloop.tasks import next_step, status
from gitloop.web.change import listing, marks

Value = TypeVar("Value")


class Change(NamedTuple):
    """The two commits or trees that are compared, and the files that differ."""

    old: str
    new: str
    files: list[listing.File]


class _Recent(Generic[Value]):
    """The last few values that were made. A key holds the id of the task's newest record, so none goes stale."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Value] = {}
        self._making = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        values = self._values
        if key in values:
            return values[key]
        # A reader who opens a task while it is being prepared waits for that, and does not begin again.
        with self._making:
            if key not in self._values:
                self._values = dict([*self._values.items(), (key, make())][-16:])
            return self._values[key]


_packs: _Recent[pack.Pack] = _Recent()
_changes: _Recent[Change] = _Recent()


def gather(ledger: TaskLedger) -> tuple[Task, dict[str, Any]]:
    """Return the task, and the values for its template but for the change."""
    task = ledger.load()
    while True:
        built, fault = _pack(ledger, task)
        # The checks and the diff on screen must be those of the checkpoint that a decision will name.
        latest = ledger.load()
        if latest.history[-1].entry.oid == task.history[-1].entry.oid:
            break
        task = latest
    view = status.of_task(ledger, task)
    unpushed = push(ledger.project, task)
    return task, {
        "task": view,
        "version": version(task, view["state"], unpushed),
        "push": unpushed,
        "brief": task.started.brief,
        "feature": _feature(ledger.project, task),
        "pack": built,
        "fault": fault,
        "checks": _checks(ledger, task.checked) if task.checked else [],
        "steps": _steps(ledger, task),
        "pieces": task.checked.pieces if task.checked else (),
        "timeline": [
            {**shown, "words": _words(step.entry.event), "files": [file.path for file in step.entry.event.evidence]}
            for step, shown in zip(task.history, status.transitions(task), strict=True)
        ],
    }


def push(project: Project, task: Task) -> str | None:
    """Return the command that pushes a landed task, if its remote still lacks it."""
    return next_step.push(project, summarise(task)) if task.state == "landed" else None


def version(task: Task, state: str, unpushed: str | None) -> str:
    """Return a text that changes whenever the page's view of the task becomes stale."""
    return f"{task.history[-1].entry.oid} {state} {bool(unpushed)}"


def change(ledger: TaskLedger, task: Task, old: str, new: str) -> Change:
    """Return the change from `old` to `new`. It has marks only while `new` is the checkpoint that they are about."""

    def make() -> Change:
        built, _ = _pack(ledger, task)
        found = marks.of_task(task, built["flags_at"]) if built and new == task.commit else {}
        return Change(old, new, listing.files(ledger.project, old, new, task.base, found))

    return _changes.get((task.history[-1].entry.oid, old, new), make)


def prepare(ledger: TaskLedger) -> None:
    """Work out ahead of time what is slow to show of a large change."""
    task = ledger.load()
    change(ledger, task, task.base, task.commit)


def last_seen(ledger: TaskLedger, task: Task, shown: set[str]) -> str | None:
    """Return the latest earlier checkpoint that the page or `audit` showed here, or that a person decided on."""
    events = [step.entry.event for step in reversed(task.history)]
    decided = (event.commit for event in events if isinstance(event, Decided | Approved) and event.via != "agent")
    seen = {*shown, ledger.local.shown, ledger.local.shown_before, *decided} - {task.commit, task.base}
    commits = (event.commit for event in events if isinstance(event, OnCommit) and event.commit in seen)
    return next(filter(ledger.project.store.has, commits), None)


def as_seen(project: Project, task: Task, earlier: str) -> str:
    """Return the tree of `earlier` on today's base, so that what a newer base brought along is no difference.

    A file that conflicts stays as it was read: nobody has seen its markers, nor how they were resolved.
    """
    store = project.store
    moved = since.carried(project, task, earlier)
    if not moved.conflicts:
        return moved.tree
    return store.edit(moved.tree, {path: store.item(store.tree(earlier), path) for path in moved.conflicts})


def _steps(ledger: TaskLedger, task: Task) -> dict[str, Any] | None:
    """Describe the task's plan or stages, and the result that awaits approval."""
    if not (task.steps and task.steps.proposed):
        return None
    view = plans.view if task.steps.kind == "plan" else stages.view
    offer = on_offer(task)
    return view(ledger.project, task) | {
        "offer": offer and offer.ended,
        "label": offer and task.steps.label(offer.step),
        "output": offer and offer.ended.output and ledger.evidence.text(offer.ended.evidence, offer.ended.output),
    }


def _feature(project: Project, task: Task) -> str | None:
    """Return the feature that has the task. Its tasks' names begin with its own."""
    for name in feature_names(project):
        if task.name.startswith(name[:58]):
            try:
                if task.name in FeatureLedger(project, name).load().tasks:
                    return name
            except LoopError:
                continue  # The list of features says that it is broken.
    return None


def _pack(ledger: TaskLedger, task: Task) -> tuple[pack.Pack | None, LoopError | None]:
    offer = on_offer(task)
    if task.commit == task.base and task.checked is None and not (offer and offer.ended.objects):
        return None, None

    def make() -> pack.Pack:
        # A tab that refreshes itself must not change which checkpoint `git loop accept` takes to have been read.
        return pack.build(ledger.project, task.name, for_person=False) | {"diff": "", "since_last_audit": None}

    try:
        # Should a record come in meanwhile, `gather` asks again under that one's id.
        return _packs.get((task.history[-1].entry.oid, ledger.project.policy.model_dump_json()), make), None
    except LoopError as error:
        return None, error


def _checks(ledger: TaskLedger, checked: Checked) -> list[dict[str, Any]]:
    return [
        {
            "result": result,
            "as_base": check_run is checked.as_base,
            "log": ledger.evidence.text(checked.evidence, result.log),
        }
        for check_run in filter(None, (checked.trial, checked.as_base))
        for result in check_run.results
    ]


def _words(event: Event) -> str:
    """Return what someone wrote in a record, unless its headline already has all of it."""
    if isinstance(event, Feedback):
        text = event.text
    elif isinstance(event, Decided | Advised):
        text = event.reason
    else:
        return ""
    return "" if text in event.headline() else text
