"""Which records a stolen key may still stand for: only those that prove the history which an owner knows to be good."""

from collections.abc import Sequence

from gitloop.base.errors import Refused
from gitloop.core.records.task import MergeAccepted
from gitloop.gate import ranges
from gitloop.gate.history import History
from gitloop.ledger import remotes
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TASKS, TaskLedger


def records_that_prove(project: Project, revisions: Sequence[str]) -> list[str]:
    """Return the newest record to honour of each task that covers the history of these commits.

    This clone's copy of a ledger comes before a remote's, which is read but not taken in.
    """
    tips = [ranges.resolve(project, revision) for revision in revisions]
    copies: list[remotes.Refs] = [{}]
    for remote in remotes.holders(project):
        try:
            copies.append(remote.fetch(evidence=False))
        except Refused as error:
            project.say(f"warning: only the records in this clone can be honoured, since {error.message}")
    found: dict[str, str] = {}
    for pending in copies:
        history = History(project, strict=False, pending=pending)
        judgements = [ranges.judge(history, tip, ()) for tip in tips]
        good = {oid for judged in judgements for oid in judged.covers}
        for name in {proof.task for judged in judgements for proof in judged.proofs} - found.keys():
            ledger = TaskLedger(project, name)
            for entry in ledger.read_at(pending.get(TASKS + name) or project.store.ref(TASKS + name)).good:
                # Such a record covers any commit that it names, and may have been added to an old task.
                if isinstance(entry.event, MergeAccepted) and not good.issuperset(entry.event.commits):
                    break
                found[name] = entry.oid
        if not any(judged.uncovered for judged in judgements):
            break
    return list(found.values())
