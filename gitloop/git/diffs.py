"""A change, as people read it."""

import os

from gitloop.base.text import printable
from gitloop.git.program import Git
from gitloop.git.repository import Repository
from gitloop.git.store import Change

LIMIT = 16 * 2**20
CUT = f"[the diff is over {LIMIT >> 20} MiB, and is cut here]\n"


def one_row(path: str) -> str:
    """Escape a file's name for a list. It may hold a line break, and must not pass for two rows."""
    return printable(path.replace("\r", "\\r").replace("\n", "\\n"))


def changed_files(changes: dict[str, Change]) -> str:
    return "".join(f"{_status_letter(change)} {one_row(path)}\n" for path, change in changes.items())


def _status_letter(change: Change) -> str:
    if change.old is None:
        return "A"
    return "D" if change.new is None else "M"


def diff(repository: Repository, base: str, commit: str, *form: str) -> str:
    # Plumbing, with no checkout or index to read attributes from, so that a change cannot hide its own lines.
    settings = ("-c", "core.quotePath=false", "-c", "core.bigFileThreshold=8m")
    no_index = {"GIT_INDEX_FILE": str(repository.local / "no-index")}
    text = Git(repository.store.path).run(
        *settings, "diff-tree", *(form or ["--patch"]), "-r", "-M", base, commit, env=no_index, most=LIMIT
    )
    # Whole lines only: half a secret would not be recognised.
    return text if len(os.fsencode(text)) <= LIMIT else text[: text.rfind("\n") + 1] + CUT
