"""The gate on `git commit` and `git merge`. It catches slips early; the gate on a push is the one that holds."""

import os

from gitloop.base.consent import HAND_OVER, shell_agent
from gitloop.base.errors import Refused
from gitloop.base.text import listing, slug
from gitloop.core import scope
from gitloop.core.task import FINISHED
from gitloop.git import branches, checkouts
from gitloop.git.repository import PREFIX
from gitloop.ledger import remotes
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.worktrees import screening

# Lets a commit onto a protected branch. The push still judges it.
_LATER = "GIT_LOOP_ADOPT_LATER"


def pre_commit(project: Project) -> None:
    here = project.here
    branch = checkouts.checked_out(here.gitdir)
    # Before a merge commit git has not yet written MERGE_HEAD, but names each head in a variable.
    announced = [name.removeprefix("GITHEAD_") for name in os.environ if name.startswith("GITHEAD_")]
    merging = checkouts.merge_heads(here) or announced
    ledger = TaskLedger(project, here.gitdir.name.removeprefix(PREFIX))
    if branch and project.policy.protects(branch):
        _on_protected(project, branch, merging)
    elif here.gitdir.name.startswith(PREFIX) and ledger.exists:
        _in_worktree(ledger, merging)


def _on_protected(project: Project, branch: str, merging: list[str]) -> None:
    upstream = remotes.remote_tips(project)
    if merging and all(any(project.store.contains(tip, head) for tip in upstream) for head in merging):
        return  # A pull.
    message = f"{branch} is protected, and moves only to accepted work"
    if shell_agent():
        raise Refused(message, _way_in(project, branch, merging) if merging else HAND_OVER)
    if os.environ.get(_LATER) == "1":
        project.say(f"before you push, check and accept this commit: git loop adopt {_unused_name(project)} --land")
        return
    if not merging:
        message += f"\nIf a tool such as npm version is committing, run it with {_LATER}=1 and adopt its commit."
    raise Refused(message, _way_in(project, branch, merging))


def _unused_name(project: Project) -> str:
    """Return a task's name for the commit that is being made."""
    return f"own-{_staged_tree(project)[:7]}"


def _way_in(project: Project, branch: str, merging: list[str]) -> str:
    """Return a hint with the command that does what the refused one was meant to."""
    # What `git commit -a` or `git commit FILE` staged is in an index of its own, which the refusal throws away.
    index = os.path.basename(os.environ.get("GIT_INDEX_FILE", ""))
    command = "git loop commit -a" if index == "index.lock" else "git loop commit"
    if merging:
        name = slug(os.environ.get(f"GITHEAD_{merging[0]}", "")) or merging[0][:7]
        return f'to check, accept and finish this merge: {command} -m "Merge {name}"'
    head = project.store.ref(f"refs/heads/{branch}")
    changed = list(project.store.changes(project.store.tree(head), _staged_tree(project))) if head else []
    if not changed:
        return "for an empty or a first commit, add --no-verify; to reword the last one: git loop commit --amend"
    if index.startswith("next-index"):
        command = f"git add -- {branches.pathspecs(changed, from_top=True)} && {command}"
    return f"to check, accept and commit the change: {command} -m MESSAGE"


def _staged_tree(project: Project) -> str:
    index = os.environ.get("GIT_INDEX_FILE")
    return project.here.run("write-tree", env={"GIT_INDEX_FILE": os.path.abspath(index)} if index else None).strip()


def _in_worktree(ledger: TaskLedger, merging: list[str]) -> None:
    project, store = ledger.project, ledger.project.store
    task = ledger.load()
    if task.state in FINISHED:
        return
    tree = _staged_tree(project)
    head = project.here.run("rev-parse", "HEAD").strip()
    # A file that stands as a parent or the base has it is not this commit's doing.
    own = set.intersection(*(set(store.changes(store.tree(commit), tree)) for commit in (head, *merging, task.base)))
    faults = {path: why for path, why in screening.faults(project, store.tree(head), tree).items() if path in own}
    if faults:
        raise Refused(listing(f"{path} {why}" for path, why in faults.items()), _take_out(list(faults)))
    if outside := scope.out_of_scope(task, sorted(own)):
        message = f"out of the scope of {task.name} ({listing(task.started.scope)}): {listing(outside)}"
        raise Refused(message, _take_out(outside))


def _take_out(paths: list[str]) -> str:
    named = branches.pathspecs(paths[:20], from_top=True)
    return f"leave that out, and commit without -a: git restore --staged -- {named}"
