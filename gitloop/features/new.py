"""Beginning a feature: its ledger, and a packet to fill in or one that an agent drafts from a requirement."""

import io
import json
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from string import Template
from typing import Any

from ruamel.yaml import YAML

from gitloop.base.errors import BadInput, LoopError
from gitloop.base.files import replace
from gitloop.base.places import shipped
from gitloop.base.text import required
from gitloop.core.records.task import Worker
from gitloop.features import packet_folder
from gitloop.features.ledger import FeatureLedger, path_of, require_open
from gitloop.features.packet import ACCEPTANCE, GRAPH, REQUIREMENT, Draft
from gitloop.features.records import Opened
from gitloop.ledger.project import Project
from gitloop.parsing import documents
from gitloop.tasks.preflight import NeedsApproval, Permission

ATTEMPTS = 3
_SKELETON = (ACCEPTANCE, GRAPH, "tasks/T1.yaml")


def new(
    project: Project,
    name: str,
    *,
    folder: Path | None = None,
    target: str | None = None,
    requirement: str | None = None,
    draft: str | None = None,
    worker: Worker | None = None,
    permission: Permission = Permission(),  # noqa: B008
) -> str:
    """Begin a feature, and return its packet's folder. A packet that is already there is never overwritten.

    With a `requirement`, an agent drafts the packet, unless `draft` is the text of such an answer.
    """
    if requirement is None and worker not in (None, Worker()):
        raise BadInput("an agent is named here only to draft the packet", "add --from FILE, or name it at: feature run")
    opened = packet_folder.opening(project, name, folder, target)
    ledger = FeatureLedger(project, name)
    place = path_of(project, opened.folder)
    if ledger.exists:
        require_open(ledger.load())
    # The files are noted first, so that the same command finishes a packet that a crash left half written.
    writing = f"run/.feature-{name}/writing"
    if noted := project.recall(writing):
        files = json.loads(noted)
    elif (place / ACCEPTANCE).exists() or (place / "tasks").exists():
        if requirement is not None:
            raise BadInput(f"{opened.folder} already has a packet", "remove it, or give another folder with --dir")
        files = {}
    elif requirement is not None:
        kept = place / REQUIREMENT
        if kept.exists() and kept.read_text("utf-8-sig", "replace").split() != requirement.split():
            message = f"{opened.folder}/{REQUIREMENT} holds another requirement"
            raise BadInput(message, "draft from that file, or give another folder with --dir")
        requirement = required(requirement, "requirement", f"git loop feature new {name} --from FILE")
        if draft is None:
            files = _drafted(project, opened, requirement, worker or Worker(), permission)
        else:
            files = _files(documents.load(Draft, draft, "the packet").value, requirement)
            _require_valid(project, name, files)
    else:
        files = {path: shipped(f"templates/feature/{path}").read_text() for path in _SKELETON}
    project.remember(writing, json.dumps(files))
    _write(place, {path: text for path, text in files.items() if not (place / path).exists()})
    project.remember(writing, None)
    if not ledger.exists:
        ledger.create(opened)
    return opened.folder


def _write(place: Path, files: Mapping[str, str]) -> None:
    for path, text in files.items():
        replace(place / path, text.encode())


def _drafted(
    project: Project, opened: Opened, requirement: str, worker: Worker, permission: Permission
) -> dict[str, str]:
    """Have an agent draft the packet, and return its files.

    The agent is told what is wrong with each draft. If the last can be read at all, it is kept to be mended.
    """
    from gitloop.tasks.ask import Unusable, ask, until_usable

    checks = "\n".join(f"- `{check.run}`" for check in project.policy.checks.values()) or "None."
    prompt = Template(shipped("templates/feature/drafter.md").read_text()).substitute(text=requirement, checks=checks)
    files: dict[str, str] = {}

    def answer_to(text: str) -> str:
        try:
            return ask(project, text, worker, permission, f"refs/heads/{opened.target}").text
        except NeedsApproval as error:
            error.hint = f"give the same command again, with {error.options}"
            raise

    def read(answer: str) -> None:
        nonlocal files
        try:
            files = _files(documents.load(Draft, answer, "the answer").value, requirement)
            _require_valid(project, opened.name, files)
        except LoopError as error:
            project.say(f"the draft will not do: {error.message}")
            raise

    with suppress(Unusable):
        until_usable(answer_to, prompt, read, ATTEMPTS)
    if not files:
        raise BadInput(
            f"the agent gave no packet in {ATTEMPTS} tries", f"write it yourself: git loop feature new {opened.name}"
        )
    return files


def _require_valid(project: Project, name: str, files: Mapping[str, str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        _write(Path(folder), files)
        packet = packet_folder.read(project, name, folder).packet
    packet_folder.screen(project, packet.nodes, (), "")


def _files(draft: Draft, requirement: str) -> dict[str, str]:
    """Return the packet's files, by path. Each task has the requirement as a source document."""
    whole = draft.model_dump(mode="json", exclude_unset=True)
    tasks = whole.pop("tasks")
    nodes = []
    files = {}
    for number, task in enumerate(tasks, 1):
        file = f"{task['id']}.yaml" if f"tasks/{task['id']}.yaml".lower() != GRAPH else f"task.{number}.yaml"
        nodes.append({"id": task["id"], "task": file, "depends_on": task.pop("depends_on", [])})
        task["source_docs"] = list(dict.fromkeys([f"../{REQUIREMENT}", *task.get("source_docs", ())]))
        files[f"tasks/{file}"] = _yaml(task)
    return {REQUIREMENT: f"{requirement}\n", ACCEPTANCE: _yaml(whole), GRAPH: _yaml({"nodes": nodes}), **files}


def _yaml(data: Any) -> str:
    yaml = YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 10_000
    text = io.StringIO()
    yaml.dump(data, text)
    return text.getvalue()
