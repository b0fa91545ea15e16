"""Putting a task's work in a pull request: as a draft before it is accepted, or as its landing."""

from collections.abc import Callable, Iterable, Sequence

from gitloop.base.errors import Refused
from gitloop.base.text import one_line
from gitloop.core.records.task import Proposed
from gitloop.core.task import Task
from gitloop.forge.choose import forge_of, page_of
from gitloop.forge.interface import Forge, Request
from gitloop.landing.merge_queue import Member
from gitloop.ledger import outgoing, remotes
from gitloop.ledger.project import Project
from gitloop.ledger.remotes import Remote
from gitloop.ledger.tasks import TaskLedger
from gitloop.review import message, pack
from gitloop.tasks.guards import require_unfinished
from gitloop.team.sync import exchange, refs_of

# GitHub refuses a body of more than 65,536 characters.
_BODY_LIMIT = 60_000


class PullRequest:
    """A landing's destination: a branch on the remote, and a request to merge it. The local branch stays put."""

    final = False

    def tip(self, project: Project, target: str) -> str:
        return remotes.fetch_branch(project, target)

    def require_movable(self, project: Project, target: str, old: str, new: str) -> None:
        pass

    def deliver(self, project: Project, target: str, old: str, new: str, members: Sequence[Member]) -> bool:
        ((ledger, task),) = members
        if new == old:
            raise Refused(f"{target} on the remote already has the change of {task.name}", "git loop sync")
        # The proof goes first, so that CI can judge the request as soon as it exists.
        share(project, task)
        forge = forge_of(project)
        if task.started.by_hand and task.pull_request:
            adopted = forge.request(task.pull_request)
            if (adopted.state, adopted.head) == ("open", task.commit):
                return True  # The proof covers that request's commits, squashed or not.
        ledger.append(Proposed(url=_push_and_open(project, forge, task, new, draft=False)))
        ledger.local.request = None
        share(project, task)
        return True


def draft(project: Project, name: str) -> str:
    """Show a task's checkpoint in its pull request, which is opened as a draft. Return its address."""
    ledger = TaskLedger.named(project, name)
    forge = forge_of(project)
    with ledger.hold("draft"):
        task = ledger.load()
        _require_fit_to_show(project, task)
        # The gate lets an agent's work out only once a record says so.
        task = ledger.append(Proposed(url=task.pull_request or "", draft=task.commit))
    share(project, task, evidence=True)
    url = _push_and_open(project, forge, task, task.commit, draft=True)
    if url != task.pull_request:
        share(project, ledger.append(Proposed(url=url, draft=task.commit)), evidence=True)
    ledger.local.drafted = task.commit
    return url


def _require_fit_to_show(project: Project, task: Task) -> None:
    name, target = task.name, task.started.target
    require_unfinished(task)
    if task.checked is None or task.commit == task.base:
        raise Refused(f"{name} has no checked work to show", f"git loop verify {name}")
    if outgoing.holds_earlier_rounds(project.store, task):
        raise Refused(f"the checkpoint of {name} holds its earlier rounds", f"git loop verify {name}")
    if not project.store.contains(remotes.fetch_branch(project, target), task.base):
        hint = f"land and push those first, then: git loop pr draft {name}"
        raise Refused(f"{name} is built on commits that {target} on the remote lacks", hint)


def last_shown(task: Task) -> str | None:
    """Return the checkpoint whose change the task's request was last given, as a draft or a landing."""
    proposals = (step.entry.event for step in reversed(task.history) if isinstance(step.entry.event, Proposed))
    return task.commit if task.landings else next((proposal.draft for proposal in proposals), None)


def draft_is_behind(ledger: TaskLedger, task: Task) -> bool:
    """Return True if this clone shared the task as a draft, and has since had a verdict on other work."""
    is_new = task.checked is not None and not task.checked.fetched and not task.landings
    return is_new and ledger.local.drafted not in (None, task.commit)


def own_commits(task: Task) -> set[str]:
    """Return every checkpoint and landing that the task has had."""
    return {step.entry.event.keeps[-1] for step in task.history if step.entry.event.keeps}


def share(project: Project, task: Task, between: Callable[[], None] = lambda: None, *, evidence: bool = False) -> None:
    """Sync the policy and the task's records and checkpoints. The `evidence` is what another auditor needs."""
    exchange(Remote(project), refs_of([task.name], evidence=evidence), between)


def share_all(project: Project, names: Iterable[str]) -> None:
    exchange(Remote(project), refs_of(names, evidence=False))


def _push_and_open(project: Project, forge: Forge, task: Task, commit: str, *, draft: bool) -> str:
    """Put `commit` on the task's branch, and open its request or bring that up to date. Return its address."""
    target = task.started.target
    upstream = remotes.code_remote(project, target)
    remote = Remote(project, project.setting("remote.pushdefault") or upstream.name)
    head = f"refs/heads/{task.branch}"
    there = remote.git("ls-remote", remote.name, head)[1][:40]
    if there and there not in own_commits(task):
        raise Refused(
            f"{task.branch} on {remote.name} has commits that we did not put there",
            "to take them into the task: git loop accept --pr NUMBER",
        )
    # As the user, so that their own pre-push hook, and Git LFS, run.
    project.user_checkout.run(
        "push", "--quiet", f"--force-with-lease={head}:{there}", remote.name, f"{commit}:{head}", as_user=True
    )
    is_fork = remote.name != upstream.name
    body = _body(project, task)
    if found := _open_request(forge, task, is_fork=is_fork):
        forge.edit(found, body, ready=not draft)
        return found.url
    owner = page_of(project, remote.name).split("/")[-2] + ":" if is_fork else ""
    title = one_line(message.of(project.store, task) if message.is_used(project.store, task) else task.started.goal)
    return forge.open(owner + task.branch, target, title, body, draft=draft)


def _open_request(forge: Forge, task: Task, *, is_fork: bool) -> Request | None:
    """Return the open request of the task's branch. A stranger's fork may have a branch of the same name."""
    for request in forge.requests():
        is_like_ours = (request.branch, request.is_from_fork) == (task.branch, is_fork)
        if is_like_ours and (not is_fork or request.author == forge.account()):
            return request
    return None


def _body(project: Project, task: Task) -> str:
    built = pack.build(project, task.name, for_person=False) | {"accept_command": "git loop gate"}
    text = pack.markdown(built)
    if len(text) > _BODY_LIMIT:
        text = pack.markdown(built | {"diff": "", "since_last_audit": None})
    return text[:_BODY_LIMIT]
