"""A night's work with nobody there: every task and feature that can go on, until a deadline."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from gitloop.base.clock import moment
from gitloop.base.errors import BadInput, LoopError, Stopped
from gitloop.core.records.task import Halted
from gitloop.features import views
from gitloop.features.ledger import FeatureLedger
from gitloop.features.run import run as run_feature
from gitloop.ledger.project import Project
from gitloop.ledger.runs import Stop
from gitloop.ledger.tasks import TaskLedger
from gitloop.review.auditors import reviewer
from gitloop.tasks import run
from gitloop.tasks.preflight import Permission
from gitloop.tasks.status import View
from gitloop.unattended import alerts

# A feature in one of these has gone as far as it can without a person's decision.
ARRIVED = ("deliverable", "delivered", "closed")


@dataclass
class Night:
    project: Project
    permission: Permission
    jobs: int
    auditor: str | None
    interrupted: Stop
    # What it took on.
    tasks: list[str] = field(default_factory=list)
    features: list[str] = field(default_factory=list)
    errors: list[LoopError] = field(default_factory=list)
    out_of_time: bool = False

    def work(self, only: Sequence[str], deadline: datetime | None) -> None:
        """Run the loose tasks, then one feature after another. With `only`, run just those features."""
        project = self.project
        alerts.AlertSettings.of(project)  # A bad setting is refused before any work begins.
        features = [views.view(project, name) for name in dict.fromkeys(only)] or views.views(project)
        # A feature's tasks run only through it, which collects them and holds its lock.
        members = {node["task"] for feature in features for node in feature["nodes"]}
        with self._alarm(deadline):
            if not only:
                self._run_tasks([name for name in run.runnable(project) if name not in members])
            for feature in features:
                # Hours may have passed, and another run may have it by now.
                self._run_feature(views.view(project, feature["name"]))
        if deadline and self.out_of_time:
            ran = (node["task"] for name in self.features for node in views.view(project, name)["nodes"])
            for name in (*self.tasks, *ran):
                _record_deadline(TaskLedger(project, name), deadline)
        alerts.wait_until_sent(project)

    def _stopping(self) -> bool:
        return self.out_of_time or self.interrupted()

    @contextmanager
    def _alarm(self, deadline: datetime | None) -> Iterator[None]:
        """At the deadline, ask for the stop that Ctrl-C does. It reads the wall clock, which a suspend cannot halt."""
        if deadline and deadline <= datetime.now(UTC):
            raise BadInput("that deadline has passed", "git loop nightly --deadline 6h")
        over = threading.Event()

        def watch() -> None:
            while deadline and not self.out_of_time and not over.wait(0.2):
                if datetime.now(UTC) >= deadline:
                    self.out_of_time = True

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            over.set()

    @contextmanager
    def _sparing_the_rest(self, what: str) -> Iterator[None]:
        """Keep an error for the report instead of raising it, so that the other work goes on."""
        try:
            yield
        except Stopped:
            pass
        except LoopError as error:
            error.message = f"{what} could not run: {error.message}"
            self.errors.append(error)

    def _run_tasks(self, names: list[str]) -> None:
        project = self.project
        plans: list[run.Prepared] = []
        self.tasks = names
        for name in names:
            with self._sparing_the_rest(name):
                prepared = run.prepare(project, [name], self.permission)
                if self.auditor and prepared:
                    reviewer(project, [name], self.auditor, self.permission)  # It refuses an auditor that may not.
                plans += prepared
        ready = [plan.task.name for plan in plans]
        if not ready:
            return
        audited = reviewer(project, ready, self.auditor, self.permission) if self.auditor else None
        alerts.note_terminal(project, ready)
        errors = run.run(plans, self.jobs, self._stopping, alerts.around(project, audited))
        self.errors += errors.values()

    def _run_feature(self, feature: View) -> None:
        project = self.project
        name = feature["name"]
        state = feature["state"]
        if state == "running":
            project.say(f"feature {name} is left to the run that has it")
        if state not in ("ready", "awaiting-qa"):
            return
        self.features.append(name)
        with self._sparing_the_rest(f"feature {name}"):
            if not self._stopping():
                ran = run_feature(
                    project,
                    name,
                    jobs=self.jobs,
                    permission=self.permission,
                    auditor=FeatureLedger(project, name).auditor,
                    stopping=self._stopping,
                )
                self.errors += (error for error in ran.errors if not isinstance(error, Stopped))
        alerts.about_feature(project, name)


def _record_deadline(ledger: TaskLedger, deadline: datetime) -> None:
    """If the deadline stopped this task, record that. Its driver knew only that it was asked to stop."""
    if not ledger.exists:
        return
    with suppress(LoopError), ledger.hold("nightly"):  # One that is broken or busy again is left as it is.
        task = ledger.load()
        stopped_at = moment(task.history[-1].entry.record.time)
        if task.state == "stopped" and stopped_at and stopped_at >= deadline.replace(microsecond=0):
            ledger.append(Halted(state="stopped", reason="the deadline of a nightly run came; its edits are kept"))
