"""Finding out who wrote a checkpoint, for a policy that wants another auditor."""

import re

from gitloop.base.consent import shell_agent
from gitloop.base.files import read_line
from gitloop.core import review
from gitloop.core.task import Task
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
    if checkpoint.commit == task.commit:
        return ()
    store = project.store
    found = set() if fetched else set(user(project))
    for oid in store.between(checkpoint.commit, [checkpoint.base]):
        found.update(address.removeprefix("machine:") for address in store.addresses(oid))
        found.update(re.findall(r"(?im)^co-authored-by:[^<\n]*<([^>\s]+)>", store.commit(oid).message))
    members = collected(project, task.name, checkpoint.base, checkpoint.commit) or {}
    for member in members.values():
        found |= member.authors
    return tuple(sorted(found))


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
