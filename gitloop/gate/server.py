"""The gate on a server, which `--no-verify` cannot skip. It sees the pushed objects while they are in quarantine."""

from collections.abc import Iterable

from gitloop.base.errors import BadInput, Refused, Untrusted
from gitloop.core import sharing
from gitloop.core.gate import NOTHING, Update
from gitloop.core.task import Task
from gitloop.gate.history import History
from gitloop.gate.push import judge_updates, refuse_checkpoints, well_formed
from gitloop.git.store import Store
from gitloop.ledger import policies
from gitloop.ledger.evidence import EVIDENCE
from gitloop.ledger.ledger import Ledger
from gitloop.ledger.outgoing import holds_any
from gitloop.ledger.policies import Trust
from gitloop.ledger.project import Project
from gitloop.ledger.remotes import LOOP, SHARED
from gitloop.ledger.tasks import TASKS, WORK, TaskLedger

_SYNC = "git loop sync"


def pre_receive(project: Project, lines: Iterable[str]) -> None:
    """Raise unless the server may take the whole push, both its records and its branches."""
    rows = [line.split(" ", 2) for line in lines if line]
    if any(len(row) != 3 for row in rows):
        raise BadInput("that is not what git gives a pre-receive hook", "git push")
    store = project.store
    updates = well_formed(store, [Update(ref, old, new) for old, new, ref in rows])
    for ref, old, _ in updates:
        # The old value is the client's claim. With a false one, git would drop that update and apply the rest.
        if old != (store.ref(ref) or NOTHING):
            raise Refused(f"{ref} has moved", "fetch, and try again")
    # git follows a symbolic ref, such as a `master` that was left as another name for `main`.
    updates += [update._replace(ref=real) for update in updates if (real := store.real_name(update.ref)) != update.ref]
    records = [update for update in updates if update.ref.startswith(LOOP)]
    for ref, old, new in records:
        if not SHARED.fullmatch(ref):
            raise Refused(f"{ref} is not a ref that clones share", _SYNC)
        may_be_purged = ref.startswith((EVIDENCE, WORK))
        if store.peel(new) != new or not (old == NOTHING or may_be_purged or store.contains(new, old)):
            raise Refused(f"records are append-only, and this push would delete, rewind or replace {ref}", _SYNC)

    pending = {ref: new for ref, _, new in records}
    root = project.root
    tip = pending.get(policies.REF) or store.ref(policies.REF)
    if root is None or tip is None:
        raise Untrusted("this server has no policy yet", f"push the records first: {_SYNC}")
    trust = Trust(store, tip, root)
    for update in records:
        _require_sound(project, trust, update, pending)
    history = History(project, strict=True, trust=trust, pending=pending)
    refuse_checkpoints(history, updates, "refs/heads/")
    branches = store.refs("refs/heads/").items()
    known = [oid for ref, oid in branches if trust.policy.protects(ref.removeprefix("refs/heads/"))]
    judge_updates(history, updates, known)


def _require_sound(project: Project, trust: Trust, update: Update, pending: dict[str, str]) -> None:
    ref, _, new = update
    ledger = TaskLedger(project, ref.rpartition("/")[2], trust)
    if ref.startswith(TASKS):
        ledger.fold(ledger.read_at(new))
    elif ref.startswith((EVIDENCE, WORK)):
        tip = pending.get(ledger.ref) or project.store.ref(ledger.ref)
        task = ledger.fold(ledger.read_at(tip)) if tip else None
        is_kept = _keeps_work(project.store, task, update) if ref.startswith(WORK) else _keeps_evidence(ledger, update)
        if not is_kept:
            raise Refused(f"{ref} is append-only: it may only grow, or lose what an owner has purged", _SYNC)
    elif ref != policies.REF and (fault := Ledger(project, ref, trust).read_at(new).fault):
        raise Untrusted(f"{ref}: {fault}", _SYNC)


def _keeps_evidence(ledger: TaskLedger, update: Update) -> bool:
    """Return True if the update loses or changes no evidence but what was purged, and holds none of that."""
    _, old, new = update
    purged = ledger.evidence.purged
    files = ledger.evidence.files(new)
    before = ledger.evidence.files(old) if old != NOTHING else {}
    rewritten = old != NOTHING and not ledger.project.store.contains(new, old)
    kept = all(files.get(path) == item for path, item in before.items() if path not in purged)
    return kept and purged.isdisjoint(files) and not (rewritten and purged.isdisjoint(before))


def _keeps_work(store: Store, task: Task | None, update: Update) -> bool:
    """Return True if the update drops checkpoints only for a purge, and holds no purged one."""
    _, old, new = update
    purged = task.purged_checkpoints if task else set()
    if holds_any(store, new, purged):
        return False
    if old == NOTHING or store.contains(new, old):
        return True
    if task is None or not holds_any(store, old, purged):
        return False
    had = (commit for commit in sharing.commits(task) if store.contains(old, commit))
    return all(store.contains(new, oid) or holds_any(store, oid, purged) for oid in had)
