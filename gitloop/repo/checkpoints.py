"""Committing a worktree. The tool does it, whatever the worker did to HEAD, the index or the branch."""

from typing import NamedTuple

from gitloop.model.errors import Refused
from gitloop.model.notes import CHECKPOINT
from gitloop.model.task import Task
from gitloop.model.text import one_line, printable
from gitloop.repo import screening, signed
from gitloop.repo.branches import read_line
from gitloop.repo.git import nul_separated
from gitloop.repo.project import Project
from gitloop.repo.worktrees import Edit, Worktree


class Checkpoint(NamedTuple):
    base: str
    commit: str
    # Files that were left out, each with the reason.
    withheld: tuple[str, ...] = ()
    # `git status` as the worker left it.
    status: str = ""


def show_status(edits: list[Edit]) -> str:
    return "".join(f"{edit.code} {printable(edit.path)}\n" for edit in edits) or "clean\n"


def commit(project: Project, task: Task, tree: str, parents: list[str], subject: str, by_agent: bool) -> str:
    signer, key = project.signer("verifier")
    trailer = f"\n\n{CHECKPOINT}: {task.name}" if by_agent else ""
    return signed.write(project.store, signer, key.name, tree, parents, one_line(f"{task.name}: {subject}") + trailer)


def take(worktree: Worktree, task: Task, *, by_agent: bool) -> Checkpoint:
    project, store = worktree.project, worktree.store
    worktree.ensure(task.commit)
    if not by_agent and any((worktree.gitdir / name).exists() for name in ("rebase-merge", "rebase-apply")):
        raise Refused(f"a rebase is under way in {worktree.path}", f"git -C {worktree.path} rebase --continue")
    head = worktree.head() or task.commit
    base = _base(project, task, [head, *read_line(worktree.gitdir / "MERGE_HEAD").split()])
    base_tree, last_tree = store.tree(base), store.tree(task.commit)

    # Screened before they are staged, so that a secret does not even become an object.
    edits, withheld = worktree.status(), {}
    for code, path in edits:
        if path.endswith("/"):
            withheld[path] = "is a repository of its own"
        elif code[1] not in " D":
            content = screening.read_untrusted(worktree.path / path)
            if reason := screening.fault(project, path, content, None) and screening.fault(
                project, path, content, store.item(base_tree, path)
            ):
                withheld[path] = reason
    worktree.stage([edit for edit in edits if edit.path not in withheld])
    tree = worktree.git.run("write-tree", finish=True).strip() if edits else store.tree(head)

    # The worker may have staged or committed such a file itself.
    staged = screening.faults(project, base_tree, tree)
    staged |= {path: "" for path in worktree.private() if store.item(tree, path) and not store.item(base_tree, path)}
    if staged:
        tree = store.edit(tree, {path: store.item(base_tree, path) for path in staged})
        withheld |= {path: reason for path, reason in staged.items() if reason}

    if (base, tree) == (task.base, last_tree):
        checkpoint = task.commit
    else:
        # A person's own commits stay in the history. An agent's are folded into ours.
        own = not by_agent and store.contains(head, base) and not screening.faults_in_history(project, base, head)
        parents = [head if own else task.commit]
        parents += [] if store.contains(parents[0], base) else [base]
        unchanged = own and store.tree(head) == tree
        subject = f"round {task.rounds}" if by_agent else "edits by hand"
        checkpoint = head if unchanged else commit(project, task, tree, parents, subject, by_agent)
    worktree.point(checkpoint)
    if staged:
        paths = nul_separated(list(staged))
        worktree.git.run("reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", stdin=paths, finish=True)
    reasons = tuple(printable(f"{path} {reason}, so it was left out: remove it") for path, reason in withheld.items())
    return Checkpoint(base, checkpoint, reasons, show_status(edits))


def _base(project: Project, task: Task, heads: list[str]) -> str:
    """The task's base, or a newer commit of its target if the worker merged or rebased onto one."""
    store, base = project.store, task.base
    target = store.ref(f"refs/heads/{task.started.target}")
    for head in heads:
        fork = store.merge_base(head, target) if target and head != task.commit else None
        if fork and not store.contains(base, fork):
            base = fork
    return base
