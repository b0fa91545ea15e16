"""Handing tasks to a Dask cluster. Each of its workers runs in, or names with GIT_LOOP_CLONE, a clone of its own."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from threading import Lock

from gitloop.base import scheduler
from gitloop.base.errors import BadInput, LoopError, Refused
from gitloop.base.programs import call, own_command
from gitloop.core.task import PASSED
from gitloop.ledger.project import Project
from gitloop.ledger.remotes import Remote
from gitloop.ledger.tasks import TaskLedger
from gitloop.team.sync import refs_of, sync
from gitloop.unattended import alerts


def unit(name: str, options: Sequence[str]) -> dict[str, str]:
    """Run `git loop claim` on a worker of the cluster, and return what it printed."""
    done = call(own_command("claim", name, "--json", *options), cwd=Path(os.environ.get("GIT_LOOP_CLONE", ".")))
    reply: dict[str, str] = json.loads(done.stdout or "{}")
    return reply or {"error": done.stderr.decode(errors="replace")[-2000:], "hint": "look at that worker's clone"}


def run(project: Project, names: Sequence[str], address: str, options: Sequence[str]) -> dict[str, LoopError]:
    """Run these tasks on the cluster at `address`, each after those it builds on. Return the errors, by name."""
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise BadInput("--cluster needs Dask", "from git loop's source folder: make install EXTRAS=cluster") from error

    remote = Remote(project)
    ticket = os.urandom(8).hex()
    tasks = {task.id: task for task in (TaskLedger.named(project, name).load() for name in names)}
    errors: dict[str, LoopError] = {}
    watched = alerts.around(project, None)
    fetching = Lock()
    alerts.note_terminal(project, names)
    try:
        client = Client(address, timeout=15)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise Refused(f"no Dask scheduler answers at {address}", "start one: dask scheduler") from error

    def work(task_id: str) -> bool:
        name = tasks[task_id].name
        try:
            reply = client.submit(unit, name, [f"--ticket={ticket}", *options], key=f"{name}-{ticket}").result()
        except KilledWorker:
            reply = {"error": "every worker that took it died", "hint": f"git loop claim {name} --take-over"}
        project.say(f"{name}: {reply.get('state') or reply['error']}")
        if "error" in reply:
            errors[name] = Refused(f"{name}: {reply['error']}", reply["hint"])
        if watched:
            # The alert is about the task as this clone has it. The last sync reports a remote that is away.
            with fetching, suppress(Refused):
                sync(remote, only=refs_of([name]), send=False)
                ledger = TaskLedger(project, name)
                watched(ledger, ledger.load, lambda: False)
        return reply.get("state") in (*PASSED, "needs-review")

    with client:
        sync(remote)
        needs = {task.id: [after.partition("@")[2] for after in task.started.after] for task in tasks.values()}
        scheduler.run(needs, work, min(len(needs), 256))
    return errors | sync(remote).errors
