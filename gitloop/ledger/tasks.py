"""A task's ledger, with the refs and folders that go with it."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path

from gitloop.base import locks, parallel
from gitloop.base.consent import shell_agent
from gitloop.base.errors import BadInput, Refused, Untrusted
from gitloop.base.text import is_name, one_line
from gitloop.core.chain import Reading
from gitloop.core.fold import fold
from gitloop.core.records.task import Event, Started
from gitloop.core.task import State, Task
from gitloop.ledger import notes
from gitloop.ledger.evidence import Bundle, Evidence
from gitloop.ledger.ledger import Ledger
from gitloop.ledger.local_state import LocalState
from gitloop.ledger.note_text import notes_of
from gitloop.ledger.policies import Trust
from gitloop.ledger.project import Project
from gitloop.ledger.runs import RunHandle

TASKS = "refs/loop/tasks/"
WORK = "refs/loop/work/"
RESCUE = "refs/loop/rescue/"


class Broken(Untrusted):
    def __init__(self, name: str, reading: Reading) -> None:
        hint = "upgrade git loop" if reading.newer else "git loop fsck --repair"
        super().__init__(f"task {name} is broken: {reading.fault}", hint)
        self.fault = reading.fault or ""


def tips(project: Project) -> dict[str, str | None]:
    """Return every task's ledger tip, by name. None marks a ledger that this clone once had and has lost."""
    seen = project.local / "seen" / "tasks"
    lost = dict.fromkeys(name for name in os.listdir(seen) if name[0] != ".") if seen.is_dir() else {}
    return lost | {ref.removeprefix(TASKS): tip for ref, tip in project.store.refs(TASKS).items()}


def predecessors(project: Project, task: Task) -> list[Task]:
    """Return every task that this one comes after, directly or not, earliest first."""
    found: dict[str, Task] = {}

    def visit(later: Task) -> None:
        for reference in later.started.after:
            name, _, wanted = reference.partition("@")
            if wanted not in found:
                ledger = TaskLedger(project, renamed(name, wanted))
                if not ledger.exists:
                    ledger = TaskLedger.named(project, name)
                earlier = ledger.load()
                visit(earlier)
                found[wanted] = earlier

    visit(task)
    return list(found.values())


def renamed(name: str, task_id: str) -> str:
    """Return the name that a task gets when another clone turns out to have given its name to a different task."""
    return f"{name[:55]}-{task_id[:8]}"


class TaskLedger(Ledger):
    def __init__(self, project: Project, name: str, trust: Trust | None = None) -> None:
        super().__init__(project, TASKS + name, trust)
        self.name = name
        self.evidence = Evidence(project, name)
        self.local = LocalState(project, name)

    @cached_property
    def run(self) -> RunHandle:
        folder = self.local.folder
        return RunHandle(
            who=self.name,
            stop_command=f"git loop stop {self.name}",
            lock=folder / "lock",
            detached_lock=folder / "keeper.lock",
            stop_lock=folder / "stop.lock",
        )

    @classmethod
    def named(cls, project: Project, name: str) -> "TaskLedger":
        """Return the ledger of a task that the user named. Raise if there is no such task."""
        ledger = cls(project, name)
        project.trust  # noqa: B018 - outside a set-up repository, say that instead
        if not ledger.exists:
            from difflib import get_close_matches

            first_try = cls(project, f"{name}-a")
            if first_try.exists and not first_try.read().bad and first_try.load().started.try_of == name:
                raise BadInput(f"{name} is several tries, each a task of its own", f"git loop compare {name}")
            nearest = get_close_matches(name, tips(project), 1)
            hint = f"did you mean {nearest[0]}? See all: git loop status" if nearest else "git loop status"
            raise BadInput(f"there is no task named {one_line(name)}", hint)
        return ledger

    @property
    def exists(self) -> bool:
        return is_name(self.name) and bool(self.project.store.ref(self.ref) or self.project.seen(self.ref))

    def load(self) -> Task:
        return self.fold(self.read())

    def fold(self, reading: Reading) -> Task:
        """Compute the task from its records. Raise Broken if one of them cannot be trusted."""
        if not reading.bad:
            first = reading.good[0] if reading.good else None
            if first and isinstance(first.event, Started):
                task = fold(reading.good, (self._trust or self.project.trust).policy)
                if task.name == self.name:
                    self.evidence.purged = task.purged
                    return task
            reading.bad[reading.tip or ""] = ValueError("it belongs to another task")
            reading.good.clear()
        raise Broken(self.name, reading)

    def create(self, started: Started, bundle: Bundle | None = None) -> Task:
        starter = self.project.personal.public if self.project.policy.independent_auditor else None
        who = {"starter": starter, "starter_agent": shell_agent()}
        started = started.model_copy(update={"evidence": bundle.manifest if bundle else (), **who})
        record = self.sign(started, os.urandom(16).hex(), ())
        with self.hold("start"):
            if not self.exists:
                self.local.starting = True
                self.local.unsandboxed = self.project.unsandboxed
                self._store(started, bundle)
            if self.exists or not self.publish(None, record):
                raise BadInput(f"there is already a task named {self.name}", f"git loop show {self.name}")
        return self.load()

    def append(self, event: Event, bundle: Bundle | None = None, guard: Callable[[Task], None] | None = None) -> Task:
        """Record `event`. `guard` sees the very state that the record follows, and may raise to refuse it."""
        if bundle:
            event = event.model_copy(update={"evidence": event.evidence + bundle.manifest})
        stored = False
        while True:
            reading = self.read()
            before = self.fold(reading)
            if guard:
                guard(before)
            record = self.sign(event, before.id, [str(reading.tip)])
            if not stored:
                self._store(event, bundle)
                stored = True
            if self.publish(reading.tip, record):
                break
        after = self.load()
        if notes_of(after) != notes_of(before):
            self.refresh_notes(notes_of(before))
        return after

    def refresh_notes(self, earlier: Iterable[str]) -> None:
        """Bring its notes up to date. `earlier` names the commits that had one."""
        notes.refresh(self.project, self.name, self.load, earlier, _every_tasks_notes)

    def _store(self, event: Event, bundle: Bundle | None) -> None:
        # What a record names is durable before the record is.
        if event.keeps:
            self.project.store.keep(WORK + self.name, *event.keeps)
        if bundle and bundle.manifest:
            self.evidence.add(bundle)

    @contextmanager
    def hold(self, purpose: str, wait: float = 1) -> Iterator[None]:
        """Hold the task's lock, so that only one command at a time works on it or its worktree."""
        try:
            with locks.hold(self.run.lock, purpose, wait=wait):
                with locks.hold(self.job_lock, wait=30):
                    pass  # A killed driver's worker is being ended; nothing may look at its files until it is.
                yield
        except locks.Busy:
            hint = f"git loop wait {self.name}, or end it: git loop stop {self.name}"
            raise Refused(f"task {self.name} is running ({self.run.purpose or 'busy'})", hint) from None

    @property
    def job_lock(self) -> Path:
        """The lock that is held while any process of a worker lives, even after its driver was killed."""
        return self.local.folder / "job.lock"

    @property
    def queue_lock(self) -> Path:
        """The lock that is held while a detached run waits for a place for this task."""
        return self.local.folder / "queued.lock"

    def state(self, task: Task) -> State:
        """Return the task's state, given what is alive on this machine."""
        return live_state(self.project, self.name, task.state, task.clone)


def live_state(project: Project, name: str, state: State, clone: str | None) -> State:
    if state in ("landed", "cancelled"):
        return state
    ledger = TaskLedger(project, name)
    if ledger.run.is_running:
        return "running"
    abandoned = (state == "running" and clone == project.clone) or (state == "open" and ledger.local.driving)
    return "stalled" if abandoned else state


def rebuild_notes(project: Project, known: Mapping[str, dict[str, str]] = {}) -> None:
    """Write all the notes anew, from the records. `known` has those of the tasks that were just read, by name."""
    notes.rebuild(project, partial(_every_tasks_notes, known=known))


def _every_tasks_notes(project: Project, known: Mapping[str, dict[str, str]] = {}) -> Iterable[dict[str, str]]:
    def of_task(name: str) -> dict[str, str]:
        try:
            return notes_of(TaskLedger(project, name).load())
        except Broken:
            return {}

    return [*known.values(), *parallel.each(of_task, sorted(tips(project).keys() - known.keys()))]
