"""One line of a report on a machine, a clone or a branch."""

from collections.abc import Callable
from typing import Literal, NamedTuple


class Finding(NamedTuple):
    area: str
    status: Literal["ok", "note", "problem", "fixed"]
    what: str
    hint: str = ""
    # What `doctor --fix` does about it.
    fix: Callable[[], object] | None = None


def fixable(area: str, what: str, fix: Callable[[], object]) -> Finding:
    return Finding(area, "problem", what, "git loop doctor --fix", fix)
