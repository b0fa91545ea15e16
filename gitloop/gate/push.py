"""The gate's rule, applied to a push."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import assert_never

from gitloop.base.consent import shell_agent
from gitloop.base.errors import BadInput, LoopError, Refused
from gitloop.base.files import read_line
from gitloop.base.text import listing, one_line
from gitloop.core import code_owners
from gitloop.core.gate import NOTHING, Judgement, Update, is_accepted, judge_push, protects
from gitloop.core.next_step import next_command
from gitloop.core.reach import Limit
from gitloop.core.records.task import Proposed
from gitloop.gate import push_records
from gitloop.gate.history import History
from gitloop.git.store import Store
from gitloop.ledger import outgoing, remotes
from gitloop.ledger.evidence import EVIDENCE
from gitloop.ledger.note_text import CHECKPOINT, named
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import RESCUE, WORK, TaskLedger

_ID = re.compile("[0-9a-f]{40}")


def well_formed(store: Store, updates: list[Update]) -> list[Update]:
    """Return `updates`, or raise if one is malformed. On a server they are a client's words, as yet unchecked."""
    for ref, old, new in updates:
        if not (_ID.fullmatch(old) and _ID.fullmatch(new)):
            raise BadInput(f"the update of {one_line(ref)} does not name two objects", "git push")
        if ref.startswith("refs/heads/") and new != NOTHING and store.peel(new) != new:
            raise Refused(f"{ref} can only be a commit, and {new[:7]} is not one", "git push")
    return updates


def pre_push(project: Project, remote: str, url: str | None, lines: Iterable[str]) -> None:
    """Raise unless the whole push may go, and send the records that prove it."""
    rows = [line.rsplit(" ", 3) for line in lines if line]
    if any(len(row) != 4 for row in rows):
        raise BadInput("that is not what git gives a pre-push hook", "git push")
    if rescue := next((row[0] for row in rows if row[0].startswith(RESCUE)), None):
        raise Refused(
            f"{rescue} may hold secrets, and never leaves this clone", "push branches by name, or: git push --all"
        )
    updates = well_formed(project.store, [Update(ref, old, new) for _, new, ref, old in rows])
    for local, new, _, old in rows:
        if local.startswith((WORK, EVIDENCE)) and _holds_more_than_may_go(project, local, old, new):
            raise Refused(f"{local} holds superseded rounds, which never leave this clone", "git loop sync")
    if f"remote.{remote}.url" not in project.config:
        # git was given a URL, which may still be one of our remotes.
        urls = (key for key, values in project.config.items() if key.startswith("remote.") and remote in values)
        remote = next((key.removeprefix("remote.").rpartition(".")[0] for key in urls), remote)
    history = History(project, strict=True)
    known = remotes.tips_at_push_url(project, remote, url)
    judged = judge_updates(history, updates, known)
    refuse_checkpoints(history, updates, f"refs/remotes/{remote}/")
    # Sending can bring records back, or rename a task, whose proof then has yet to go.
    for _ in range(3):
        if not push_records.send(project, remote, judged):
            return
        judged = judge_updates(History(project, strict=True), updates, known)
    raise Refused("the records that prove this push kept changing on the remote", "git loop sync && git push")


def _holds_more_than_may_go(project: Project, ref: str, old: str, new: str) -> bool:
    return outgoing.tip(project, ref, project.store.peel(old)) != new


def judge_updates(history: History, updates: Sequence[Update], known: Sequence[str]) -> list[Judgement]:
    """Raise unless every update may go. `known` is what the receiver's protected branches already have."""
    judgements = []
    for (ref, _, new), fault, judged in judge_push(history, updates, known, history.trust):
        name = ref.removeprefix("refs/heads/").replace("refs/tags/", "the tag ")
        tip = (history.peel(new) or new)[:7]
        require_whole(history, name, judged)
        match fault:
            case None:
                judgements.append(judged)
            case "deleted":
                hint = "an owner can unprotect it: git loop policy edit"
                raise Refused(f"{name} is protected, and may not be deleted", hint)
            case "rewound":
                hint = "git pull --rebase && git loop land"
                raise Refused(f"{name} is protected, and this push would drop commits from it", hint)
            case "no commit":
                raise Refused(f"{name} is not on a commit, so nothing can have checked it", "tag a landed commit")
            case "uncovered":
                raise refusal(history, name, tip, judged, name if ref.startswith("refs/heads/") else None)
            case "unchecked":
                why = f"the checks have not passed on that very tree: {listing(judged.unchecked)}"
                raise Refused(f"{name} would move to {tip}, and {why}", "git loop land")
            case _:
                assert_never(fault)
        for proof in judged.proofs:
            if proof.override:
                history.project.say(f"{proof.task} has an override: {proof.override}")
    return judgements


def require_whole(history: History, name: str, judged: Judgement) -> None:
    """Raise if a graft or the edge of a shallow clone hides some of the history. There may be anything behind it."""
    require_not_shallow(history, name, judged)
    if not history.grafted.isdisjoint(judged.covers):
        raise Refused(f"a graft hides part of the history of {name}", "git replace --convert-graft-file")


def require_not_shallow(history: History, name: str, judged: Judgement) -> None:
    """Raise if the edge of a shallow clone is among the judged commits."""
    if not judged.covers.keys().isdisjoint(read_line(history.store.path / "shallow").split()):
        raise Refused(f"this clone is shallow, and lacks the history to judge {name}", "git fetch --unshallow")


class NotInATask(Refused):
    """A commit is not accepted, and belongs to no task."""


class RecordsMissing(Refused):
    """A commit names a task that this clone has no records of."""


def refusal(history: History, name: str, revision: str, judged: Judgement, branch: str | None) -> LoopError:
    """Return the error for uncovered commits. `name` is what was judged, and `branch` the one that they are for."""
    commit = history.commit(judged.uncovered[0])
    more = f" (one of {len(judged.uncovered)} such commits)" if len(judged.uncovered) > 1 else ""
    which = f"{commit.oid[:7]} ({one_line(commit.message, 50)})"
    message = f"{name} moves only to accepted work, and {which} is not accepted{more}"
    adopt = adopt_command(history, f"own-{commit.oid[:7]}", revision, branch)
    if limit := judged.limits.get(commit.oid):
        return _out_of_reach(message, limit, adopt)
    as_landed = History(history.project, strict=False, trust=history.trust, pending=history.pending)
    for task_name in history.names(commit):
        if history.proof(task_name) is None and as_landed.proof(task_name):
            message += f": {task_name} was, but the policy has since come to ask for other auditors"
            break
    for task_name in (*history.names(commit), *named(commit.message, CHECKPOINT)):
        if hint := _task_hint(history, task_name):
            kind = Refused if _is_here(history, task_name) else RecordsMissing
            return history.broken.get(task_name) or kind(message, hint)
    if shell_agent():
        return NotInATask(message, f"hand these commits to the user, who reviews and accepts them: {adopt}")
    return NotInATask(message, f"to check and accept your own commits: {adopt} --land")


def _out_of_reach(message: str, limit: Limit, adopt: str) -> Refused:
    task, target = limit.proof.task, limit.proof.target
    if limit.unheard:
        owners = one_line(code_owners.in_words(limit.unheard), 200)
        hint = f"a code owner runs: git loop accept {task}; or, if it has landed: {adopt}"
        return Refused(f"{message}: {task} lacks the acceptance of {owners}", hint)
    hint = f"a backport is checked and accepted on its own branch: {adopt}; or, if {target} has it: git fetch"
    return Refused(f"{message}: {task} is accepted for {target}, which does not have this commit", hint)


def adopt_command(history: History, name: str, revision: str, target: str | None) -> str:
    """Return the command that adopts commits for the branch `target`. With none, `adopt` picks it."""
    policy = history.trust.policy
    command = f"git loop adopt {name} {shlex.quote(revision)}"
    if target is None or target == policy.default_branch or not policy.protects(target):
        return command
    command += f" --base {shlex.quote(target)}"
    exists = history.store.ref(f"refs/heads/{target}")
    return command if exists else f"git branch {shlex.quote(target)} {shlex.quote(revision)} && {command}"


def _is_here(history: History, name: str) -> bool:
    ledger = TaskLedger(history.project, name, history.trust)
    return ledger.exists or ledger.ref in history.pending


def _task_hint(history: History, name: str) -> str | None:
    history.proof(name)
    if name in history.broken:
        return history.broken[name].hint
    ledger = TaskLedger(history.project, name, history.trust)
    if not _is_here(history, name):
        return f"the records of task {name} are not here: git loop sync"
    task = ledger.load() if ledger.exists else None
    if task and task.state == "landed" and not task.acceptances:
        return f"task {name} is part of a feature, which is audited as a whole: git loop feature list"
    if task is None or task.state in ("landed", "cancelled"):
        return None
    return f"task {name} is {ledger.state(task)}: {next_command(task, ledger.state(task))}"


def refuse_checkpoints(history: History, updates: Sequence[Update], published_under: str) -> None:
    """Raise if an agent's unaccepted work would go to any ref but those that carry our records."""
    carrier = f"/{remotes.BRANCH}"
    for ref, old, new in updates:
        is_judged = protects(history.trust.policy, ref) or ref.startswith("refs/tags/")
        is_ours = ref == f"refs/heads{carrier}" or ref.startswith(("refs/loop", "refs/notes/"))
        if is_judged or is_ours:
            continue
        tip = history.peel(new)
        if tip is None:
            continue
        published = [oid for name, oid in history.store.refs(published_under).items() if not name.endswith(carrier)]
        commits = history.between(tip, [old, *published, *history.trust.baseline])
        for oid, name in _agents_work(history, tip, commits):
            proofs = chain(filter(None, [history.proof(name)]), history.candidates(history.commit(oid)))
            is_free = any(is_accepted(history, oid, name, proof) for proof in proofs)
            if not is_free and not _is_a_draft(history, oid, name):
                message = (
                    f"{ref.removeprefix('refs/heads/')} holds {oid[:7]}, an agent's checkpoint that is not accepted"
                )
                raise Refused(message, _task_hint(history, name) or "push a branch without it")


def _is_a_draft(history: History, oid: str, name: str) -> bool:
    """Return True if the task's records say that this commit was shared in a draft pull request."""
    ledger = TaskLedger(history.project, name, history.trust)
    events = (entry.event for entry in ledger.read().good) if ledger.exists else ()
    drafts = (event.draft for event in events if isinstance(event, Proposed))
    return any(draft and history.contains(draft, oid) for draft in drafts)


def _agents_work(history: History, tip: str, commits: list[str]) -> Iterator[tuple[str, str]]:
    """Yield each of these commits that holds an agent's work, with its task's name."""
    if not commits:
        return
    for oid in commits:
        yield from ((oid, name) for name in named(history.commit(oid).message, CHECKPOINT))
    # A commit that the agent or a person made in its worktree has no trailer, but is on the task's branch.
    for ref, head in history.store.refs("refs/heads/loop/").items():
        ledger = TaskLedger(history.project, ref.removeprefix("refs/heads/loop/"), history.trust)
        shared = history.merge_base(tip, head)
        if shared in commits and ledger.exists:
            task = ledger.load()
            target = history.store.ref(f"refs/heads/{task.started.target}") or task.base
            adopted = [event.commit for event in task.verdicts if event.adopted]
            if task.agent and history.between(str(shared), [task.base, target, *adopted]):
                yield str(shared), task.name
