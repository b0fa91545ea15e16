"""The unit of work for more than one machine: claim a task, run it, and sync it.

A claim counts only once the remote has taken it, and the remote takes a record only on top of all that it has, so
of two machines that race, one wins. Whatever a machine records after its claim was taken over is left out of the fold.
"""

from gitloop.base import locks
from gitloop.base.errors import Refused
from gitloop.core.records.task import Claimed
from gitloop.core.task import Task
from gitloop.ledger.remotes import Remote
from gitloop.ledger.runs import Stop
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks import run
from gitloop.tasks.preflight import Permission
from gitloop.team.sync import ATTEMPTS, exchange, refs_of, sync
from gitloop.unattended import alerts


def work(remote: Remote, name: str, permission: Permission, stopping: Stop, *, ticket: str, take_over: bool) -> None:
    """Claim a task on the remote, run it here, and sync the result.

    A claim with the same `ticket` is taken over unasked: a scheduler repeats a unit only if its machine died.
    """
    for _ in range(ATTEMPTS):
        sync(remote, send=False)
        ledger = TaskLedger.named(remote.project, name)
        exchange(remote, refs_of([name]))
        task = ledger.load()
        again = bool(ticket and task.claim and task.claim.ticket == ticket)
        if again and task.state != "running":
            return
        _require_free(ledger, task, take_over or again)
        plans = run.prepare(remote.project, [name], permission)
        if plans[0].agent is None:
            return
        alerts.note_terminal(remote.project, [name])
        if _claim(remote, ledger, task, ticket):
            errors = run.run(plans, 1, stopping, alerts.around(remote.project, None))
            exchange(remote, refs_of([name]))
            for error in errors.values():
                raise error
            return
    raise Refused(f"{remote.name} would not take the claim on {name}", f"git loop sync {remote.name}")


def _require_free(ledger: TaskLedger, task: Task, take_over: bool) -> None:
    if task.state == "running" and task.clone != ledger.project.clone and not take_over:
        raise Refused(
            f"another clone is running {task.name}", f"if that machine is dead: git loop claim {task.name} --take-over"
        )


def _claim(remote: Remote, ledger: TaskLedger, task: Task, ticket: str) -> bool:
    """Push a claim, and return True if the remote and this clone both took it.

    It goes on top of the very state that was found free, so that it fails if anyone wrote since.
    """
    project = remote.project
    tip = task.history[-1].entry.oid
    with locks.hold(project.local / "sync.lock"):
        record = ledger.sign(Claimed(clone=project.clone, ticket=ticket), task.id, [tip])
        return remote.push({ledger.ref: record}, remote.known()) is None and ledger.publish(tip, record)
