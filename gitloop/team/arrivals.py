"""Taking in thousands of tasks that this clone never had, as when it joins. Each is verified once, in parallel."""

from collections.abc import Collection

from gitloop.base import parallel
from gitloop.base.text import is_name
from gitloop.git import packed_refs
from gitloop.ledger import tasks
from gitloop.ledger.evidence import EVIDENCE
from gitloop.ledger.note_text import notes_of
from gitloop.ledger.project import Project
from gitloop.ledger.remotes import Refs
from gitloop.ledger.tasks import TASKS, WORK, Broken, TaskLedger

_PREFIXES = (TASKS, WORK, EVIDENCE)


def take_in(project: Project, ours: Refs, theirs: Refs, ledgers: Collection[str]) -> dict[str, dict[str, str]]:
    """Take in those of these ledgers that need no joining, repair or purge, if they are many. Return their notes."""
    if len(ledgers) * len(_PREFIXES) < packed_refs.WORTH_PACKING:
        return {}
    had = tasks.tips(project)
    names = [ref.removeprefix(TASKS) for ref in sorted(ledgers) if ref.startswith(TASKS) and ref in theirs]
    new = [name for name in names if is_name(name) and name not in had and not _refs(name, ours)]

    def notes_if_sound(name: str) -> dict[str, str] | None:
        ledger = TaskLedger(project, name)
        try:
            task = ledger.fold(ledger.read_at(theirs[ledger.ref]))
        except Broken:
            return None
        are_commits = all(project.store.peel(tip) == tip for tip in _refs(name, theirs).values())
        return notes_of(task) if are_commits and not task.purged and not task.purged_checkpoints else None

    read = zip(new, parallel.each(notes_if_sound, new), strict=True)
    sound = {name: notes for name, notes in read if notes is not None}
    refs = {ref: tip for name in sound for ref, tip in _refs(name, theirs).items()}
    if not refs or not packed_refs.create(project.store, refs):
        return {}
    for prefix in (TASKS, EVIDENCE):
        project.see_all(prefix, {name: refs[prefix + name] for name in sound if prefix + name in refs})
    return sound


def _refs(name: str, among: Refs) -> Refs:
    return {prefix + name: among[prefix + name] for prefix in _PREFIXES if prefix + name in among}
