"""The secrets that lie in the user's checkout, untracked, and telling them from values that are public anyway."""

import os
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

from gitloop.base.secret_values import in_sensitive_file, named_secrets
from gitloop.core.paths import is_rebuilt, is_sensitive
from gitloop.git.program import Git
from gitloop.git.store import Store

# How much of one file is read.
_MOST_BYTES = 4 << 20
# Dependencies and build output, beside the folders that core/paths.py knows. What looks secret there is a fixture.
_SKIPPED = (".git", "vendor", "site-packages", "Pods", ".terraform", "build", "dist", "target", ".next")
_SETTINGS_FILE = r"(?i)\.(ya?ml|json|toml|ini|cfg|conf|properties|tfvars)$|^\.\w+rc$|settings|config|secret"


def find(git: Git) -> list[Path]:
    """Return every untracked sensitive file of this checkout, at any depth."""
    if git.checkout is None:
        return []
    untracked = git.items("ls-files", "-z", "--others", "--directory")
    return [file for path in untracked for file in _below(os.path.join(git.checkout, path.rstrip("/")))]


def _below(place: str) -> Iterator[Path]:
    if is_sensitive(os.path.basename(place), ()) and os.path.isfile(place):
        yield Path(place)
    if os.path.islink(place):
        return
    for folder, inner, files in os.walk(place):
        name = os.path.basename(folder)
        if name in _SKIPPED or "conda-meta" in inner or is_rebuilt(name, files.__contains__):
            inner.clear()
        else:
            sensitive = (Path(folder, file) for file in files if is_sensitive(file, ()))
            yield from filter(Path.is_file, sensitive)


def env_files_left_out(git: Git, found: Iterable[Path], included: Container[str]) -> list[tuple[str, Path]]:
    """Return the .env files among those `found` in this checkout of which jobs get no copy, each with its path."""
    root = git.checkout
    paths = {file.relative_to(root).as_posix(): file for file in found if root and root in file.parents}
    return [(path, file) for path, file in paths.items() if file.name.startswith(".env") and path not in included]


def values(sensitive: Iterable[Path], included: Mapping[str, Path]) -> dict[str, str]:
    """Return each secret in these files, with its source. Every job gets the included ones, so any settings count."""
    found: dict[str, str] = {}
    for path, file in included.items():
        if re.search(_SETTINGS_FILE, file.name) and set(path.split("/")).isdisjoint((*_SKIPPED, "node_modules")):
            found |= dict.fromkeys(named_secrets(_read(file)), f"a value from {file.name}")
    for file in sensitive:
        found |= dict.fromkeys(in_sensitive_file(file.name.lower(), _read(file)), f"a value from {file.name}")
    return found


def _read(file: Path) -> str:
    if not (file.is_file() and os.access(file, os.R_OK)):
        return ""  # Then no job can read it either.
    with file.open(encoding="utf-8-sig", errors="replace") as opened:
        return opened.read(_MOST_BYTES)


@cache
def held_by(store: Store, tree: str | None) -> Callable[[str], bool]:
    """Return a test for whether a value is public: the files of this tree or commit hold it, or it is a commit's id."""

    @cache
    def is_public(value: str) -> bool:
        if re.fullmatch("[0-9a-f]{20,40}", value) and store.peel(value):
            return True
        # git grep would take each of several lines for a pattern of its own.
        if tree is None or "\n" in value:
            return False
        git = Git(store.path)
        if git.call("grep", "--quiet", "--fixed-strings", "-f", "-", tree, stdin=os.fsencode(value)).returncode == 0:
            return True
        return value in git.run("ls-tree", "-r", "-z", "--name-only", tree)

    return is_public
