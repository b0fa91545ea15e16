"""The gate on `git commit` and `git merge`. It catches slips early; the gate on a push is the one that holds."""

import os

from gitloop.model.errors import Refused
from gitloop.model.paths import outside
from gitloop.model.task import FINISHED
from gitloop.model.text import listing, slug
from gitloop.repo import branches, screening
from gitloop.repo.project import Project
from gitloop.repo.tasks import TaskLedger
from gitloop.repo.worktrees import PREFIX


def pre_commit(project: Project) -> None:
    here = project.here
    branch = branches.checked_out(here.gitdir)
    # Before a merge commit git has not yet written MERGE_HEAD, but names each head in a variable.
    merging = branches.read_line(here.gitdir / "MERGE_HEAD").split()
    merging = merging or [name.removeprefix("GITHEAD_") for name in os.environ if name.startswith("GITHEAD_")]
    if branch and project.policy.protects(branch):
        _on_protected(project, branch, merging)
    elif (
        here.gitdir.name.startswith(PREFIX)
        and (ledger := TaskLedger(project, here.gitdir.name.removeprefix(PREFIX))).exists
    ):
        _in_worktree(ledger, merging)


def _on_protected(project: Project, branch: str, merging: list[str]) -> None:
    upstream = branches.remote_tips(project)
    if merging and all(any(project.store.contains(tip, head) for tip in upstream) for head in merging):
        return  # A pull.
    message = f"{branch} is protected, and moves only to accepted work"
    if merging:
        name = slug(os.environ.get(f"GITHEAD_{merging[0]}", "")) or "merge"
        raise Refused(message, f'to check, accept and finish this merge: git loop commit -m "Merge {name}"')
    raise Refused(message, "to check, accept and commit what is staged: git loop commit -m MESSAGE (-a works too)")


def _in_worktree(ledger: TaskLedger, merging: list[str]) -> None:
    project, store, task = ledger.project, ledger.project.store, ledger.load()
    if task.state in FINISHED:
        return
    # `commit -a` stages into an index of its own.
    index = {name: os.path.abspath(os.environ[name]) for name in ("GIT_INDEX_FILE",) if name in os.environ}
    tree = project.here.run("write-tree", env=index).strip()
    parents = [store.tree(each) for each in (*project.here.run("rev-parse", "HEAD").split(), *merging, task.base)]
    own = set.intersection(*(set(store.changes(parent, tree)) for parent in parents))
    for path, reason in screening.faults(project, parents[0], tree).items():
        if path in own:
            raise Refused(f"{path} {reason}", "take it out of the commit: git restore --staged FILE")
    if strays := outside(task.started.scope, sorted(own)):
        message = f"out of the scope of {task.name} ({listing(task.started.scope)}): {listing(strays)}"
        raise Refused(message, "take it out of the commit: git restore --staged FILE")
