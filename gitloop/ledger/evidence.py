"""The files that manifests name, under refs/loop/evidence/NAME."""

import hashlib
import os
from collections.abc import Callable, Iterable

from gitloop.base.errors import BadInput, Untrusted
from gitloop.base.text import listing, printable
from gitloop.core.records.task import JOB_OUTPUT, File
from gitloop.git.store import FILE, TREE, Item
from gitloop.ledger import signed_commits
from gitloop.ledger.project import Project

EVIDENCE = "refs/loop/evidence/"
FILE_LIMIT = 20 * 2**20
# Files and folders, for one task.
ENTRY_LIMIT = 100_000
_LONGEST_PATH = 1000
_CUT = b"\n[cut here]\n"


class Bundle:
    """Evidence for one record, redacted as it is added. Its folder's name is unique even across clones."""

    def __init__(self, project: Project, label: str) -> None:
        self.project = project
        self.folder = f"{label}-{os.urandom(2).hex()}"
        self.files: dict[str, bytes] = {}

    def add(self, name: str, content: str | bytes) -> str:
        """Add a file, and return its path in the evidence. Past the limit, text is cut, and bytes are refused."""
        redactor = self.project.redactor
        if isinstance(content, str):
            redacted = redactor.text(content[: FILE_LIMIT + redactor.reach], end=FILE_LIMIT)
            data = redacted.encode(errors="surrogateescape")
            if max(len(data), len(content)) > FILE_LIMIT:
                data = data[: FILE_LIMIT - len(_CUT)] + _CUT
        elif len(content) > FILE_LIMIT:
            data = content  # It is refused below, so there is no need to redact it.
        else:
            data = redactor.text(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        if len(data) > FILE_LIMIT:
            raise BadInput(
                f"{name} is larger than the {FILE_LIMIT >> 20} MiB that evidence may be", "use a smaller file"
            )
        path = f"{self.folder}/{printable(name)}"
        self.files[path] = data
        return path

    def with_output(self, output: str) -> "Bundle":
        """Add what a failing job printed, if anything."""
        if output:
            self.add(JOB_OUTPUT, output)
        return self

    @property
    def manifest(self) -> tuple[File, ...]:
        return tuple(describe(path, data) for path, data in self.files.items())


def describe(path: str, data: bytes) -> File:
    return File(path=path, sha256=hashlib.sha256(data).hexdigest(), size=len(data))


class Evidence:
    def __init__(self, project: Project, name: str) -> None:
        self.project = project
        self.store = project.store
        self.ref = EVIDENCE + name
        # Files that an owner removed on purpose. The task's ledger sets this whenever it is read.
        self.purged: set[str] = set()

    def add(self, bundle: Bundle) -> None:
        self.put({path: Item(FILE, self.store.write(data)) for path, data in bundle.files.items()}, bundle.folder)

    def put(self, items: dict[str, Item], message: str) -> None:
        signer, key = self.project.signer("verifier", "supervisor", "auditor")

        def extended(tip: str | None) -> str:
            tip = tip and self.store.peel(tip)
            tree = self.store.edit(self.store.tree(tip) if tip else None, items)
            parents = [tip] if tip else []
            return signed_commits.write(self.store, signer, key.name, tree, parents, f"Evidence: {message}")

        self.update(extended)

    def update(self, change: Callable[[str | None], str | None]) -> str | None:
        tip = self.store.update(self.ref, change)
        self.project.see(self.ref, tip)
        return tip

    def read(self, file: File, commit: str | None = None) -> bytes | None:
        """Return the file's content, only if it is exactly what the manifest says."""
        commit = commit or self.store.ref(self.ref)
        try:
            item = self._item(commit, file.path) if commit else None
            data = self.store.content(item) if item and self.store.size(item.oid) == file.size <= FILE_LIMIT else None
        except Exception:  # libgit2 reports a missing or damaged object in several ways
            return None
        return data if data is not None and describe(file.path, data) == file else None

    def _item(self, commit: str, path: str) -> Item | None:
        found: Item | None = Item(TREE, signed_commits.Signed(self.store, commit).tree)
        for name in path.split("/"):
            found = signed_commits.entries(self.store, found.oid).get(name) if found and found.mode == TREE else None
        return found

    def files(self, commit: str) -> dict[str, Item]:
        """Return a commit's files, by path. Raise if they are past the limits.

        The commit may have come from anywhere, and a few small trees can name a billion files.
        """
        found: dict[str, Item] = {}
        count = 0
        try:
            folders = [("", signed_commits.Signed(self.store, commit).tree)]
            for prefix, tree in folders:
                entries = signed_commits.entries(self.store, tree)
                count += len(entries)
                if count > ENTRY_LIMIT or any(len(prefix + name) > _LONGEST_PATH for name in entries):
                    raise ValueError(f"it has over {ENTRY_LIMIT:,} files, or a path over {_LONGEST_PATH:,} characters")
                folders += [(f"{prefix}{name}/", item.oid) for name, item in entries.items() if item.mode == TREE]
                found |= {prefix + name: item for name, item in entries.items() if item.mode != TREE}
        except ValueError as error:
            raise Untrusted(f"{self.ref} cannot be read at {commit[:7]}: {error}", "git loop fsck") from error
        return found

    def text(self, manifest: Iterable[File], path: str) -> str:
        """Return a file's text for people and prompts, never for a decision. A missing file gives a placeholder."""
        data = next((self.read(file) for file in manifest if file.path == path), None)
        return "[this evidence file is not in this clone]" if data is None else data.decode(errors="replace")

    def output(self, file: File | None) -> str:
        """Return what a failing job printed, or nothing if that stayed in another clone."""
        data = self.read(file) if file else None
        return (data or b"").decode(errors="replace")

    def faults(self, manifest: Iterable[File]) -> list[File]:
        """Return the manifest's files that are missing or changed, other than those that were purged."""
        return [file for file in manifest if file.path not in self.purged and self.read(file) is None]

    def versions(self) -> list[str]:
        """Return every commit of the evidence that this clone has had, newest first. Some may be missing."""
        tips = dict.fromkeys(filter(None, (self.store.ref(self.ref), self.project.seen(self.ref))))
        return [oid for tip in tips for oid, _ in reversed(signed_commits.ancestry(self.store, tip))]

    def damaged(self, manifest: Iterable[File]) -> list[File]:
        """Return the faults, less the files that another clone made and has not shared with this one."""
        store = self.store
        faults = self.faults(manifest)
        versions = self.versions() if faults else []
        if not all(map(store.peel, versions)):
            return faults
        return [file for file in faults if any(store.item(store.tree(oid), file.path) for oid in versions)]

    def require(self, manifest: Iterable[File]) -> None:
        if faults := self.faults(manifest):
            message = f"evidence is missing or changed: {listing(file.path for file in faults)}"
            raise Untrusted(message, "git loop fsck --repair (or, if another clone made it: git loop sync)")
