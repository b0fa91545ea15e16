"""Running a feature: each task through the ordinary driver, then through the merge queue onto the feature's branch.

Like the driver, it keeps no state of its own. Each step is chosen from the records, so a killed run is just run again.
"""

import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

from gitloop.agents import catalog
from gitloop.base import scheduler
from gitloop.base.errors import LoopError, Refused, Stopped
from gitloop.checks.job_settings import JobSettings
from gitloop.core.limits import exhausted
from gitloop.core.records.task import Decided, Halted, Moved
from gitloop.core.task import Task
from gitloop.features import diagnose, finish, review, task_specs
from gitloop.features.collect import Collector
from gitloop.features.fold import Feature, Part
from gitloop.features.ledger import FeatureLedger, branch_tip, require_node
from gitloop.features.records import Staffed
from gitloop.features.status import RUNNABLE, FeatureStatus, Plain
from gitloop.landing import land
from gitloop.ledger.evidence import Bundle
from gitloop.ledger.local_state import LocalState
from gitloop.ledger.project import Project
from gitloop.ledger.runs import Stop, never
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks import preflight, start
from gitloop.tasks import run as driver
from gitloop.tasks.preflight import Permission
from gitloop.tasks.prompt import setback


class Ran(NamedTuple):
    # The feature afterwards, as `review` gives it.
    review: Plain
    # The nodes that it set out to do, and those of them that are now collected.
    planned: list[str]
    collected: list[str]
    errors: list[LoopError]

    def fell_short(self, only: str | None) -> bool:
        return self.collected != self.planned or (bool(self.review["blockers"]) and not only)


def run(
    project: Project,
    name: str,
    *,
    jobs: int | None = None,
    permission: Permission = Permission(),  # noqa: B008
    changes: Mapping[str, Any] = {},
    only: str | None = None,
    auditor: str | None = None,
    stop_on_failure: bool = False,
    monitored: bool = False,
    typed: str = "",
    stopping: Stop = never,
) -> Ran:
    """Run the feature's tasks, or `only` one, and collect those that pass. Refused while another run has it.

    Unless it is told to do `only` one, it verifies the head once all are collected. `changes` are to its worker, and
    last for later runs. Once `stopping` holds, workers are ended and their edits kept. `monitored` says that this is
    the detached run itself. `typed` is the command, for a refusal's hint.
    """
    ledger = FeatureLedger.named(project, name)
    stopping = ledger.run.or_asked(stopping)
    with ledger.hold("run", monitored=monitored) as feature:
        status = review.verified(project, feature)
        untidy = [part.task for part in status.having("collected") if land.has_leftovers(project, part.task)]
        if untidy:
            land.land(project, untidy, land.Local())  # They are in; a crash cut their clean-up short.
        parts = _plan(project, status, only)
        errors: list[LoopError] = []
        if parts:
            feature = _staff(ledger, feature, changes, auditor, permission, typed)
            branch_tip(project, feature, status.collected_commits)
            most = feature.packet.most_at_once if feature.packet else None
            at_once = min(filter(None, (jobs, most)), default=driver.JOBS)
            this_run = _Run(
                ledger,
                feature,
                permission=permission._replace(ask=None),
                changes=changes,
                auditor=auditor,
                stopping=stopping,
            )
            errors = this_run.work_through(parts, at_once, stop_on_failure)
        after = review.verified(project, ledger.load())
        if _verifies_head(after, only) and not stopping():
            try:
                finish.verify_held(ledger, after, stopping)
            except LoopError as error:
                errors.append(error)
            after = review.verified(project, ledger.load())
        if monitored:
            ledger.run.end_detached()
    planned = [part.node.id for part in parts]
    collected = [node for node in planned if after.states.get(node) == "collected"]
    return Ran(review.describe(after), planned, collected, errors)


def preview(project: Project, name: str, only: str | None) -> Ran:
    """Return what a run would set out to do. It writes nothing."""
    status = review.verified(project, FeatureLedger.named(project, name).load())
    shown = review.describe(status)
    planned = [part.node.id for part in _plan(project, status, only)]
    return Ran(shown, planned, collected=[], errors=[])


def prepare(
    project: Project,
    name: str,
    permission: Permission,
    changes: Mapping[str, Any],
    only: str | None,
    auditor: str | None,
    typed: str,
) -> list[str] | None:
    """Refuse, while the user is still there, what a detached run would.

    Return the nodes that it will do, or None if it would do nothing, not even verify the head.
    """
    ledger = FeatureLedger.named(project, name)
    with ledger.hold("run") as feature:
        status = review.verified(project, feature)
        if parts := _plan(project, status, only):
            _staff(ledger, feature, changes, auditor, permission, typed)
            branch_tip(project, feature, status.collected_commits)
    return [part.node.id for part in parts] if parts or _verifies_head(status, only) else None


def _verifies_head(status: FeatureStatus, only: str | None) -> bool:
    return only is None and status.verdict()[0] == "awaiting-qa"


def _plan(project: Project, status: FeatureStatus, only: str | None) -> list[Part]:
    """Return, by priority, the parts that can go on now, and those that will if these pass."""
    feature = status.feature
    if feature.closed:
        return []
    task_specs.require_approved(project, feature)
    if only is not None:
        require_node(feature, only)
        state = status.states[only]
        if state not in (*RUNNABLE, "collected"):
            raise Refused(f"{only} is {state}, so it cannot run now", f"git loop feature review {feature.name}")
        return [feature.parts[only]] if state != "collected" else []
    if not status.having(*RUNNABLE):
        return []
    parts = status.having(*RUNNABLE, "waiting")
    dependants: dict[str, list[str]] = {}
    for part in parts:
        for need in part.node.depends_on:
            dependants.setdefault(need, []).append(part.node.id)
    held = [part.node.id for part in status.having("failed", "cancelled", "broken", "running")]
    for node in held:  # The list grows as it is read, until it has all that wait for these.
        held += dependants.pop(node, ())
    return [part for part in parts if part.node.id not in held]


def _staff(
    ledger: FeatureLedger,
    feature: Feature,
    changes: Mapping[str, Any],
    auditor: str | None,
    permission: Permission,
    typed: str,
) -> Feature:
    """Record the feature's worker, and refuse now a worker or an auditor that no task could use."""
    project = ledger.project
    worker = start.changed_worker(project, feature.worker, changes)
    agents = [preflight.agent_for(project, worker)]
    if auditor:
        agents.append(catalog.find(auditor, project.config))
    if worker != feature.worker:
        feature = ledger.append(Staffed(worker=worker))
    settings = JobSettings.without_task(project, f".feature-{feature.name}", network=worker.network)
    retry = typed or ledger.run_command.removesuffix(" --allow-external")
    for agent in agents:
        preflight.clear(settings, agent, permission, retry)
    ledger.remember_run(auditor, external=permission.external)
    return feature


class _Run:
    """One run of a feature: it drives the tasks and collects them."""

    def __init__(
        self,
        ledger: FeatureLedger,
        feature: Feature,
        permission: Permission,
        changes: Mapping[str, Any],
        auditor: str | None,
        stopping: Stop,
    ) -> None:
        self.ledger = ledger
        self.project = ledger.project
        self.feature = feature
        self.permission = permission
        self.changes = changes
        self.auditor = auditor
        self.stopping = stopping
        self.collector = Collector(self.project, feature.branch, stopping)

    def work_through(self, parts: list[Part], jobs: int, stop_on_failure: bool) -> list[LoopError]:
        errors: list[LoopError] = []
        failed = threading.Event()

        def over() -> bool:
            return self.stopping() or (stop_on_failure and failed.is_set())

        # Each part is two steps, so that its wait for the merge queue keeps no worker from starting. With one job,
        # though, each task is to build on the one before.
        joining = {f"{part.node.id} joins": part for part in parts}
        steps = {part.node.id: part for part in parts} | joining
        needs = {part.node.id: [f"{need} joins" for need in part.node.depends_on] for part in parts}
        needs |= {step: [part.node.id] for step, part in joining.items()}
        workers = threading.Semaphore(jobs)

        def work(node: str) -> bool:
            try:
                wanted = node in joining or not over()
                if wanted and self._see_through(steps[node], workers, collect=node in joining or jobs == 1):
                    return True
            except Stopped:
                pass
            except LoopError as error:
                errors.append(error)
            except OSError as error:
                errors.append(Refused(f"{node}: {error}", f"fix that, then: {self.ledger.run_command}"))
            failed.set()
            return False

        def held_up(node: str) -> bool:
            return not over() and TaskLedger(self.project, steps[node].task).run.is_busy

        scheduler.run(needs, work, jobs, held_up, placeless=joining)
        return errors

    def _see_through(self, part: Part, workers: threading.Semaphore, *, collect: bool) -> bool:
        """Take a part as far as it goes. Return True if it ends collected or, without `collect`, fit to be."""
        member = self._begin(part)
        driven = False
        while (task := member.load()).state != "landed":
            judged = task.advice and task.advice.decision != "REWORK"
            unaudited = self.auditor and task.state == "verified" and not judged
            if self.stopping() or task.state == "cancelled" or (driven and (task.state == "stopped" or unaudited)):
                return False
            if self._has_failed(task):
                diagnose.record(self.ledger, member, part.node, self.stopping)
                return False
            if task.state in ("verified", "accepted") and not unaudited:
                if not collect:
                    return True
                # The queue may send it back, with a conflict or a check that fails as merged, for another round.
                error = self.collector.collect(task.name)
                if error and member.load().state == task.state:
                    raise error
            else:
                self._drive(task.name, workers)
                driven = True
        return True

    def _drive(self, name: str, workers: threading.Semaphore) -> None:
        plans = driver.prepare(self.project, [name], self.permission, self.changes)
        then = None
        if self.auditor:
            from gitloop.review.auditors import reviewer

            then = reviewer(self.project, [name], self.auditor, self.permission)
        LocalState(self.project, name).auditor = self.auditor  # For the task's own next command.
        with workers:
            for error in driver.run(plans, 1, self.stopping, then).values():
                raise error

    def _begin(self, part: Part) -> TaskLedger:
        """Start a part's task if it is new. A follow-up begins with the work of the task that failed."""
        member = TaskLedger(self.project, part.task)
        earlier = TaskLedger(self.project, part.follows).load() if part.follows else None
        if not member.exists:
            with task_specs.of_part(self.feature, part) as spec:
                start.record(self.project, spec, base=earlier.base if earlier else None)
        if earlier and len(member.load().history) == 1:
            authors = tuple(sorted(earlier.authors))
            moved = Moved(base=earlier.base, commit=earlier.commit, authors=authors, conflicts=earlier.conflicts)
            logs = setback(TaskLedger(self.project, earlier.name), earlier)
            member.append(moved, Bundle(self.project, "follow-up").with_output(logs))
        return member

    def _has_failed(self, task: Task) -> bool:
        """Return True if the task is at an end that only a person gets it past, or at one not yet classified."""
        if task.state in ("verified", "accepted"):
            return task.state == "verified" and task.advice is not None and task.advice.decision == "BLOCKED"
        if task.state == "needs-review" or (exhausted(task) and (task.feedback or not task.reported_done)):
            return True
        last = task.history[-1].entry
        halted = isinstance(last.event, Halted | Decided) and task.state not in ("stopped", "rework")
        return halted and not any(failure.event.at == last.oid for failure in self.feature.failures)
