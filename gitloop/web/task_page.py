"""Everything that is shown of one task, in the page and in an export."""

from typing import Any

from gitloop.base.errors import LoopError
from gitloop.core.next_step import Next
from gitloop.core.records.task import Advised, Checked, Decided, Event, Feedback
from gitloop.core.task import Task
from gitloop.ledger.tasks import TaskLedger
from gitloop.review import pack
from gitloop.tasks import next_step, status
from gitloop.web import diff


def gather(ledger: TaskLedger, coloured: int) -> dict[str, Any]:
    """Return the values for the task's template. `coloured` is how many lines of each diff get colours."""
    task = ledger.load()
    while True:
        built, fault = _pack(ledger, task)
        # The checks and the diff on screen must be those of the checkpoint that a decision will name.
        latest = ledger.load()
        if latest.history[-1].entry.oid == task.history[-1].entry.oid:
            break
        task = latest
    view = status.of_task(ledger, task)
    return {
        "task": view,
        "version": version(task, view["state"]),
        "runnable": next_step.of_task(ledger, task) == Next("run", task.name),
        "brief": task.started.brief,
        "pack": built,
        "fault": fault,
        "checks": _checks(ledger, task.checked) if task.checked else [],
        "files": diff.files(built["diff"], coloured) if built else [],
        "since": diff.files(built["since_last_audit"] or "", coloured) if built else [],
        "timeline": [
            {**shown, "words": _words(step.entry.event), "files": [file.path for file in step.entry.event.evidence]}
            for step, shown in zip(task.history, status.transitions(task), strict=True)
        ],
    }


def version(task: Task, state: str) -> str:
    """Return a text that changes whenever the page's view of the task becomes stale."""
    return f"{task.history[-1].entry.oid} {state}"


def _pack(ledger: TaskLedger, task: Task) -> tuple[pack.Pack | None, LoopError | None]:
    if task.commit == task.base and task.checked is None:
        return None, None
    try:
        # A tab that refreshes itself must not change which checkpoint `git loop accept` takes to have been read.
        return pack.build(ledger.project, task.name, for_person=False), None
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
