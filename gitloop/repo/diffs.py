"""A change, as people read it."""

from gitloop.model.text import printable
from gitloop.repo.project import Project
from gitloop.repo.store import Change


def changed_files(changes: dict[str, Change]) -> str:
    letters = ("A" if old is None else "D" if new is None else "M" for old, new in changes.values())
    return "".join(f"{letter} {printable(path)}\n" for letter, path in zip(letters, changes, strict=True))


def diff(project: Project, base: str, commit: str, form: str = "--patch") -> str:
    # Plumbing: no setting, and no attribute that the change itself brings, can hide a line from the auditor.
    return project.git.run(
        "-c", "core.quotePath=false", "-c", "core.bigFileThreshold=8m", "diff-tree", form, "-r", "-M", base, commit
    )
