"""A project's files as detection sees them, and what it finds for one language."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from gitloop.checks.manifests import Table, table

_ASIDE = r"(?i)[.-].*|(doc|example|sample|demo|test|fixture|template)s?|bench\w*|vendor|third.party"


class Files(NamedTuple):
    files: Collection[str]
    read: Callable[[str], str]
    which: Callable[[str], str | None]
    # The commands that the project's CI runs in this folder, or None if it has no CI.
    ci: str | None = None

    def text(self, *paths: str) -> str:
        return "\n".join(self.read(path) for path in paths if path in self.files)

    def table(self, path: str, *keys: str) -> Table:
        return table(path, self.text(path).encode(), *keys)

    def matching(self, pattern: str) -> list[str]:
        return sorted(filter(re.compile(pattern).fullmatch, self.files))

    def inside(self, folder: str, ci: str | None) -> "Files":
        files = {path.removeprefix(f"{folder}/") for path in self.files if path.startswith(f"{folder}/")}
        return Files(files, lambda path: self.read(f"{folder}/{path}"), self.which, ci)

    def folders_with(self, pattern: str) -> list[str]:
        """Return the folders, two deep at most, that hold such a file and may be a part of the product."""
        folders = {path.rpartition("/")[0] for path in self.matching(rf"[\w.-]+(/[\w.-]+)?/({pattern})")}
        return sorted(folder for folder in folders if not any(re.fullmatch(_ASIDE, name) for name in folder.split("/")))

    def makefile(self) -> str:
        return self.text(*self.matching("GNUmakefile|[Mm]akefile"))


class Suite(NamedTuple):
    name: str
    check: str
    setup: str | None
    # How a Makefile would run the same tests, and the variables that it then needs.
    runner: str
    variables: str = ""
    # Lint, types and the like, by name.
    others: Mapping[str, str] = {}
