"""The signed notes under refs/loop/notes, which stock git reads through the symbolic ref refs/notes/loop."""

from collections.abc import Callable, Iterable, Mapping

from gitloop.core.task import Task
from gitloop.git.hooks import NOTES
from gitloop.git.store import FILE, Item
from gitloop.ledger import signed_commits
from gitloop.ledger.note_text import named, notes_of
from gitloop.ledger.project import Project

REF = "refs/loop/notes"
ALIAS = NOTES

# Gives each task's paragraphs, by commit.
EveryTask = Callable[[Project], Iterable[Mapping[str, str]]]


def _path(commit: str) -> str:
    return f"{commit[:2]}/{commit[2:]}"


def _text(paragraphs: Iterable[str]) -> str:
    return "\n\n".join(sorted(paragraphs))


def _decoded(project: Project, note: Item | None) -> str:
    return (project.store.content(note) or b"").decode(errors="replace").strip()


def read(project: Project, commit: str, tip: str | None = None) -> str:
    store = project.store
    tip = tip or store.ref(REF)
    return _decoded(project, store.item(store.tree(tip), _path(commit))) if tip and store.peel(tip) else ""


def stored(project: Project) -> dict[str, str]:
    """Return every note as it is stored, by commit."""
    store = project.store
    tip = store.ref(REF)
    files = store.files(store.tree(tip)) if tip and store.peel(tip) else {}
    return {path.replace("/", ""): _decoded(project, item) for path, item in files.items()}


def is_diverted(project: Project) -> bool:
    """Return True if `git log` shows some other ref's notes under our name."""
    alias = project.store.repository.references.get(ALIAS)
    return alias is not None and alias.target != REF


def expected(of_each_task: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """Return every note as it should be, by commit, given each task's paragraphs."""
    paragraphs: dict[str, list[str]] = {}
    for of_task in of_each_task:
        for commit, paragraph in of_task.items():
            paragraphs.setdefault(commit, []).append(paragraph)
    return {commit: _text(of_commit) for commit, of_commit in paragraphs.items()}


def is_ours(project: Project, tip: str | None) -> bool:
    """Return True if our machine key signed `tip`, or one that we have since retired."""
    try:
        signer = signed_commits.Signed(project.store, tip).signer() if tip else None
    except ValueError:
        return False
    if signer == project.machine.public:
        return True
    if signer is None:
        return False
    from gitloop.ledger import keys

    return keys.load("machine", lambda public: public == signer).public == signer


def refresh(project: Project, name: str, load: Callable[[], Task], also: Iterable[str], every: EveryTask) -> None:
    """Bring one task's paragraphs up to date. `also` names commits that it may no longer speak of."""

    def updated(tip: str | None) -> str:
        if not is_ours(project, tip):
            # Signing on top of it would vouch for whatever `git notes` wrote there.
            return _rebuilt(project, every)
        ours = notes_of(load())
        texts = {}
        for commit in {*ours, *also}:
            before = read(project, commit, tip).split("\n\n")
            paragraphs = [paragraph for paragraph in before if named(paragraph) not in ([], [name])]
            if commit in ours:
                paragraphs.append(ours[commit])
            texts[commit] = _text(paragraphs)
        return _commit(project, tip, texts, f"Notes of {name}")

    project.store.update(REF, updated)


def rebuild(project: Project, every: EveryTask) -> None:
    project.store.update(REF, lambda tip: _rebuilt(project, every))
    project.store.repository.create_reference_symbolic(ALIAS, REF, True)


def _rebuilt(project: Project, every: EveryTask) -> str:
    return _commit(project, None, expected(every(project)), "Notes, from the records")


def _commit(project: Project, parent: str | None, texts: Mapping[str, str], message: str) -> str:
    store = project.store
    if len(texts) > 200:
        _write_in_one_pack(project, (f"{text}\n".encode() for text in texts.values() if text))
    edits = {_path(oid): Item(FILE, store.write(f"{text}\n".encode())) if text else None for oid, text in texts.items()}
    tree = store.edit(store.tree(parent) if parent else None, edits)
    key = project.policy.holder(project.machine.public)
    name = key.name if key else "machine"
    parents = [parent] if parent else []
    return signed_commits.write(store, project.machine, name, tree, parents, message)


def _write_in_one_pack(project: Project, blobs: Iterable[bytes]) -> None:
    """Store many blobs with one flush to disk. Writing one of them again then costs nothing."""
    project.git.run(
        "fast-import", "--quiet", stdin=b"".join(b"blob\ndata %d\n%s" % (len(blob), blob) for blob in blobs)
    )
