"""Graphs that go by a name: the project's own, those that ship with the tool, and `auto`, which picks one."""

import json
from pathlib import Path

from gitloop.base.errors import BadInput
from gitloop.base.text import is_name, listing, one_line
from gitloop.checks.guarded_files import is_guarded, is_test
from gitloop.core.paths import matcher
from gitloop.core.records.steps import DOCS
from gitloop.core.task import Task
from gitloop.ledger.project import Project
from gitloop.steps import examples

FOLDER = ".agents/workflows"


def file_for(project: Project, name: str) -> str | None:
    """Return the file that `name` stands for: itself, or a workflow of the project's. None means a built-in one."""
    if not is_name(name) or Path(name).is_file():
        return name
    top = project.user_checkout.checkout
    files = sorted((top / FOLDER).glob("*")) if top else []
    own = {path.stem: str(path) for path in files if path.suffix in (".yaml", ".yml", ".json")}
    ours = ["auto", *(example for example, about in examples.described().items() if about.startswith("Graph"))]
    if name not in own and name not in ours:
        names = listing(dict.fromkeys([*own, *ours]), 30)
        raise BadInput(
            f"there is no file or workflow named {one_line(name)}", f"check the path, or name one of {names}"
        )
    return own.get(name)


def built_in(project: Project, task: Task | None, name: str) -> str:
    """Return the text of a graph that ships with the tool, with its writer held to the task's scope."""
    if name == "auto":
        name, why = _fitting(project, task)
        project.say(f"auto: {name}, since {why}")
    scope = json.dumps(list(task.started.scope if task else ()) or ["*"], ensure_ascii=False)
    return examples.text(name).replace('allowed_paths: ["*"]', f"allowed_paths: {scope}")


def _fitting(project: Project, task: Task | None) -> tuple[str, str]:
    """Return the graph whose care fits what the task may change, and why."""
    if not (task and task.started.scope):
        return "reviewed", "the task has no scope"
    scope = task.started.scope
    # The patterns stand for the files that are not there yet.
    paths = [*filter(matcher(scope), project.store.files(project.store.tree(task.base))), *scope]
    if guarded := [path for path in paths if is_guarded(path, project.policy.guarded) and not is_test(path)]:
        return "supervised", f"its scope holds files that its checks depend on: {listing(guarded, 3)}"
    if task.worker.complexity == "HIGH":
        return "reviewed", "its complexity is HIGH"
    if all(matcher(DOCS)(path.lstrip("/") + ("*" if path.endswith("/") else "")) for path in paths):
        return "minimal", "its scope holds only documents"
    return "standard", "its scope holds code, and no guarded file"
