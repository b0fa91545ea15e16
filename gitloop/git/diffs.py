"""A change, as people read it."""

import os

from gitloop.base.text import printable
from gitloop.git.program import Git
from gitloop.git.repository import Repository
from gitloop.git.store import Change

LIMIT = 16 * 2**20
CUT = f"[the diff is over {LIMIT >> 20} MiB, and is cut here]\n"


def one_row(path: str) -> str:
    """A file's name may hold a line break, and must not pass for two rows of a list."""
    return printable(path.replace("\r", "\\r").replace("\n", "\\n"))


def changed_files(changes: dict[str, Change]) -> str:
    letters = ("A" if old is None else "D" if new is None else "M" for old, new in changes.values())
    return "".join(f"{letter} {one_row(path)}\n" for letter, path in zip(letters, changes, strict=True))


def diff(repository: Repository, base: str, commit: str, form: str = "--patch") -> str:
    # Plumbing, with no checkout or index to read attributes from, so that a change cannot hide its own lines.
    settings = ("-c", "core.quotePath=false", "-c", "core.bigFileThreshold=8m")
    no_index = {"GIT_INDEX_FILE": str(repository.local / "no-index")}
    text = Git(repository.store.path).run(
        *settings, "diff-tree", form, "-r", "-M", base, commit, env=no_index, most=LIMIT
    )
    # Whole lines only: half a secret would not be recognised.
    return text if len(os.fsencode(text)) <= LIMIT else text[: text.rfind("\n") + 1] + CUT
