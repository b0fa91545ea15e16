"""The task that stands for a pull request, and keeping it at the request's last commit."""

from typing import NamedTuple

from gitloop.base.errors import BadInput, Refused
from gitloop.base.text import one_line
from gitloop.core import review
from gitloop.core.records.task import Checked, Proposed
from gitloop.core.task import FINISHED, Task
from gitloop.forge.choose import forge_of
from gitloop.forge.interface import Forge, Request
from gitloop.gate import ranges
from gitloop.gate.history import History
from gitloop.git.merges import merge
from gitloop.landing import forge_merges
from gitloop.landing.proposing import last_shown, own_commits, share
from gitloop.ledger import index, remotes
from gitloop.ledger.project import Project
from gitloop.ledger.remotes import Remote
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks import start, verify
from gitloop.tasks.guards import require_adoptable
from gitloop.tasks.start import TaskSpec
from gitloop.team.sync import sync
from gitloop.worktrees.checkpoints import Checkpoint


class Fetched(NamedTuple):
    """A pull request whose commits are in this clone."""

    forge: Forge
    request: Request
    # The tip of the branch that it is for, and where it forks from that.
    onto: str
    base: str
    # The branch that it is to reach in the end. For the upper request of a stack, that is not the one it is for.
    target: str


def fetch(project: Project, forge: Forge, request: Request) -> Fetched:
    """Fetch a pull request's commits. Raise if it adds nothing to its branch."""
    target = _bottom_of_stack(project, forge, request.target)
    remote = remotes.code_remote(project, target)
    kept = f"refs/loop-pulls/{request.number}"
    remote.fetch_refs(remote.name, f"+{forge.head_ref(request)}:{kept}")
    if project.store.ref(kept) != request.head:
        raise Refused(f"pull request {request.number} changed while it was fetched", "run the same command again")
    onto = remotes.fetch_branch(project, request.target)
    before = _before_merge(project, onto, request.head) if request.state == "merged" else onto
    base = project.store.merge_base(before, request.head)
    if base is None or base == request.head:
        if request.state == "merged" and (tasks := tasks_of(project, request)):
            message = f"pull request {request.number} is merged, and its branch does not show where it began"
            raise Refused(message, f"git loop accept {tasks[0].name}")
        raise BadInput(f"pull request {request.number} adds nothing to its branch", "git loop pr triage")
    return Fetched(forge, request, onto=onto, base=base, target=target)


def _before_merge(project: Project, tip: str, head: str) -> str:
    """Return the branch as it was before a merge commit brought `head` in, or `tip` if none did."""
    line = project.git.run("rev-list", "--first-parent", "--parents", f"{head}..{tip}").splitlines()
    merges = (commits[1] for commits in map(str.split, line) if head in commits[2:])
    return next(merges, tip)


def has_landed(project: Project, request: Request) -> bool:
    """Return True if a merged request has landed as a task. Look at the remote's branch first."""
    forge_merges.notice(project)
    rows = index.summaries(project).values()
    return any(row["pull_request"] == request.url and row["state"] == "landed" for row in rows)


def _bottom_of_stack(project: Project, forge: Forge, branch: str) -> str:
    if project.policy.protects(branch):
        return branch
    below = {request.branch: request.target for request in forge.requests() if not request.is_from_fork}
    while branch in below and not project.policy.protects(branch):
        branch = below.pop(branch)
    return branch


def tasks_of(project: Project, request: Request) -> list[Task]:
    """Return a request's unfinished tasks. If two clones each made one, the one that got further comes first."""
    rows = index.summaries(project).values()
    names = [row["name"] for row in rows if row["pull_request"] == request.url and row["state"] not in FINISHED]
    found = [TaskLedger(project, name).load() for name in names]
    return sorted(found, key=lambda task: (task.state != "accepted", -len(task.acceptances), task.name))


def is_accepted(project: Project, task: Task, fetched: Fetched) -> bool:
    """Return True if the task's acceptance covers the request as it is now, as after a clean update of its branch."""
    if task.state != "accepted":
        return False
    judged = ranges.judge(History(project, strict=True), fetched.request.head, [fetched.onto], fetched.target)
    return not judged.uncovered and any(proof.task == task.name for proof in judged.proofs)


def adopt_request(project: Project, spec: TaskSpec, number: int) -> Task:
    """Make a task of a pull request's commits, and verify it."""
    forge = forge_of(project)
    return _new_task(project, spec, fetch(project, forge, forge.request(number)), by_ci=False)


def for_review(project: Project, number: int) -> tuple[Task, Fetched]:
    """Take in the team's records, and return the request's task with a verdict on its last commit."""
    forge = forge_of(project)
    request = forge.request(number)
    if request.state == "closed":
        raise Refused(f"pull request {number} is closed", "git loop pr triage")
    take_in(project)
    if request.state == "merged" and has_landed(project, request):
        raise Refused(f"pull request {number} is merged, and its task has landed", "git loop gate")
    fetched = fetch(project, forge, request)
    return follow(project, fetched), fetched


def take_in(project: Project) -> None:
    """Fetch the team's records, and send none."""
    outcome = sync(Remote(project), send=False)
    for remark in (*outcome.remarks, *(error.message for error in outcome.errors.values())):
        project.say(remark)


def publish(project: Project, task: Task, fetched: Fetched) -> str:
    """Share a request's task with its evidence. Return its name, which changes if another clone took it meanwhile."""
    share(project, task, evidence=True)
    name = next(row["name"] for row in index.summaries(project).values() if row["id"] == task.id)
    ledger = TaskLedger(project, name)
    if name != task.name:
        share(project, ledger.load(), evidence=True)
    # Just after a push, a forge has yet to find out.
    conflicts = bool(merge(project, fetched.base, fetched.onto, fetched.request.head).conflicts)
    forge_merges.remember_state(ledger, fetched.forge, fetched.request._replace(conflicts=conflicts))
    return name


def follow(project: Project, fetched: Fetched, *, by_ci: bool = False, retry: bool = True) -> Task:
    """Return the request's task, made or verified anew if need be.

    CI relies on no verdict but one of CI's. With `retry`, checks that failed are run again.
    """
    request = fetched.request
    _finish_cut_start(TaskLedger(project, f"pr-{request.number}"), request)
    known = next((task for task in tasks_of(project, request) if task.started.target == fetched.target), None)
    if known is None:
        spec = TaskSpec(start.unused_name(project, f"pr-{request.number}"), "")
        return _new_task(project, spec, fetched, by_ci=by_ci)
    ledger = TaskLedger(project, known.name)
    with ledger.hold("verify"):
        task = ledger.load()
        if (task.base, task.commit) == (fetched.base, request.head) or is_accepted(project, task, fetched):
            if task.state in ("running", "rework", "blocked") or _has_verdict(project, task, by_ci, retry):
                return task
            base, commit = task.base, task.commit
            adopted = task.checked.adopted if task.checked else task.started.by_hand
        else:
            _require_no_newer_work(project, task, request)
            base, commit, adopted = fetched.base, request.head, True
        # A person answers what was asked of them by pushing. What was asked of a worker waits for its next round.
        answered = not task.staffed and commit != task.commit
        checkpoint = _checkpoint(project, fetched, base, commit, by_ci=by_ci)
        return verify.judge(ledger, task, checkpoint, adopted=adopted, answered=answered)


def _has_verdict(project: Project, task: Task, by_ci: bool, retry: bool) -> bool:
    """Return True if the checkpoint was judged by the checks that policy now has."""
    has_failed = task.state == "verify-failed"
    if task.state not in ("verified", "needs-review", "accepted", "verify-failed") or (has_failed and retry):
        return False
    now = project.policy
    for entry, _, _ in task.history:
        event, then = entry.event, project.trust.policies[entry.record.policy]
        if not isinstance(event, Checked) or (event.base, event.commit) != (task.base, task.commit):
            continue
        agrees = has_failed or review.is_answered(event, task.waived)
        is_current = (then.checks, then.setup) == (now.checks, now.setup)
        if agrees and is_current and ("ci" in entry.signer.roles or not by_ci):
            return True
    return False


def _require_no_newer_work(project: Project, task: Task, request: Request) -> None:
    """Raise if taking the request's commits would set aside a round that the request does not yet show."""
    if task.started.by_hand and not task.staffed:
        return
    came_from_it = task.checked is not None and task.checked.fetched
    is_shown = came_from_it or task.commit == last_shown(task) or project.store.contains(request.head, task.commit)
    is_older = request.head != task.commit and request.head in own_commits(task)
    if is_older or not is_shown or task.state == "running":
        message = f"{task.name} has work that pull request {request.number} does not show"
        raise Refused(message, f"in the clone that runs it: git loop pr draft {task.name}")


def _new_task(project: Project, spec: TaskSpec, fetched: Fetched, *, by_ci: bool) -> Task:
    request = fetched.request
    spec = spec._replace(goal=spec.goal or one_line(request.title, 200), target=spec.target or fetched.target)
    checkpoint = _checkpoint(project, fetched, fetched.base, request.head, by_ci=by_ci)
    require_adoptable(project, spec.name, checkpoint.commit, [checkpoint.base])
    ledger, task = start.record(project, spec._replace(by_hand=True), base=checkpoint.base)
    with ledger.hold("verify"):
        verify.judge(ledger, task, checkpoint, adopted=True)
        task = ledger.append(Proposed(url=request.url))
    ledger.local.starting = False
    return task


def _finish_cut_start(ledger: TaskLedger, request: Request) -> None:
    """Give a task the address of its request, if the command that began it was cut short."""
    if ledger.exists and ledger.local.starting and not ledger.run.is_busy:
        task = ledger.load()
        if task.started.by_hand and not task.pull_request:
            ledger.append(Proposed(url=request.url))
        ledger.local.starting = False


def _checkpoint(project: Project, fetched: Fetched, base: str, commit: str, *, by_ci: bool) -> Checkpoint:
    forge, request = fetched.forge, fetched.request
    is_anothers = by_ci or forge.account().lower() not in ("", request.author.lower())
    return ranges.screened(project, base, commit)._replace(
        from_another_account=is_anothers, opener=request.author, accounts=forge.accounts(request)
    )
