"""Noticing what a forge did with accepted work. Its word is not taken: the commit must prove the change."""

import json

from gitloop.model import gate
from gitloop.model.errors import LoopError
from gitloop.model.records import Landed
from gitloop.model.task import Task
from gitloop.repo import index, remotes
from gitloop.repo.history import History
from gitloop.repo.project import Project
from gitloop.repo.tasks import TaskLedger


def code_remote(project: Project, branch: str) -> remotes.Remote:
    """Where `branch` lives, which need not be where the records do."""
    others = [name for name in remotes.names(project) if name != project.setting("loop.remote") or name == "origin"]
    tracked = project.setting(f"branch.{branch}.remote")
    return remotes.Remote(project, tracked if tracked in others else next(iter(others), None))


def fetch_branch(project: Project, branch: str) -> str:
    remote = code_remote(project, branch)
    tracking = f"refs/remotes/{remote.name}/{branch}"
    remote.fetch_refs(remote.name, f"+refs/heads/{branch}:{tracking}")
    return str(project.store.ref(tracking))


def notice(project: Project) -> None:
    """Mark as landed each accepted task whose change the remote's branch now has."""
    tips: dict[str, str] = {}
    for task in index.in_state(project, "accepted"):
        target = task.started.target
        try:
            tips[target] = tips.get(target) or fetch_branch(project, target)
            if not _landed(project, task, tips[target]) and task.pull_request:
                from gitloop.repo import forge

                found = forge.request(forge.fields(project, "pr", "view", task.pull_request, wanted=forge.REQUEST))
                project.remember(f"run/{task.name}/request", json.dumps(found._asdict()))
        except LoopError as error:
            if task.pull_request:
                project.say(f"{task.name}: cannot tell whether it was merged: {error.message}")


def _landed(project: Project, task: Task, tip: str) -> bool:
    from gitloop.repo.worktrees import Worktree

    history = History(project, strict=True)
    proof = history.proof(task.name)
    commits = (history.commit(oid) for oid in reversed(history.between(tip, [task.base])))
    runs = ([each.oid] if each.oid in proof.landed else gate.carries(history, each, proof) for each in commits if proof)
    if (run := next(filter(None, runs), None)) is None:
        return False
    ledger = TaskLedger(project, task.name)
    with ledger.hold("land"):
        ledger.append(Landed(tip=run[0], rewritten=tuple(run)))
        remark = Worktree(project, task.name).remove(task.commit)
    project.say(f"{task.name}: landed on {task.started.target} as {run[0][:7]}{remark and '; ' + remark}")
    return True
