"""What the driver does while the worker works: it learns the base, warms a room, and answers `git loop check`."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from gitloop.agents.turn import Request
from gitloop.base.errors import LoopError, Stopped
from gitloop.checks import runner
from gitloop.checks.job_settings import JobSettings
from gitloop.checks.shortcuts import learned
from gitloop.core import tested
from gitloop.core.checks import applicable
from gitloop.core.records.task import JOB_OUTPUT, Checked
from gitloop.core.task import Task
from gitloop.ledger.evidence import Bundle
from gitloop.ledger.note_text import describe
from gitloop.ledger.tasks import TaskLedger
from gitloop.sandbox import requests
from gitloop.tasks import prompt, verify
from gitloop.worktrees import checkpoints
from gitloop.worktrees.worktree import Worktree

_POLL_SECONDS = 0.05
# A check that takes this many seconds is run on the base while the worker works.
_WORTH_A_HEAD_START = 1


@contextmanager
def serving(ledger: TaskLedger, task: Task, settings: JobSettings, request: Request) -> Iterator[Request]:
    """Yield the request with which a worker can ask for a verdict, for as long as the block lasts.

    A run on the base that is under way at its end may finish, since the verdict needs it. Any other is ended.
    """
    over, given_up = threading.Event(), threading.Event()
    desk = requests.Desk(settings.agent_state.with_name(f".check-{task.name}"))
    if not task.steps:
        request = request._replace(confinement=desk.open(request.confinement), env=desk.variables(request.env))

    def work() -> None:
        with suppress(Stopped, runner.SetupFailed):
            _learn_base(task, settings._replace(stopping=lambda: given_up.is_set() or settings.stopping()), over.is_set)
        answering = _Answering(
            ledger, task, desk, settings._replace(stopping=lambda: over.is_set() or settings.stopping())
        )
        while not over.wait(_POLL_SECONDS):
            if names := desk.waiting():
                answering.answer(names)

    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(work)
        working.add_done_callback(lambda _: desk.close())
        try:
            yield request
        except BaseException:
            given_up.set()
            raise
        finally:
            over.set()
        working.result()


def _learn_base(task: Task, settings: JobSettings, is_over: Callable[[], bool]) -> None:
    # Beside the worker's own tests, ours could disturb a server or folder that both use.
    if settings.shared or not settings.sandboxed:
        return
    for check in applicable(settings.policy, [], ()).values():
        if learned.of(settings.project, check.command).seconds >= _WORTH_A_HEAD_START and not is_over():
            runner.run_base(settings, task.base, check)


class _Answering:
    def __init__(self, ledger: TaskLedger, task: Task, desk: requests.Desk, settings: JobSettings) -> None:
        self.ledger, self.task, self.desk, self.settings = ledger, task, desk, settings
        # The work on which the whole checks last ran, and that which was last asked about.
        self.judged = self.asked = task.commit

    def answer(self, names: list[str]) -> None:
        try:
            reply = self._verdict()
        except LoopError as error:
            reply = {"verdict": None, "tested": None, "lines": [f"no verdict: {error.message}"]}
        self.desk.answer(names, reply)

    def _verdict(self) -> dict[str, Any]:
        project, task = self.ledger.project, self.task
        with self.desk.job_paused():
            snapshot = checkpoints.peek(Worktree(project, task.name), task)
        project.say(f"{task.name}: the worker asks for a check")
        settings = self.settings._replace(base=snapshot.base)
        is_repeated = project.store.tree(snapshot.commit) == project.store.tree(self.asked)
        self.asked = snapshot.commit
        tried_first = {} if is_repeated else applicable(settings.policy, [task], ())
        for name, check in tried_first.items():
            with suppress(runner.SetupFailed), settings.watch():
                if ran := runner.still_failing(settings, self.judged, snapshot.commit, check):
                    lines = [
                        prompt.failed_check(name, ran.outcome, ran.log),
                        "Only the tests that had failed were run.",
                    ]
                    return {"verdict": "verify-failed", "tested": None, "lines": [*lines, "verify-failed"]}
        bundle = Bundle(project, "check")
        checked = verify.foresee(task, snapshot, settings, bundle)
        self.judged = snapshot.commit if checked.trial else self.judged
        lines = [*_findings(checked, bundle), checked.verdict]
        return {"verdict": checked.verdict, "tested": tested.summary(checked.pieces), "lines": lines}


def _findings(checked: Checked, bundle: Bundle) -> Iterator[str]:
    texts = {path: data.decode(errors="replace") for path, data in bundle.files.items()}
    yield from checked.problems
    yield from (text for path, text in texts.items() if path.endswith(f"/{JOB_OUTPUT}"))
    for result in checked.failed:
        yield prompt.failed_check(result.name, result.outcome, texts[result.log])
    if checked.trial:
        yield f"Checks: {describe(checked.trial)}"
    yield from (f"A person must review this: {doubt}" for doubt in checked.test_changes)
    if checked.pieces:
        yield f"Tested: {tested.describe(checked.pieces, 20)}"
