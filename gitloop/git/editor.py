"""The user's editor, as git would choose it."""

import os
import tempfile
from pathlib import Path

from gitloop.base.errors import BadInput, Refused
from gitloop.base.programs import call
from gitloop.git.repository import Repository

_SCISSORS = "# ------------------------ >8 ------------------------"


def require_editor(otherwise: str) -> None:
    """Raise unless there is a terminal, or an editor that the user named. `otherwise` is the hint."""
    if not os.isatty(0) and not any(map(os.environ.get, ("GIT_EDITOR", "VISUAL", "EDITOR"))):
        raise BadInput("there is no terminal to edit in", otherwise)


def edit_file(repository: Repository, path: Path, otherwise: str) -> None:
    """Let the user edit a file. `otherwise` is the hint for when there is no editor, or it fails."""
    require_editor(otherwise)
    editor = repository.git.run("var", "GIT_EDITOR", as_user=True).strip()
    if call(["sh", "-c", f'{editor} "$@"', editor, path], attached=True).returncode:
        raise Refused("the editor failed, so nothing was done", otherwise)


def edit_text(repository: Repository, text: str, advice: str, otherwise: str) -> str:
    """Return `text` as the user leaves it. `advice` is shown below it, so that a line of theirs may begin with #."""
    comments = "".join(f"# {line}\n" for line in advice.splitlines())
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "COMMIT_EDITMSG")
        draft.write_text(f"{text.strip()}\n\n{_SCISSORS}\n{comments}", "utf-8")
        edit_file(repository, draft, otherwise)
        return draft.read_text("utf-8-sig", "replace").replace(comments, "").partition(_SCISSORS)[0].strip()
