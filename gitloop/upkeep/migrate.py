"""Ending format 1's rules. No record is rewritten: an owner pins those that exist, and no further one counts."""

import tomlkit

from gitloop.base import parallel
from gitloop.base.errors import NewerFormat, Refused, Untrusted
from gitloop.core.stored import FORMAT
from gitloop.core.trust import BASELINE, PINNED
from gitloop.features import ledger
from gitloop.ledger import policies, remotes, tasks
from gitloop.ledger.ledger import MEMORY, Ledger
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import rebuild_notes
from gitloop.team import policy
from gitloop.team.revocation import ledger_tips
from gitloop.team.sync import sync


def migrate(project: Project) -> None:
    """Pin the format 1 records, and narrow the baseline to what the protected branches and tags now have of it."""
    project.signer("owner")
    project.consent.require()
    for remote in remotes.holders(project):
        sync(remote, send=False)  # What teammates have landed must be pinned too.
    if project.trust.migrated:
        return
    store = project.store
    trust = project.trust
    guarded = remotes.guarded_tips(project, trust.policy)
    if store.repository.is_shallow:
        raise Refused("this clone is shallow, and lacks the history from before init", "git fetch --unshallow")
    baseline: set[str] = set()
    for tip in filter(store.has, trust.baseline):
        if outside := store.between(tip, guarded):
            baseline |= {parent for oid in outside for parent in store.commit(oid).parents} - set(outside)
        else:
            baseline.add(tip)
    document = tomlkit.parse(trust.text())
    document["format"] = FORMAT
    files = {PINNED: ledger_tips(project), BASELINE: policies.lines(baseline)}
    policy.change(project, tomlkit.dumps(document), f"Migrate to format {FORMAT}", files)
    rebuild_notes(project)


def survey(project: Project) -> int:
    """Return the number of ledgers. Raise Untrusted if a record is of a newer format, or a ledger is broken."""
    project.trust  # noqa: B018 - a newer policy is refused here
    refs = [tasks.TASKS + name for name in sorted(tasks.tips(project))]
    refs += [ledger.FEATURES + name for name in ledger.names(project)]
    if project.store.ref(MEMORY) or project.seen(MEMORY):
        refs.append(MEMORY)

    def faults(ref: str) -> tuple[str | None, str | None]:
        reading = Ledger(project, ref).read()
        too_new = (str(error) for error in reading.bad.values() if isinstance(error, NewerFormat))
        return next(too_new, None), reading.fault

    found = dict(zip(refs, parallel.each(faults, refs), strict=True))
    for ref, (newer, _) in found.items():
        if newer:
            raise Untrusted(f"{ref}: {newer}", "upgrade git loop")
    for ref, (_, fault) in found.items():
        if fault:
            raise Untrusted(f"{ref}: {fault}", "git loop fsck --repair")
    return len(refs)
