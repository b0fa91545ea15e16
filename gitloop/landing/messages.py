"""A commit's message on its way into history: the user's hooks, then our trailers."""

import re
import tempfile
from pathlib import Path

from gitloop.base.errors import Refused
from gitloop.base.programs import call
from gitloop.base.text import one_line
from gitloop.core.task import Task
from gitloop.git import hooks
from gitloop.ledger.note_text import TASK
from gitloop.ledger.project import Project
from gitloop.tasks import collected

_TRAILERS = re.compile(r"\n\n[\w-]+: .*(\n([\w-]+: |[ \t]).*)*\Z")


def for_landing(project: Project, task: Task, text: str) -> str:
    """Return `text` as the message of a commit that lands the task. Raise if a hook of the user's refuses it."""
    text = _through_hooks(project, text, f"git loop accept {task.name} --edit --land")
    trailers = [f"{TASK}: {task.name}", *(f"Loop-Agent: {one_line(name)}" for name in collected.agents(project, task))]
    if task.override:
        trailers.append(f"Loop-Override: {one_line(task.override, 200)}")
    # git reads only the last paragraph as trailers, so ours join any that are there.
    gap = "\n" if _TRAILERS.search(text) else "\n\n"
    return text + gap + "\n".join(trailers) + "\n"


def _through_hooks(project: Project, text: str, hint: str) -> str:
    """Return the message as the user's hooks leave it. They are called as by `git commit -m`."""
    for name, arguments in (("prepare-commit-msg", ["message"]), ("commit-msg", [])):
        if hook := hooks.users_hook(project, name):
            with tempfile.TemporaryDirectory() as folder:
                draft = Path(folder, "COMMIT_EDITMSG")
                draft.write_text(f"{text}\n", "utf-8")
                argv = ["sh", "-c", '"$@"', "sh", str(hook), str(draft), *arguments]
                done = call(argv, cwd=project.user_checkout.checkout or project.store.path, env={"GIT_EDITOR": ":"})
                text = draft.read_text("utf-8", "replace").strip()
            if done.returncode or not text:
                said = (done.stdout + done.stderr).decode(errors="replace").strip()
                raise Refused(f"your {name} hook refused the message: {said}".removesuffix(": "), hint)
    return text
