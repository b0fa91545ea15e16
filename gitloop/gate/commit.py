"""The gate on `git commit` and `git merge`. It catches slips early; the gate on a push is the one that holds."""

import os
from contextlib import suppress
from itertools import takewhile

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
# The tool has made its edits by now, so a second run would refuse them, or make them twice.
_FOR_A_TOOL = f"""If a tool such as npm version was committing, it has made no tag, and git loop commit makes none.
To let the tool finish, set the uncommitted edits aside (git stash pop brings them back), and run it again:
  git stash && {_LATER}=1 COMMAND && git loop adopt --land"""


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
        project.say("before you push, check and accept this commit: git loop adopt --land")
        return
    if not merging and not _amend_options():
        message += f"\n{_FOR_A_TOOL}"
    raise Refused(message, _way_in(project, branch, merging))


def _amend_options() -> str:
    """Return the options that amend as the refused command would have, if it would. Git tells no hook of them."""
    import psutil

    with suppress(psutil.Error):
        for process in psutil.Process().parents():
            words = list(takewhile(lambda word: word != "--", process.cmdline()))
            if process.name() == "git" and "commit" in words:
                if {"--am", "--ame", "--amen", "--amend"}.isdisjoint(words):
                    return ""
                return "--amend --no-edit" if "--no-edit" in words else "--amend"
    return ""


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
    return f"to check, accept and commit the change: {command} {_amend_options() or '-m MESSAGE'}"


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
