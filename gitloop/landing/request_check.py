"""What CI does for pull requests: verify them, witness their approvals, and tell the forge where each stands.

The request's code is never checked out here. It runs only in the checks' sandbox, which hides the key and the token.
"""

from collections.abc import Sequence
from typing import NamedTuple

from gitloop.base.consent import origin
from gitloop.base.errors import LoopError, Refused
from gitloop.base.text import listing, one_line
from gitloop.core import approvals, review
from gitloop.core.records.task import Cancelled, Decided, Halted
from gitloop.core.task import FINISHED, Task
from gitloop.forge.choose import forge_of
from gitloop.forge.interface import STATUS, Forge, Request, Result
from gitloop.gate import ranges
from gitloop.gate.history import History
from gitloop.gate.push import refusal
from gitloop.git.merges import merge
from gitloop.landing import forge_merges, promote, request_task
from gitloop.landing.proposing import share_all
from gitloop.landing.request_task import Fetched
from gitloop.ledger import index
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks import extensions

# GitHub refuses a longer description of a status.
_TEXT_LIMIT = 140


class Standing(NamedTuple):
    number: int
    task: str | None
    result: Result
    text: str


def check(project: Project, numbers: Sequence[int]) -> list[Standing]:
    """Check these requests, or all that are open or were merged unaccepted. Trouble with one holds up no other.

    Checks that failed are run again only for a request that is named.
    """
    machine = project.policy.holder(project.machine.public)
    if machine is None or not {"ci", "supervisor", "verifier"} <= set(machine.roles):
        hint = "an owner runs: git loop key add KEY.pub --role ci --role supervisor --role verifier"
        raise Refused("this machine's key is not one for CI; a person reviews with: git loop accept --pr N", hint)
    forge = forge_of(project)
    request_task.take_in(project)
    requests = [forge.request(number) for number in numbers] or forge.requests()
    left_over = [] if numbers else _left_over(project, forge, requests)
    found = []
    for request in sorted({*requests, *(request for request in left_over if request.state == "merged")}):
        if request.state == "open" or (request.state == "merged" and not request_task.has_landed(project, request)):
            standing = _standing(project, forge, request, is_named=bool(numbers))
            _report(forge, request, standing.result, one_line(project.redactor.text(standing.text), _TEXT_LIMIT))
            found.append(standing)
        elif numbers:
            project.say(f"#{request.number} is {request.state}, so there is nothing to check")
    if not numbers or any(request.state == "merged" for request in requests):
        forge_merges.notice(project)
        share_all(project, _cancel_left_over(project, left_over))
    return found


def _report(forge: Forge, request: Request, result: Result, text: str) -> None:
    """Set the status unless it says that already. GitHub takes only 1,000 for a commit."""
    ours = (run for run in forge.runs(request) if run.name == STATUS)
    if not any(run.result == result and run.summary in ("", text) for run in ours):
        forge.report(request, result, text)


def _standing(project: Project, forge: Forge, request: Request, *, is_named: bool) -> Standing:
    task = None
    try:
        fetched = request_task.fetch(project, forge, request)
        _withdraw(project, fetched)
        if not is_named and not _is_vouched_for(project, fetched):
            return Standing(request.number, None, "pending", "it is from an unknown account's fork: review it first")
        task = request_task.follow(project, fetched, by_ci=True, retry=is_named)
        try:
            task = _witness(project, task, fetched)
            result, text = _verdict(project, task, fetched)
        finally:
            # The records go first, so that no status is ahead of its proof.
            name = request_task.publish(project, task, fetched)
        return Standing(request.number, name, result, text)
    except LoopError as error:
        project.say(f"#{request.number}: {error.message}")
        return Standing(request.number, task.name if task else None, "failing", error.message)


def _is_vouched_for(project: Project, fetched: Fetched) -> bool:
    """Return False for a stranger's code that nobody on the team has looked at. It is not run unasked."""
    forge, request = fetched.forge, fetched.request
    if not request.is_from_fork or project.policy.person_of(request.author):
        return True
    tasks = request_task.tasks_of(project, request)
    taken_up = any(task.commit == request.head or request_task.is_accepted(project, task, fetched) for task in tasks)
    return taken_up or bool(approvals.witnessed(forge.reviews(request), project.policy, request.head, ()))


def _witnessed_accounts(task: Task) -> set[str]:
    return {each.decided.account.lower() for each in task.acceptances if each.decided.account}


def _withdraw(project: Project, fetched: Fetched) -> None:
    """Void the acceptances of a task if one of them rests on an approval that no longer stands."""
    for task in request_task.tasks_of(project, fetched.request):
        accounts = _witnessed_accounts(task) - project.policy.revoked_accounts
        if accounts:
            accounts -= approvals.standing(fetched.forge.reviews(fetched.request), project.policy).keys()
        if accounts:
            reason = f"the approval of {listing(sorted(accounts))} no longer stands on the forge"
            share_all(project, [TaskLedger(project, task.name).append(Halted(state="stopped", reason=reason)).name])


def _witness(project: Project, task: Task, fetched: Fetched) -> Task:
    """Record each approval of the task's very checkpoint as an acceptance."""
    forge, request, policy = fetched.forge, fetched.request, project.policy
    # What an approval covers depends on the branch, and anyone can move one that is not protected.
    is_allowed = policy.forge_approvals and policy.protects(request.target)
    is_as_approved = (task.base, task.commit) == (fetched.base, request.head)
    if not (is_allowed and is_as_approved and task.checked) or review.needs_a_person(task):
        return task
    ledger = TaskLedger(project, task.name)
    manifest = task.checked.manifest
    for account in approvals.witnessed(forge.reviews(request), policy, task.commit, forge.retargeted(request)):
        decided = Decided(
            decision="ACCEPTED",
            commit=task.commit,
            manifest=manifest,
            via=origin(),
            account=account,
            # The forge showed them those changes, with the rest.
            allow_test_changes=True,
        )
        is_own = policy.independent_auditor and review.is_author(task, project.signer("ci")[1], decided, policy)
        if not is_own and account.lower() not in _witnessed_accounts(task) and review.obstacle(task, decided) is None:
            for extension in extensions.of(project, task):
                extension.require_acceptable(project, task)
            task = ledger.append(decided)
    return task


def _verdict(project: Project, task: Task, fetched: Fetched) -> tuple[Result, str]:
    """Return where the request stands. An accepted one is checked as its merge would leave the branch."""
    request, store = fetched.request, project.store
    if task.state in ("verified", "needs-review"):
        objectors = approvals.objectors(fetched.forge.reviews(request), project.policy)
        lacking = f"changes are asked for by {listing(objectors)}" if objectors else task.reason
        return "pending", f"its checks pass, but {lacking or 'nobody has accepted it'}"
    if task.state != "accepted":
        return "pending" if task.state == "running" else "failing", f"{task.state}: {task.reason}"
    if request.state == "merged":
        return "passing", f"already merged; accepted by {', '.join(task.accepted_by)}"
    tip = request.head
    if fetched.base != fetched.onto:
        merged = merge(project, fetched.base, fetched.onto, tip)
        if merged.conflicts:
            return "failing", f"it conflicts with {request.target} in {listing(merged.conflicts)}"
        tip = store.scratch_commit(merged.tree, fetched.onto, tip)
    history = History(project, strict=True)
    judged = ranges.judge(history, tip, [fetched.onto], fetched.target)
    if judged.uncovered:
        return "failing", refusal(history, request.target, request.target, judged, None).message
    promote.run_missing(history, request.target, tip, judged)
    if task.override:
        return "passing", f"override: {task.override}"
    remark = "; it changes what judges it" if task.checked and task.checked.test_changes else ""
    return "passing", f"accepted by {', '.join(task.accepted_by)}{remark}"


def _left_over(project: Project, forge: Forge, still_open: Sequence[Request]) -> list[Request]:
    """Return the requests that are no longer open, and have a task that waits to be accepted."""
    rows = index.summaries(project).values()
    urls = {row["pull_request"] for row in rows if row["state"] not in (*FINISHED, "accepted")}
    found = []
    for url in filter(None, urls - {request.url for request in still_open}):
        try:
            found.append(forge.request(url))
        except LoopError as error:
            project.say(f"{one_line(url, 200)}: {error.message}")
    return [request for request in found if request.state != "open"]


def _cancel_left_over(project: Project, left_over: Sequence[Request]) -> list[str]:
    """Cancel the unaccepted tasks of requests that were closed, or that landed as another task.

    Return the tasks that now differ from the remote's: these, and the ones that have landed.
    """
    rows = [row for row in index.summaries(project).values() if row["pull_request"]]
    landed = {row["pull_request"]: row["name"] for row in rows if row["state"] == "landed"}
    states = {request.url: request.state for request in left_over}
    names = list(landed.values())
    for row in rows:
        url, ledger = str(row["pull_request"]), TaskLedger(project, row["name"])
        is_waiting = row["state"] not in (*FINISHED, "accepted") and url in states
        if is_waiting and ledger.load().started.by_hand and (url in landed or states[url] == "closed"):
            names.append(ledger.append(Cancelled(reason="its pull request is no longer open")).name)
    return names
