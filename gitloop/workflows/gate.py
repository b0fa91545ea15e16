"""The gate's rule, applied to a push."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gitloop.base.errors import BadInput, LoopError, Refused
from gitloop.base.text import one_line
from gitloop.core.gate import Judgement
from gitloop.model.notes import CHECKPOINT, named
from gitloop.model.progress import next_command
from gitloop.process.files import read_line
from gitloop.repo import branches, remotes
from gitloop.repo.history import History
from gitloop.repo.project import Project
from gitloop.repo.store import Store
from gitloop.repo.tasks import RESCUE, TaskLedger
from gitloop.workflows import proofs, ranges

NOTHING = "0" * 40
_ID = re.compile("[0-9a-f]{40}")


class Update(NamedTuple):
    ref: str
    old: str
    new: str


def well_formed(store: Store, updates: list[Update]) -> list[Update]:
    """On a server these are a client's words, which git has yet to check."""
    for ref, old, new in updates:
        if not (_ID.fullmatch(old) and _ID.fullmatch(new)):
            raise BadInput(f"the update of {one_line(ref)} does not name two objects", "git push")
        if ref.startswith("refs/heads/") and new != NOTHING and store.peel(new) != new:
            raise Refused(f"{ref} can only be a commit, and {new[:7]} is not one", "git push")
    return updates


def pre_push(project: Project, remote: str, lines: Iterable[str]) -> None:
    """Raises unless the whole push may go."""
    rows = [line.rsplit(" ", 3) for line in lines if line]
    if any(len(row) != 4 for row in rows):
        raise BadInput("that is not what git gives a pre-push hook", "git push")
    if rescue := next((row[0] for row in rows if row[0].startswith(RESCUE)), None):
        raise Refused(
            f"{rescue} may hold secrets, and never leaves this clone", "push branches by name, or: git push --all"
        )
    updates = well_formed(project.store, [Update(ref, old, new) for _, new, ref, old in rows])
    if f"remote.{remote}.url" not in project.config:
        # git was given a URL, which may still be one of our remotes.
        urls = (key for key, values in project.config.items() if key.startswith("remote.") and remote in values)
        remote = next((key.removeprefix("remote.").rpartition(".")[0] for key in urls), remote)
    history, known = History(project, strict=True), branches.remote_tips(project, remote)
    judged = judge_updates(history, updates, known)
    refuse_checkpoints(history, updates, f"refs/remotes/{remote}/")
    # Sending can bring records back, or rename a task, whose proof then has yet to go.
    for _ in range(3):
        if not proofs.send(project, remote, judged):
            break
        judged = judge_updates(History(project, strict=True), updates, known)


def _protected(history: History, ref: str) -> bool:
    return ref.startswith("refs/heads/") and history.trust.policy.protects(ref.removeprefix("refs/heads/"))


def judge_updates(history: History, updates: Sequence[Update], known: Sequence[str]) -> list[Judgement]:
    """`known` is what the receiver's protected branches already have."""
    store = history.store
    guarded = [update for update in updates if _protected(history, update.ref)]
    known = [*known, *(update.old for update in guarded)]
    judged = []
    for ref, old, new in guarded:
        branch = ref.removeprefix("refs/heads/")
        if new == NOTHING:
            raise Refused(
                f"{branch} is protected, and may not be deleted", "an owner can unprotect it: git loop policy edit"
            )
        if old != NOTHING and not (store.peel(old) == old and store.contains(new, old)):
            raise Refused(
                f"{branch} is protected, and this push would drop commits from it", "git pull --rebase && git loop land"
            )
        judged.append(_require(history, branch, new, known))
    for ref, _, new in updates:
        if ref.startswith("refs/tags/") and new != NOTHING:
            name = f"the tag {ref.removeprefix('refs/tags/')}"
            if (commit := store.peel(new)) is None:
                raise Refused(f"{name} is not on a commit, so nothing can have checked it", "tag a landed commit")
            judged.append(_require(history, name, commit, [*known, *(update.new for update in guarded)]))
    return judged


def _require(history: History, name: str, tip: str, known: Sequence[str]) -> Judgement:
    judged = ranges.judge(history, tip, known)
    require_whole(history, name, judged)
    if judged.uncovered:
        raise refusal(history, name, tip[:7], judged)
    if not judged.checked:
        raise Refused(
            f"{name} would move to {tip[:7]}, and the checks have not passed on that very tree", "git loop land"
        )
    for proof in judged.proofs:
        if proof.override:
            history.project.say(f"{proof.task} has an override: {proof.override}")
    return judged


def require_whole(history: History, name: str, judged: Judgement) -> None:
    """Behind the edge of a shallow clone there may be anything."""
    if not judged.covers.keys().isdisjoint(read_line(history.store.path / "shallow").split()):
        raise Refused(f"this clone is shallow, and lacks the history to judge {name}", "git fetch --unshallow")


def refusal(history: History, name: str, revision: str, judged: Judgement) -> LoopError:
    commit = history.commit(judged.uncovered[0])
    more = f" (one of {len(judged.uncovered)} such commits)" if len(judged.uncovered) > 1 else ""
    which = f"{commit.oid[:7]} ({one_line(commit.message, 50)})"
    message = f"{name} moves only to accepted work, and {which} is not accepted{more}"
    for task_name in (*history.names(commit), *named(commit.message, CHECKPOINT)):
        if hint := _task_hint(history, task_name):
            return history.broken.get(task_name) or Refused(message, hint)
    return Refused(
        message, f"to check and accept your own commits: git loop adopt own-{commit.oid[:7]} {revision} --land"
    )


def _task_hint(history: History, name: str) -> str | None:
    history.proof(name)
    if name in history.broken:
        return history.broken[name].hint
    ledger = TaskLedger(history.project, name, history.trust)
    if not ledger.exists and ledger.ref not in history.pending:
        return f"the records of task {name} are not here: git loop sync"
    task = ledger.load() if ledger.exists else None
    if task is None or task.state in ("landed", "cancelled"):
        return None
    return f"task {name} is {ledger.state(task)}: {next_command(task, ledger.state(task))}"


def refuse_checkpoints(history: History, updates: Sequence[Update], published_under: str) -> None:
    """An agent's unaccepted checkpoint goes to no branch but the one that carries our records."""
    carrier = f"/{remotes.BRANCH}"
    for update in updates:
        free = update.ref.startswith("refs/heads/") and not _protected(history, update.ref)
        if free and update.new != NOTHING and update.ref != f"refs/heads{carrier}":
            published = [tip for ref, tip in history.store.refs(published_under).items() if not ref.endswith(carrier)]
            _refuse_checkpoints(history, update, [update.old, *published])


def _refuse_checkpoints(history: History, update: Update, published: list[str]) -> None:
    for commit in map(history.commit, history.between(update.new, [*published, *history.trust.baseline])):
        for name in named(commit.message, CHECKPOINT):
            proof = history.proof(name)
            accepted = proof and history.store.contains(proof.commit, commit.oid)
            if not accepted and not any(commit.oid in each.landed for each in history.candidates(commit)):
                branch = update.ref.removeprefix("refs/heads/")
                message = f"{branch} holds {commit.oid[:7]}, an agent's checkpoint that is not accepted"
                raise Refused(message, _task_hint(history, name) or "push a branch without it")
