"""The files of a change, in the order in which they most need reading, and as a tree."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from gitloop.checks import guarded_files
from gitloop.core.paths import matcher
from gitloop.git import file_diffs
from gitloop.git.file_diffs import ChangedFile
from gitloop.git.store import FILE, GITLINK, LINK
from gitloop.ledger.project import Project
from gitloop.web.change.marks import Mark

# A file with more changed lines is loaded only when it is opened.
LARGE = 10_000

_is_lock = matcher(
    (
        *("*.lock", "*.lockb", "*.lockfile", "*-lock.json", "*.lock.json", "*-lock.yaml", "*.lock.hcl", "pylock.toml"),
        *("npm-shrinkwrap.json", "go.sum", "go.work.sum", "Package.resolved"),
    )
)
_is_generated = matcher(("*.min.js", "*.min.css", "*.js.map", "*.css.map", "*.pb.go", "*_pb2.py", "*_pb2_grpc.py"))
_is_prose = matcher(("*.md", "*.rst", "*.adoc"))
_MODES = {"100755": "executable", LINK: "symlink", GITLINK: "submodule", FILE: "plain file"}


@dataclass
class File:
    # Its place in git's order, by which the page asks for its lines.
    number: int
    changed: ChangedFile
    marks: Sequence[Mark]
    # Why it is shown closed, if it is.
    folded: str

    @property
    def path(self) -> str:
        return self.changed.path

    @property
    def lines(self) -> int:
        return self.changed.added + self.changed.removed

    @property
    def status(self) -> str:
        if self.changed.old is None:
            return "added"
        if self.changed.new is None:
            return "deleted"
        return "modified" if self.changed.old_path == self.path else "renamed"

    @property
    def content(self) -> str:
        """A text that changes whenever the file does. "Viewed" is said of it."""
        return "-".join(self.changed.new) if self.changed.new else "deleted"

    @cached_property
    def is_existing_test(self) -> bool:
        return bool(self.changed.old) and guarded_files.is_test(self.changed.old_path)

    @property
    def notes(self) -> list[str]:
        changed = self.changed
        notes = {"added": ["new"], "deleted": ["deleted"], "renamed": [f"renamed from {changed.old_path}"]}
        found = notes.get(self.status, [])
        if changed.new and changed.new.mode != (changed.old.mode if changed.old else FILE):
            found.append(f"{'now ' if changed.old else ''}{_MODES.get(changed.new.mode, changed.new.mode)}")
        if changed.is_binary:
            found.append("binary")
        return [*found, self.folded] if self.folded else found


def files(project: Project, old: str, new: str, base: str, marks: Mapping[str, Sequence[Mark]]) -> list[File]:
    """Return the files that differ, most important first. `base` says which are generated, so a change cannot."""
    listed = file_diffs.files(project, old, new)
    generated = file_diffs.attributes(project, base, [changed.path for changed in listed], "linguist-generated")
    found = [
        File(number, changed, marks.get(changed.path, ()), _why_folded(changed, generated.get(changed.path)))
        for number, changed in enumerate(listed)
    ]
    marked = {path: rank for rank, path in enumerate(marks) if any(mark.needs_reading for mark in marks[path])}

    def importance(file: File) -> tuple[bool, int, bool, bool, bool]:
        is_made = file.folded in ("lock file", "generated")
        is_aside = file.changed.is_binary or not file.lines or _is_prose(file.path)
        is_new_test = guarded_files.is_test(file.path) and not file.is_existing_test
        return is_made, marked.get(file.path, len(marks)), is_aside, is_new_test, file.is_existing_test

    return sorted(found, key=importance)


def _why_folded(changed: ChangedFile, generated: str | None) -> str:
    if generated in ("set", "true"):
        return "generated"
    if generated is None and _is_lock(changed.path):
        return "lock file"
    if generated is None and _is_generated(changed.path):
        return "generated"
    return "large" if changed.added + changed.removed > LARGE else ""


class Folder(NamedTuple):
    name: str
    folders: list["Folder"]
    files: list[File]


def tree(found: Collection[File], name: str = "", depth: int = 0) -> Folder:
    """Return the files by folder. A folder that holds only one other is joined with it."""
    inner: dict[str, list[File]] = {}
    here = []
    for file in sorted(found, key=lambda file: file.number):
        parts = file.path.split("/")
        if len(parts) > depth + 1:
            inner.setdefault(parts[depth], []).append(file)
        else:
            here.append(file)
    folders = [tree(inner[folder], folder, depth + 1) for folder in inner]
    if name and len(folders) == 1 and not here:
        return folders[0]._replace(name=f"{name}/{folders[0].name}")
    return Folder(name, folders, here)
