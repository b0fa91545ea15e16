"""Bringing stored records to the current format. There has only ever been one, so all this can do is check."""

from gitloop.base.errors import NewerFormat, Untrusted
from gitloop.repo import features, many, tasks
from gitloop.repo.ledger import MEMORY, Ledger
from gitloop.repo.project import Project


def survey(project: Project) -> int:
    """The number of ledgers, once every record is known to be of a format that this release reads."""
    project.trust  # noqa: B018 - a newer policy is refused here
    refs = [tasks.TASKS + name for name in sorted(tasks.tips(project))]
    refs += [features.FEATURES + name for name in features.names(project)]
    refs += [MEMORY] if project.store.ref(MEMORY) or project.seen(MEMORY) else []

    def faults(ref: str) -> tuple[str | None, str | None]:
        reading = Ledger(project, ref).read()
        return next((str(each) for each in reading.bad.values() if isinstance(each, NewerFormat)), None), reading.fault

    found = dict(zip(refs, many.each(faults, refs), strict=True))
    for ref, (newer, _) in found.items():
        if newer:
            raise Untrusted(f"{ref}: {newer}", "upgrade git loop")
    for ref, (_, fault) in found.items():
        if fault:
            raise Untrusted(f"{ref}: {fault}", "git loop fsck --repair")
    return len(refs)
