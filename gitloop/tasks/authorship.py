"""Finding out who wrote a checkpoint, for a policy that wants another auditor."""

import re
from collections.abc import Iterator

from gitloop.base.consent import shell_agent
from gitloop.base.files import read_line
from gitloop.core import approvals, proof, review
from gitloop.core.task import Task
from gitloop.gate.history import History
from gitloop.ledger.project import Project
from gitloop.tasks.collected import collected
from gitloop.worktrees.checkpoints import Checkpoint


def user(project: Project) -> tuple[str, ...]:
    """Return the user's names beside their machine key's, and the agent whose shell this is."""
    names = (project.identity(), project.personal.public) if project.policy.independent_auditor else ()
    agent = shell_agent()
    return (*names, review.agent_author(agent)) if agent else names


def authors(project: Project, task: Task, checkpoint: Checkpoint, *, fetched: bool) -> tuple[str, ...]:
    """Return those whom a new checkpoint's commits name, and who wrote the tasks that were collected into it."""
    if checkpoint.commit == task.commit and not checkpoint.opener:
        return ()
    found = set() if fetched else set(user(project))
    addresses = set(_addresses(project, task, checkpoint))
    accounts = (checkpoint.accounts.get(address.lower()) or approvals.account_in(address) for address in addresses)
    found |= addresses
    for account in filter(None, (checkpoint.opener, *accounts)):
        found |= approvals.names_of(account, project.policy)
    members = collected(project, task.name, checkpoint.base, checkpoint.commit) or {}
    for member in members.values():
        found |= member.authors
    return tuple(sorted(found))


def _addresses(project: Project, task: Task, checkpoint: Checkpoint) -> Iterator[str]:
    """Yield whom the commits name. Whoever only brought them up to date, by a clean merge or rebase, is left out."""
    store, history = project.store, History(project, strict=True)
    earlier = [store.commit(oid) for oid in store.between(task.commit, [task.base])] if store.has(task.commit) else []
    for commit in map(store.commit, store.between(checkpoint.commit, [checkpoint.base])):
        if proof.merges_cleanly(history, commit):
            continue
        author, committer = store.addresses(commit.oid)
        yield author.removeprefix("machine:")
        originals = (old for old in earlier if old.message == commit.message and old.oid != commit.oid and old.parents)
        if not any(proof.repeats(history, commit, old.parents[0], old.oid) for old in originals):
            yield committer.removeprefix("machine:")
        yield from re.findall(r"(?im)^co-authored-by:[^<\n]*<([^>\s]+)>", commit.message)


def is_fetched(project: Project, checkpoint: Checkpoint) -> bool:
    """Return True if these adopted commits are other people's, and came here from a remote."""
    if checkpoint.from_another_account:
        return True
    store = project.store
    commits = [
        oid for oid in store.between(checkpoint.commit, [checkpoint.base]) if len(store.commit(oid).parents) == 1
    ]
    own = [project.signer("verifier")[1].person, *user(project)]
    if not review.are_anothers([store.addresses(oid)[0] for oid in commits], own, project.policy):
        return False
    tracking = store.refs("refs/remotes/")
    logs = (read_line(store.path / "logs" / ref) for ref in tracking)
    pushed = [tip for log in logs for tip in re.findall(r"(?m)^\w{40} (\w{40}) .*\tupdate by push$", log)]
    # A remote's branch also holds what this clone put there.
    unpushed = set(store.between(checkpoint.commit, [checkpoint.base, *pushed]))
    return unpushed.issuperset(commits) and not store.between(checkpoint.commit, tracking.values())
