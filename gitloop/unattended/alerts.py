"""Telling a person that a task needs them, in the ways that their git config asks for.

Each run of a task has a watcher, a process of its own. So a driver that dies raises an alert too, an alert outlives
the terminal, and a slow command of the user's holds up no task.
"""

import html
import json
import os
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from gitloop.base import clock, locks
from gitloop.base.errors import BadInput, LoopError
from gitloop.base.programs import call, detach, own_command, ready
from gitloop.base.terminal import open_terminal, terminal_name
from gitloop.base.text import is_name, one_line, printable
from gitloop.core.task import Task
from gitloop.ledger.local_state import LocalState
from gitloop.ledger.project import Project
from gitloop.ledger.runs import Stop
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks import status
from gitloop.tasks.status import View

if TYPE_CHECKING:
    from gitloop.tasks.run import Wrapper

LONGEST_REPEAT = 24 * 3600
_FEATURE = ".feature-"
_APPLESCRIPT = ("on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run")


class AlertSettings(NamedTuple):
    ways: frozenset[str]
    command: str | None
    # Seconds between repeats.
    repeat: float | None

    @classmethod
    def of(cls, project: Project) -> "AlertSettings":
        ways = frozenset(" ".join(project.config.get("loop.alert", ())).lower().replace(",", " ").split())
        if unknown := ways - {"bell", "desktop"}:
            raise BadInput(
                f"loop.alert takes bell and desktop, not {min(unknown)!r}",
                'git config --replace-all loop.alert "bell desktop"',
            )
        typed = project.setting("loop.alertrepeat")
        repeat = clock.seconds(typed) if typed else None
        if typed and (repeat or 0) < 1:
            raise BadInput(f"loop.alertRepeat is a time such as 5m, not {typed!r}", "git config loop.alertRepeat 5m")
        return cls(ways, project.setting("loop.alertcommand"), repeat)

    @property
    def any(self) -> bool:
        """True if some alert is set up."""
        return bool(self.ways or self.command)


def note_terminal(project: Project, names: Sequence[str]) -> None:
    """Remember the terminal on which these tasks' bell is to ring.

    A detached run has no terminal, so the command that begins the run calls this.
    """
    if "bell" in AlertSettings.of(project).ways:
        for name in names:
            LocalState(project, name).terminal = terminal_name()


def around(project: Project, inner: "Wrapper | None") -> "Wrapper | None":
    """Return a wrapper that sets a watcher on each task as its run begins, and then calls `inner`."""
    if not AlertSettings.of(project).any:
        return inner

    def watched(ledger: TaskLedger, go: Callable[[], Task], told_to_stop: Stop) -> Task:
        _set_watcher(_Subject(project, ledger.name))
        return inner(ledger, go, told_to_stop) if inner else go()

    return watched


def note_feature_terminal(project: Project, name: str) -> None:
    note_terminal(project, [_FEATURE + name])


def about_feature(project: Project, name: str, *, detached: bool = False) -> None:
    """Set a watcher on a feature whose run has ended. Its tasks raise no alerts of their own."""
    if AlertSettings.of(project).any:
        if not detached:
            note_feature_terminal(project, name)
        _set_watcher(_Subject(project, _FEATURE + name))


class _Subject:
    """The task or feature that a watcher is set on.

    `key` is a task's name, or a feature's after a prefix that no task's name can have.
    """

    def __init__(self, project: Project, key: str) -> None:
        self.project = project
        self.key = key
        self.name = key.removeprefix(_FEATURE)
        self.folder = project.local / "run" / key
        self.is_task = key == self.name

    def busy(self) -> bool:
        return self.is_task and TaskLedger(self.project, self.name).run.is_busy

    def tip(self) -> str | None:
        return self.project.store.ref(f"refs/loop/{'tasks' if self.is_task else 'features'}/{self.name}")

    def alert(self, settings: AlertSettings) -> bool:
        """If it needs a person, send an alert and return True."""
        from gitloop.features import views

        view = status.view if self.is_task else views.view
        shown = view(self.project, self.name)
        if not (status.needs_someone(shown) if self.is_task else shown["group"] == "needs-you"):
            return False
        for fault in send(self.project, shown, settings, LocalState(self.project, self.key).terminal):
            self.project.say(fault)
        return True


def _set_watcher(subject: _Subject) -> None:
    project = subject.project
    subject.folder.mkdir(parents=True, exist_ok=True)
    watcher = own_command("alert", "--watch", subject.key)
    detach(watcher, project.user_checkout.checkout or project.store.path, subject.folder / "alert.log")


def watch(project: Project, key: str) -> None:
    """Wait until the subject is idle, then alert if it needs a person. A newer watcher of it ends this one."""
    if not is_name(key.removeprefix(_FEATURE)):
        raise BadInput("only a run sets a watcher", "git loop alert --test")
    subject = _Subject(project, key)
    settings = AlertSettings.of(project)
    token = os.urandom(8).hex()

    def ours() -> bool:
        return LocalState(project, key).alert == token

    unsent = subject.folder / f"alert-{token}.lock"
    with locks.hold(unsent):
        LocalState(project, key).alert = token
        ready()
        while subject.busy() and ours():
            time.sleep(0.2)
        tip = subject.tip()
        ends = time.time() + LONGEST_REPEAT
        alerted = ours() and subject.alert(settings)
        unsent.unlink(missing_ok=True)
    due = time.time() + (settings.repeat or 0)
    # Any new record is someone's answer.
    while alerted and settings.repeat and ours() and subject.tip() == tip and due < ends:
        if time.time() >= due:
            alerted = subject.alert(settings)
            due = time.time() + settings.repeat
        time.sleep(0.5)
    if ours():
        LocalState(project, key).alert = None


def send(project: Project, task: View, settings: AlertSettings, terminal: str | None) -> list[str]:
    """Send one alert in each way that is set up, and return what went wrong.

    The task's words are only ever arguments, variables and input, never shell.
    """
    title = f"git loop: {task['name']} is {task['state']}"
    reason = one_line(task["reason"] or task["goal"], 200)
    programs = {}
    if "bell" in settings.ways and terminal:
        with suppress(OSError):  # That terminal was closed.
            descriptor = open_terminal(terminal)
            with open(descriptor, "wb", 0) as screen:
                if screen.isatty():
                    screen.write(b"\a")
    if "desktop" in settings.ways:
        programs["the desktop notice"] = _notice(title, f"{reason}\n{task['next_command']}")
    if settings.command:
        programs["loop.alertCommand"] = ["/bin/sh", "-c", settings.command]
    words = {
        "NAME": task["name"],
        "STATE": task["state"],
        "REASON": reason,
        "NEXT": task["next_command"],
        "TITLE": title,
    }
    env = {f"LOOP_{key}": printable(text) for key, text in words.items()}
    faults = []
    for what, argv in programs.items():
        try:
            done = call(argv, env=env, stdin=json.dumps(task).encode())
            if done.returncode:
                faults.append(f"{what} failed (exit {done.returncode}): {done.stderr.decode(errors='replace')[-500:]}")
        except LoopError as error:
            faults.append(f"{what} failed: {error.message}")
    return [fault.rstrip(": \n") for fault in faults]


def _notice(title: str, body: str) -> list[str]:
    """Return the command that shows a desktop notice."""
    if sys.platform == "darwin" and not shutil.which("notify-send"):
        return ["osascript", *(word for line in _APPLESCRIPT for word in ("-e", line)), title, body]
    # A notification server reads the body as markup.
    return ["notify-send", "--app-name=git loop", "--", title, html.escape(body, quote=False).replace("\\", "\\\\")]


def send_test(project: Project) -> list[str]:
    """Send a test alert, and return what went wrong."""
    settings = AlertSettings.of(project)
    if not settings.any:
        raise BadInput("no alert is set up", 'git config loop.alert "bell desktop"')
    task = {"name": "example", "state": "verified", "reason": "This is a test.", "next_command": "git loop status"}
    return send(project, task, settings, terminal_name())


def dismiss(project: Project, names: Sequence[str]) -> list[str]:
    """End the alerts that repeat. A running task keeps its watcher, whose alert is still to come."""
    watched = (_Subject(project, path.parent.name) for path in project.local.glob("run/*/alert"))
    ringing = [subject for subject in watched if (not names or subject.name in names) and not subject.busy()]
    for subject in ringing:
        LocalState(project, subject.key).alert = None
    return sorted(subject.name for subject in ringing)


def wait_until_sent(project: Project, seconds: float = 30) -> None:
    """Wait until the watchers of idle tasks and features have sent their alerts.

    This is for a caller, such as a CI job, whose end takes the watchers with it.
    """
    ends = time.monotonic() + seconds
    for lock in project.local.glob("run/*/alert-*.lock"):
        subject = _Subject(project, lock.parent.name)
        while locks.holder(lock) is not None and not subject.busy() and time.monotonic() < ends:
            time.sleep(0.05)
