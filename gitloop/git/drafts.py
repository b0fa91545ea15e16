"""Letting `git commit` prepare a commit that it does not make.

git stages, runs the user's hooks and opens the editor as it always does. Its last hook is ours, which takes down the
tree, the author and the message, and then stops it.
"""

import os
import re
import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gitloop.base.errors import BadInput, Refused
from gitloop.base.programs import call
from gitloop.git import hooks
from gitloop.git.repository import Repository

_AUTHOR = ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE")
_TAKE_DOWN = """tree=$(git write-tree) || exit
printf '%s\\0' "$tree" "$GIT_EDITOR" "$GIT_AUTHOR_NAME" "$GIT_AUTHOR_EMAIL" "$GIT_AUTHOR_DATE" >"${0%/*}/draft"
exit 1
"""
_SCISSORS = re.compile(rb"(?ms)^\S+ -{24} >8 -{24}$.*")


class Draft(NamedTuple):
    tree: str
    message: str
    # As git's variables.
    author: dict[str, str]
    # The message was written in the editor.
    edited: bool


def prepare(repository: Repository, arguments: Sequence[str], *, despite_hook: bool) -> Draft:
    """Return what `git commit ARGUMENTS` would commit. With `despite_hook`, the pre-commit hook may fail."""
    tool = None if hooks.missing(repository) else hooks.tool_called(repository, "pre-commit")
    with tempfile.TemporaryDirectory(prefix="commit-", dir=repository.local) as name:
        folder = Path(name)
        for hook in ("pre-commit", "prepare-commit-msg", "commit-msg"):
            script = _script(repository, hook, must_pass=not (despite_hook and hook == "pre-commit"))
            (folder / hook).write_bytes(os.fsencode(script))
            (folder / hook).chmod(0o700)
        if not os.access(folder / "commit-msg", os.X_OK):  # Nothing would stop git.
            raise Refused(f"no hook can run from {repository.local}", "git loop doctor")
        git = ["git", "-c", f"core.hooksPath={folder.as_posix()}", "commit", *arguments]
        place = {key: os.environ[key] for key in ("GIT_DIR", "GIT_WORK_TREE") if key in os.environ}
        call(["sh", "-c", '"$@" >&2', "sh", *git], env=place, attached=True)
        if tool and hooks.missing(repository):
            hooks.install(repository, tool)  # lefthook writes its hooks over ours when its config has changed.
        if (folder / "refused").exists():
            refuser = (folder / "refused").read_text().strip()
            hint = "see what it says or has changed, stage that, and commit again"
            raise Refused(f"nothing was committed: your {refuser} hook refused", hint)
        if not (folder / "draft").exists():
            raise BadInput("nothing was committed, for the reason that git gives above", "git status")
        tree, editor, *author, _ = os.fsdecode((folder / "draft").read_bytes()).split("\0")
    edited = editor != ":"
    return Draft(tree, _message(repository, edited), dict(zip(_AUTHOR, author, strict=True)), edited)


def _script(repository: Repository, name: str, *, must_pass: bool) -> str:
    """Return a hook that runs the user's own, without the setting that led git to ours."""
    settings = os.environ.get("GIT_CONFIG_PARAMETERS")
    lines = [
        "#!/bin/sh",
        f"GIT_CONFIG_PARAMETERS={shlex.quote(settings)}" if settings else "unset GIT_CONFIG_PARAMETERS",
    ]
    if theirs := hooks.users_hook(repository, name):
        otherwise = f'{{ echo {name} >"${{0%/*}}/refused"; exit 1; }}' if must_pass else "true"
        lines.append(f'{shlex.quote(theirs.as_posix())} "$@" || {otherwise}')
    if name == "commit-msg":
        lines.append(_TAKE_DOWN)
    return "\n".join(lines) + "\n"


def _message(repository: Repository, edited: bool) -> str:
    """Return the message that git left, cleaned up as `commit.cleanup` says. With only a sign-off, it is empty."""
    text = (repository.here.gitdir / "COMMIT_EDITMSG").read_bytes()
    cleanup = repository.setting("commit.cleanup") or "default"
    comments = ["--strip-comments"] if cleanup == "strip" or (cleanup == "default" and edited) else []
    message = repository.here.run("stripspace", *comments, stdin=_SCISSORS.sub(b"", text) if edited else text)
    return message if re.sub(r"(?m)^Signed-off-by: .*", "", message).strip() else ""
