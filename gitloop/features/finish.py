"""From the last collected task to a closed feature: final verification, delivery and closeout."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from gitloop.base.errors import Refused, Untrusted
from gitloop.base.files import replace
from gitloop.base.text import listing, one_line, printable
from gitloop.checks import runner
from gitloop.checks.job_settings import JobSettings
from gitloop.core import criteria
from gitloop.core.checks import Check
from gitloop.core.records.task import Configured, Worker
from gitloop.core.task import PASSED, Task
from gitloop.features import delivery, diagnose, members, review, task_specs
from gitloop.features.fold import Feature
from gitloop.features.ledger import FeatureLedger, branch_tip, names, path_of
from gitloop.features.records import Closed, Delivered, Submitted
from gitloop.features.status import FeatureStatus
from gitloop.gate import ranges
from gitloop.git import branches
from gitloop.ledger.evidence import describe
from gitloop.ledger.project import Project
from gitloop.ledger.runs import Stop, never
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks import start
from gitloop.tasks import verify as verifier
from gitloop.worktrees.worktree import Worktree


def _not_yet(status: FeatureStatus, what: str) -> Refused:
    state, reason, command = status.verdict()
    return Refused(f"feature {status.feature.name} cannot be {what}: it is {state} ({reason})", command)


def verify(project: Project, name: str, stopping: Stop = never) -> bool:
    """Make the branch's tip one task's checkpoint, and judge it by every task's checks. Return True if it passed.

    That task is audited, accepted and landed like any other, so the gate needs to know nothing of features.
    """
    ledger = FeatureLedger.named(project, name)
    with ledger.hold("verify") as feature:
        task_specs.require_approved(project, feature)
        return verify_held(ledger, review.verified(project, feature), ledger.run.or_asked(stopping))


def verify_held(ledger: FeatureLedger, status: FeatureStatus, stopping: Stop) -> bool:
    """Verify the head of a feature whose lock the caller holds."""
    project, feature = ledger.project, status.feature
    if not feature.parts or not status.all_collected:
        raise _not_yet(status, "verified")
    tip = branch_tip(project, feature, status.collected_commits)
    base = project.store.merge_base(tip, project.branch_tip(feature.target))
    known = status.head if feature.head and feature.head.tip == tip else None
    if known and known["state"] == "landed":
        return True
    if base in (None, tip):
        raise Refused(f"{feature.branch} adds nothing to {feature.target}", f"git log {feature.branch}")
    checkpoint = ranges.screened(project, str(base), tip)
    if not known or known["state"] in ("cancelled", "broken"):
        feature = _submit(ledger, feature, tip, stopping)
    assert feature.head
    head = TaskLedger(project, feature.head.task)
    if not head.exists:
        with task_specs.of_head(feature, head.name) as spec:
            start.record(project, spec, base=base)
    if Worktree(project, head.name).exists or head.load().commit not in (tip, base):
        task = verifier.verify(project, head.name)  # Its auditor sent it back, and it was worked on since.
    else:
        with head.hold("verify"):
            task = head.load()
            if task.state not in ("verified", "accepted"):
                task = verifier.judge(head, task, checkpoint, stopping=stopping)
    if task.state == "verify-failed" and not task.rounds:
        diagnose.record(ledger, head, None, stopping)
    elif task.by_hand:
        # Only now: with a worker, `run --all` would take up a failed head whose follow-up nobody has approved.
        head.append(Configured(worker=_worker(status), limits=task.limits))
    return task.state in PASSED


def _worker(status: FeatureStatus) -> Worker:
    """Return the worker for a head that is sent back: the feature's, or else the default agent that did its tasks."""
    worker = status.feature.worker
    if worker.agent or worker.command:
        return worker
    agents = (status.tasks[part.task]["agent"] for part in status.having("collected"))
    return worker.model_copy(update={"agent": next((agent for agent in agents if agent != "command"), None)})


def feature_of_head(project: Project, task: Task) -> Feature | None:
    """Return the feature whose head this task is, if it is one's."""
    for name in names(project):
        try:
            feature = FeatureLedger(project, name).load()
        except Untrusted:
            if task.name == name or task.name.startswith(f"{name}-"):
                raise
            continue
        if feature.head and feature.head.task == task.name:
            return feature
    return None


def unproven(project: Project, task: Task, passed_before: Collection[str]) -> Iterator[str]:
    """If the task is a feature's head, yield a doubt for each required criterion whose checks all passed before."""
    feature = feature_of_head(project, task)
    if feature is None:
        return
    serving = feature.serving()
    for criterion in feature.criteria:
        lines = [check.line for part in serving[criterion.id] for check in part.node.checks]
        at_best = criteria.status(
            criterion.priority,
            ["passed" for _ in lines],
            waived=criterion.id in feature.waivers,
            passed_before=all(line in passed_before for line in lines),
        )
        if criteria.needs_judgement(criterion.priority, at_best):
            title = one_line(criterion.title, 200)
            yield f"criterion {criterion.id} ({title}) is unproven: its checks passed before the work began"


def require_covered(project: Project, task: Task) -> None:
    """Raise if the task is a feature's head, and a required criterion is neither covered nor waived."""
    feature = feature_of_head(project, task)
    if feature and (gaps := review.verified(project, feature).uncovered):
        raise Refused(
            f"{task.name} is the head of feature {feature.name}, and no passing check covers {listing(gaps)}",
            f"git loop feature waive {feature.name} {gaps[0]} REASON",
        )


def _submit(ledger: FeatureLedger, feature: Feature, tip: str, stopping: Stop) -> Feature:
    """Run the optional checks on `tip`, and record it as the feature's new head."""
    project = ledger.project
    name = members.Namer(project, feature).name()
    required = {command.line for command in feature.commands if command.required}
    optional = [command for command in feature.commands if command.line not in required]
    settings = JobSettings.without_task(project, name, network=feature.worker.network)
    settings = settings._replace(stopping=stopping, timeouts=tuple(task_specs.timeouts(optional).items()))
    try:
        runs = runner.run_all(settings, tip, {command.line: Check(command.line) for command in optional})
    except runner.SetupFailed:
        runs = {}  # The verdict on the head says so.
    outcomes = tuple((line, ran.outcome) for line, ran in runs.items())
    after = ledger.append(Submitted(task=name, tip=tip, optional=outcomes))
    members.retire(project, feature, after, "the feature has a newer head")
    return after


def deliver(project: Project, name: str, out: Path | None = None, *, dry_run: bool = False) -> dict[Path, str]:
    """Write the manifest, the coverage table and PR.md, and record their hashes."""
    ledger = FeatureLedger.named(project, name)
    feature = ledger.load()
    status = review.verified(project, feature)
    state, _, _ = status.verdict()
    if state not in ("deliverable", "delivered", "closed") or not status.head:
        raise _not_yet(status, "delivered")
    if status.head["state"] != "landed":
        task_specs.require_unedited(project, feature)
    texts, delivered = _delivery(project, status)
    folder = out or path_of(project, feature.folder) / "delivery"
    if not dry_run:
        for file, text in texts.items():
            replace(folder / file, text.encode())
        if delivered != feature.delivered and not feature.closed:
            ledger.append(delivered, _unchanged(feature))
    return {folder / file: text for file, text in texts.items()}


def _delivery(project: Project, status: FeatureStatus) -> tuple[dict[str, str], Delivered]:
    assert status.head
    store = project.store
    ledger = TaskLedger(project, status.head["name"])
    task = ledger.load()
    ledger.evidence.require(task.checked.evidence if task.checked else ())
    changed = store.changes(store.tree(task.base), store.tree(task.commit))
    texts = delivery.files(status, list(map(printable, changed)))
    files = tuple(describe(file, text.encode()) for file, text in texts.items())
    return texts, Delivered(commit=task.commit, files=files)


def _unchanged(before: Feature) -> Callable[[Feature], None]:
    def guard(now: Feature) -> None:
        if now != before:
            raise Refused(f"feature {now.name} changed meanwhile", f"git loop feature review {now.name}")

    return guard


def close(project: Project, name: str, *, dry_run: bool = False) -> str:
    """Close a feature whose head has landed, and return the name of the owner who closed it.

    It is delivered first, if it has yet to be. Repeating it changes nothing.
    """
    ledger = FeatureLedger.named(project, name)
    feature = ledger.load()
    if feature.closed:
        owner = feature.closed.signer.name
    else:
        status = review.verified(project, feature)
        head = status.head
        state, _, _ = status.verdict()
        if state not in ("deliverable", "delivered") or not head or head["state"] != "landed" or not head["commit"]:
            raise _not_yet(status, "closed")
        owner = project.signer("owner")[1].name
        if not dry_run and state == "deliverable":
            deliver(project, name)
            feature = ledger.load()
        if not dry_run:
            ledger.append(Closed(commit=head["commit"], landed_as=head["landed_as"]), _unchanged(feature))
    # The head's task keeps these commits. Left as a branch, they would only make `git push --all` fail.
    if not dry_run and feature.head and branches.holder(project, feature.branch) is None:
        project.store.swap(f"refs/heads/{feature.branch}", feature.head.tip, None)
    return owner
