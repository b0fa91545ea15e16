"""Noticing what a forge did with accepted work. Its word is not taken: the commit must prove the change."""

import json
from functools import cache, partial

from gitloop.base.errors import LoopError
from gitloop.core.proof import carries
from gitloop.core.records.task import Landed
from gitloop.core.task import Task
from gitloop.forge.choose import forge_of
from gitloop.forge.interface import Forge, Request
from gitloop.gate.history import History
from gitloop.landing import land
from gitloop.landing.merge_queue import Member, QueueOutcome
from gitloop.ledger.project import Project
from gitloop.ledger.remotes import fetch_branch
from gitloop.ledger.tasks import TaskLedger


def notice(project: Project, shown: str = "") -> None:
    """Mark as landed each accepted task whose change the remote's branch now has, and clear its worktree away.

    Say so, except of the task `shown`, which the command goes on to show.
    """
    history = History(project, strict=True)
    tip_of = cache(partial(fetch_branch, project))
    for name in land.accepted(project):
        ledger = TaskLedger(project, name)
        task = ledger.load()
        try:
            commits = carriers(history, task, tip_of(task.started.target)) if task.state == "accepted" else []
            if commits:
                tip = commits[0]
                with ledger.hold("land"):
                    task = ledger.append(Landed(tip=tip, rewritten=tuple(commits), tree=project.store.tree(tip)))
                if name != shown:
                    project.say(f"{name}: landed on {task.started.target} as {tip[:7]}")
            if task.state == "landed" and task.rewritten:
                with ledger.hold("land"):
                    land.finish(Member(ledger, task), None, QueueOutcome())
            elif task.state == "accepted" and task.pull_request:
                forge = forge_of(project)
                remember_state(ledger, forge, forge.request(task.pull_request))
        except LoopError as error:
            if task.pull_request:
                project.say(f"{name}: cannot tell whether it was merged: {error.message}")


def remember_state(ledger: TaskLedger, forge: Forge, request: Request) -> None:
    """Keep where a task's request stands, for `status` to show."""
    ledger.local.request = json.dumps(forge.state(request)._asdict())


def carriers(history: History, task: Task, tip: str) -> list[str]:
    """Return the commits up to `tip` that first made the task's accepted change, children first."""
    proof = history.proof(task.name)
    if proof is None:
        return []
    found: list[str] = []
    for oid in reversed(history.between(tip, [task.base])):
        run = [oid] if oid in proof.signed else carries(history, history.commit(oid), proof)
        # A run that grows is the same landing: the merge that brought a range in, or more of a signed one.
        if set(run) > set(found) or (run and oid in proof.signed and set(found) <= proof.signed):
            found = list(dict.fromkeys([*run, *found]))
    return found
