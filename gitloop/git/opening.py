"""Opening a repository with libgit2, or saying why it cannot be."""

import os
import shlex
from pathlib import Path

import pygit2
from pygit2.enums import Option, RepositoryOpenFlag

from gitloop.base.errors import BadInput
from gitloop.base.programs import call


def open_repository(start: str | Path | None, asked_in: str | Path | None = None) -> pygit2.Repository:
    # Older partial clones are marked with an extension, and the store sees to their missing objects.
    pygit2.option(Option.SET_EXTENSIONS, ["partialclone"], 1)
    flags = RepositoryOpenFlag.DEFAULT if start else RepositoryOpenFlag.FROM_ENV
    try:
        return pygit2.Repository(str(start or os.environ.get("GIT_DIR", ".")), flags)
    except pygit2.GitError as error:
        why = str(error).lower()
        if "not owned" in why and pygit2.option(Option.GET_OWNER_VALIDATION):
            _require_safe(asked_in or start)
            pygit2.option(Option.SET_OWNER_VALIDATION, False)
            try:
                return open_repository(start)
            finally:
                pygit2.option(Option.SET_OWNER_VALIDATION, True)
        if "refstorage" in why:
            raise BadInput(
                "repositories that use reftable are not supported",
                "remove any linked worktrees, then: git refs migrate --ref-format=files",
            ) from error
        if "object format" in why or "objectformat" in why:
            hint = "copy it into a SHA-1 repository: git fast-export --all | git -C NEW fast-import"
            raise BadInput("SHA-256 repositories are not supported", hint) from error
        if "not found" in why:
            raise BadInput("this is not a git repository", "cd into one, or make one: git init") from error
        raise BadInput(f"cannot open this repository: {error}", "git status") from error


def _require_safe(start: str | Path | None) -> None:
    """Raise unless git trusts this repository of another user's. libgit2 knows only some forms of safe.directory."""
    named = {} if start or "GIT_DIR" not in os.environ else {"GIT_DIR": os.environ["GIT_DIR"]}
    done = call(["git", "rev-parse", "--git-dir"], cwd=Path(start or "."), env=named)
    if done.returncode:
        advice = os.fsdecode(done.stderr).partition("git config --global")
        fallback = f"git config --global --add safe.directory {shlex.quote(os.path.abspath(start or '.'))}"
        hint = "".join(advice[1:]).strip() or fallback
        raise BadInput("this repository belongs to another user", f"if you trust them: {hint}")
