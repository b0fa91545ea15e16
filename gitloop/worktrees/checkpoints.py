"""Committing a worktree. The tool does it, whatever the worker did to HEAD, the index or the branch."""

import os
import shutil
from collections.abc import Mapping
from typing import NamedTuple

from gitloop.base.consent import shell_agent
from gitloop.base.errors import Refused
from gitloop.base.text import listing, one_line, printable
from gitloop.core.limits import open_round
from gitloop.core.task import Task
from gitloop.git import branches, checkouts
from gitloop.git.diffs import one_row
from gitloop.git.program import nul_separated
from gitloop.git.store import Store
from gitloop.ledger import signed_commits
from gitloop.ledger.local_state import LocalState
from gitloop.ledger.note_text import CHECKPOINT, named
from gitloop.ledger.outgoing import checkpoints_in, holds_earlier_rounds
from gitloop.ledger.project import Project
from gitloop.worktrees import kept_commits, screening, submodules
from gitloop.worktrees.checkout import Edit
from gitloop.worktrees.worktree import Worktree


class Checkpoint(NamedTuple):
    base: str
    commit: str
    # Files that were left out, each with the reason.
    withheld: tuple[str, ...] = ()
    # `git status` as the worker left it.
    status: str = ""
    # True for the commits of a pull request that someone else opened.
    from_another_account: bool = False
    # For a pull request: the account that opened it, and the one behind each address in its commits.
    opener: str = ""
    accounts: Mapping[str, str] = {}


def show_status(edits: list[Edit]) -> str:
    return "".join(f"{edit.code} {one_row(edit.path)}\n" for edit in edits) or "clean\n"


def commit(project: Project, task: Task, tree: str, parents: list[str], subject: str, *labels: str) -> str:
    """Sign a commit with the machine key. Each of `labels` becomes a trailer that names the task."""
    signer, key = project.signer("verifier")
    trailers = "\n".join(f"{label}: {task.name}" for label in labels)
    title = one_line(f"{task.name}: {subject}")
    return signed_commits.write(project.store, signer, key.name, tree, parents, f"{title}\n\n{trailers}")


def replacing(project: Project, task: Task, earlier: str, tree: str, base: str, subject: str) -> str:
    """Commit `tree` in place of the work at `earlier`. Only a checkpoint that a person built on stays beneath it.

    It is marked as an agent's if one has had a hand in it, whoever makes the checkpoint.
    """
    store = project.store
    under = last_own_commit(store, earlier, base)
    if why := kept_commits.against_keeping(store, task, base, under, tree):
        project.say(f"{task.name}: your commits will land as one, since {why}")
        under = _without_checkpoints(store, under, base)
    parents = [] if store.contains(base, under) else [under]
    if not (parents and store.contains(under, base)):
        parents.append(base)
    by_agent = task.agent or shell_agent() or named(store.commit(task.commit).message, CHECKPOINT)
    labels = [CHECKPOINT] if by_agent else []
    return commit(project, task, tree, parents, subject, *labels)


def last_own_commit(store: Store, tip: str, base: str) -> str:
    """Return `tip` without the checkpoints at its top."""
    checkpoints = checkpoints_in(store, tip, base)
    while tip in checkpoints:
        tip = next(iter(store.commit(tip).parents), base)
    return tip


def _without_checkpoints(store: Store, tip: str, base: str) -> str:
    """Return what is left of `tip` below its oldest checkpoint: a person's own commits, or a feature's."""
    while found := checkpoints_in(store, tip, base):
        parents = store.commit(found[-1]).parents
        tip = parents[0] if parents else base
    return tip


def take(worktree: Worktree, task: Task, *, by_agent: bool) -> Checkpoint:
    """Commit the worktree's files, leaving out those that may not be committed, and put its branch at the result."""
    project, store = worktree.project, worktree.store
    worktree.ensure(task.commit)
    if not by_agent and any((worktree.gitdir / name).exists() for name in branches.REBASES):
        raise Refused(f"a rebase is under way in {worktree.path}", branches.command(worktree.git, "rebase --continue"))
    head = worktree.head() or task.commit
    base = _base(project, task, [head, *checkouts.merge_heads(worktree.git)])
    if by_agent:
        _evict_planted(worktree, task.base, head)
    edits = _edits(worktree)
    tree, reasons, taken_back = _stage(worktree, edits, base, head)

    unchanged = (base, tree) == (task.base, store.tree(task.commit))
    if unchanged and not task.acceptances and not task.steps:
        unchanged = not holds_earlier_rounds(store, task)
    if unchanged and not by_agent and not task.steps and head != task.commit and store.tree(head) == tree:
        # The same files, which a person has committed anew: reworded, split or squashed.
        unchanged = not store.contains(head, base) or head == base
    checkpoint = task.commit if unchanged else _commit_tree(project, task, tree, base, head, by_agent)
    worktree.point(checkpoint)
    worktree.local.taken = checkpoint
    if taken_back:
        paths = nul_separated(taken_back)
        worktree.git.run("reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", stdin=paths, finish=True)
    return Checkpoint(base, checkpoint, reasons, show_status(edits))


def peek(worktree: Worktree, task: Task) -> Checkpoint:
    """Return the checkpoint that a worker's files would make, and leave its index and its branch as they are."""
    project = worktree.project
    head = worktree.head() or task.commit
    base = _base(project, task, [head, *checkouts.merge_heads(worktree.git)])
    _evict_planted(worktree, task.base, head)
    spare = worktree.local.folder / "index"
    shutil.copy2(worktree.gitdir / "index", spare)
    tree, reasons, _ = _stage(worktree, worktree.status(refresh=False), base, head, {"GIT_INDEX_FILE": str(spare)})
    spare.unlink()
    return Checkpoint(base, project.store.scratch_commit(tree, base), reasons)


def _stage(
    worktree: Worktree, edits: list[Edit], base: str, head: str, env: dict[str, str] | None = None
) -> tuple[str, tuple[str, ...], list[str]]:
    """Stage the edits. Return their tree, why files were left out of it, and which of those are in the index."""
    store = worktree.store
    base_tree = store.tree(base)
    withheld = _unfit_to_stage(worktree, edits, base_tree)
    worktree.stage([edit for edit in edits if edit.path not in withheld], env)
    tree = worktree.git.run("write-tree", env=env, finish=True).strip() if edits else store.tree(head)

    # The worker may have staged or committed such a file itself.
    faults = screening.faults(worktree.project, base_tree, tree)
    private = [path for path in worktree.private.paths() if store.item(tree, path) and not store.item(base_tree, path)]
    if taken_back := [*faults, *private]:
        tree = store.edit(tree, {path: store.item(base_tree, path) for path in taken_back})
        withheld |= {path: reason for path, reason in faults.items() if path not in private}
    reasons = tuple(printable(f"{path} {reason}, so it was left out: remove it") for path, reason in withheld.items())
    if inside := worktree.submodule_edits():
        reasons += (printable(f"a checkpoint cannot hold edits in a submodule: undo or commit {listing(inside)}"),)
    return tree, reasons, taken_back


def _edits(worktree: Worktree) -> list[Edit]:
    """Return the worktree's edits, after staging the deletion of any .gitattributes.

    git obeys a deleted .gitattributes while the index has it, and under its rules a changed file can look clean.
    """
    edits = worktree.status(refresh=False)
    if rules := [edit for edit in edits if edit.deleted and edit.path.rpartition("/")[2] == ".gitattributes"]:
        worktree.stage(rules)
        return worktree.status()
    return edits


def _evict_planted(worktree: Worktree, *commits: str) -> None:
    """Take away any repository that the worker made in the folder of a submodule of `commits`.

    An earlier round may have taken a submodule out of .gitmodules, so the caller names the base too.
    """
    for commit in dict.fromkeys(commits):
        for module in submodules.walk(worktree.project, worktree.git, commit):
            if module.in_place and submodules.is_foreign(worktree.git, module.folder):
                worktree.evict(module.folder)
                worktree.link()


def _unfit_to_stage(worktree: Worktree, edits: list[Edit], base_tree: str) -> dict[str, str]:
    """Return the edited paths that may not be committed, each with the reason.

    Files are screened before they are staged, so that a secret does not even become an object.
    """
    unfit = {}
    for code, path in edits:
        if path.endswith("/") or (code[1] in "MT" and submodules.is_foreign(worktree.git, worktree.path / path)):
            unfit[path] = "is a repository of its own"
        elif code[1] not in " D":
            reason = _too_large(worktree, path)
            if not reason:
                content = screening.read_untrusted(worktree.path / path)
                reason = screening.fault(worktree.project, base_tree, path, content)
            if reason:
                unfit[path] = reason
    return unfit


def _too_large(worktree: Worktree, path: str) -> str | None:
    """Return the reason if a file is too large to stage, unless it has a filter.

    A filter, such as Git LFS, may make it small. What it makes is judged once it is staged.
    """
    place = worktree.path / path
    size = place.lstat().st_size if os.path.lexists(place) else 0
    reason = screening.too_large(worktree.project, path, size)
    if not reason:
        return None
    has_filter = worktree.git.items("check-attr", "-z", "filter", "--", path)[-1] != "unspecified"
    return None if has_filter else reason


def _commit_tree(project: Project, task: Task, tree: str, base: str, head: str, by_agent: bool) -> str:
    """Return a commit of `tree`, which is `head` itself if a person has already made one.

    A person's own commits stay in the history. An agent's are folded into ours.
    """
    store = project.store
    subject = f"round {task.rounds}" if by_agent else "edits by hand"
    by_hand = not (by_agent or open_round(task))
    own = head if by_hand else _head_before_round(project, task)
    if own == task.commit or not store.contains(own, base):
        return replacing(project, task, task.commit, tree, base, subject)
    if why := kept_commits.secret_in(project, base, own):
        project.say(f"{task.name}: your new commits will land as one, since {why}")
        return replacing(project, task, task.commit, tree, base, subject)
    checkpoints = checkpoints_in(store, own, base)
    # An agent's work keeps its mark, even if a person has committed it anew.
    is_marked = not task.agent or any(named(store.commit(oid).message, CHECKPOINT) for oid in checkpoints)
    is_whole = store.tree(own) == tree and own not in checkpoints
    if is_whole and is_marked and not kept_commits.against_keeping(store, task, base, own, tree):
        return own
    return replacing(project, task, own, tree, base, subject)


def before_round(worktree: Worktree, task: Task) -> None:
    """Note how far a person has committed, since whatever is committed from now on is the worker's doing."""
    head = worktree.head() or task.commit
    worktree.local.before_round = None if head == task.commit else f"{task.commit} {head}"


def _head_before_round(project: Project, task: Task) -> str:
    checkpoint, _, head = (LocalState(project, task.name).before_round or "").partition(" ")
    return head if checkpoint == task.commit and project.store.has(head) else task.commit


def _base(project: Project, task: Task, heads: list[str]) -> str:
    """Return the task's base, or a newer commit of its target if the worker merged or rebased onto one."""
    store = project.store
    base = task.base
    target = store.ref(f"refs/heads/{task.started.target}")
    for head in heads:
        fork = store.merge_base(head, target) if target and head != task.commit else None
        if fork and not store.contains(base, fork):
            base = fork
    return base
