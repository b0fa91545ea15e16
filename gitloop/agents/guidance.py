"""The project's own instructions for agents, as the base commit has them. A worker's edits to them change nothing."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from gitloop.git.repository import Repository
from gitloop.git.store import LINK, Item

# Claude Code follows imports this deep, and git links no deeper.
_DEPTH = 5


class BaseFiles:
    """The files of one commit, read through any links."""

    def __init__(self, repository: Repository, commit: str) -> None:
        self._store = repository.store
        self._commit = commit
        # Where the user keeps their own, untracked instructions.
        self.users_checkout: Path | None = repository.user_checkout.checkout

    @cached_property
    def _files(self) -> dict[str, Item]:
        return self._store.files(self._store.tree(self._commit))

    def _followed(self, path: str) -> str:
        for _ in range(_DEPTH):
            item = self._files.get(path)
            if not item or item.mode != LINK:
                break
            target = self._store.read(item.oid).decode(errors="replace")
            path = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
        return path

    def read(self, path: str) -> bytes | None:
        return self._store.content(self._files.get(self._followed(path)))

    def named(self, name: str) -> list[str]:
        return [path for path in self._files if posixpath.basename(path) == name]

    def under(self, folder: str, depth: int = 0) -> Iterator[tuple[str, bytes]]:
        """Yield each file in a folder, by its path from there."""
        prefix = f"{self._followed(folder)}/"
        for path in [path for path in self._files if path.startswith(prefix)]:
            inner = path.removeprefix(prefix)
            if (content := self.read(path)) is not None:
                yield inner, content
            elif depth < _DEPTH:
                yield from ((f"{inner}/{name}", content) for name, content in self.under(path, depth + 1))

    def with_imports(self, path: str, depth: int = 0) -> Iterator[tuple[str, bytes]]:
        """Yield a file, and those that it imports with `@path`."""
        content = self.read(path)
        if content is not None and depth <= _DEPTH:
            yield path, content
            for name in imports(content.decode(errors="replace")):
                yield from self.with_imports(
                    posixpath.normpath(posixpath.join(posixpath.dirname(path), name)), depth + 1
                )


def imports(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"(?<!\S)@([^\s#]+)", text)))
