"""Reading a packet's files into one value, and finding all that is wrong with it, by file and line."""

import json
import posixpath
from collections.abc import Callable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from typing import Any, NamedTuple

from pydantic import BaseModel

from gitloop.base.errors import BadInput
from gitloop.base.text import one_line, printable
from gitloop.core.paths import is_sensitive
from gitloop.features import packet_scopes
from gitloop.features.packet import ACCEPTANCE, GRAPH, AcceptanceFile, CriterionForm, GraphFile, NodeForm, TaskFile
from gitloop.features.records import Criterion, FinalCommand, Node, Packet
from gitloop.parsing.documents import Document, M, load

# The packet goes into one record.
PACKET_LIMIT = 2_000_000
MOST_PROBLEMS = 20

# The text of a file of the packet, or None if there is none.
Read = Callable[[str], str | None]


class PacketReading(NamedTuple):
    packet: Packet
    unknown: list[str]
    notes: list[str]
    # FILE:LINE of each command line's first use.
    places: dict[str, str]


class _Files(NamedTuple):
    acceptance: Document[AcceptanceFile]
    graph: Document[GraphFile]
    # In the order of the graph's nodes.
    tasks: list[Document[TaskFile]]


def read_packet(read: Read, folder: str, name: str, hint: str) -> PacketReading:
    """Read and check a packet's files. Raises BadInput, which lists the problems."""
    files = _load(read, folder, hint)
    texts = _source_texts(read, files)
    packet = _assemble(files, name, texts)
    _refuse(_references(files, packet), hint)
    _refuse(_order(files, packet), hint)
    if len(packet.model_dump_json().encode()) > PACKET_LIMIT:
        raise BadInput(f"the packet holds more than {PACKET_LIMIT:,} bytes", "split it into two features")
    checked = {criterion for node in packet.nodes if node.checks for criterion in node.criteria}
    notes = [
        f"{files.acceptance.source.at('acceptance', index)}: no task of {criterion.id} has a required command, "
        "so it will need an owner's waiver"
        for index, criterion in enumerate(packet.criteria)
        if criterion.priority == "must" and criterion.id not in checked
    ]
    notes += [
        task.source.describe(("source_docs",), f"{one_line(path)} is no file of the packet, so no worker is given it")
        for node, task in zip(files.graph.value.nodes, files.tasks, strict=True)
        for path in _sources(node, task.value)
        if path not in texts
    ]
    places = {
        command.command: task.source.at("verify", "commands", index, "command")
        for task in reversed(files.tasks)
        for index, command in enumerate(task.value.verify.commands)
    }
    unknown = [*files.acceptance.unknown, *files.graph.unknown]
    for task in files.tasks:
        unknown += task.unknown
    return PacketReading(packet, unknown, notes, places)


def _refuse(problems: Iterator[str], hint: str) -> None:
    if found := list(islice(problems, MOST_PROBLEMS)):
        raise BadInput("\n".join(found), hint)


def _load(read: Read, folder: str, hint: str) -> _Files:
    problems: list[str] = []

    def document(model: type[M], path: str, missing: str) -> Document[M] | None:
        text = read(path)
        try:
            if text is not None:
                return load(model, text, f"{folder}/{path}")
            problems.append(missing)
        except BadInput as error:
            problems.append(error.message)
        return None

    acceptance = document(AcceptanceFile, ACCEPTANCE, f"there is no {folder}/{ACCEPTANCE}")
    graph = document(GraphFile, GRAPH, f"there is no {folder}/{GRAPH}")
    tasks = []
    if graph:
        for index, node in enumerate(graph.value.nodes):
            if len(problems) >= MOST_PROBLEMS:
                break
            path = _task_path(node)
            missing = f"the packet has no file {one_line(path)} for task {node.id}"
            tasks.append(document(TaskFile, path, graph.source.describe(("nodes", index, "task"), missing)))
    _refuse(iter(problems), hint)
    assert acceptance and graph
    return _Files(acceptance, graph, [task for task in tasks if task])


def _task_path(node: NodeForm) -> str:
    given = node.task or node.id
    file = given if given.lower().endswith((".yaml", ".yml", ".json")) else f"{given}.yaml"
    return posixpath.normpath(posixpath.join("tasks", file.removeprefix("tasks/")))


def _sources(node: NodeForm, task: TaskFile) -> list[str]:
    """Return the paths in the packet of a task's source documents."""
    folder = posixpath.dirname(_task_path(node))
    return list(dict.fromkeys(posixpath.normpath(posixpath.join(folder, path)) for path in task.source_docs))


def _source_texts(read: Read, files: _Files) -> dict[str, str]:
    pairs = zip(files.graph.value.nodes, files.tasks, strict=True)
    paths = dict.fromkeys(path for node, task in pairs for path in _sources(node, task.value))
    if secret := next((path for path in paths if is_sensitive(path, ())), None):
        problem = f"{one_line(secret)} is a sensitive file, and source documents are stored"
        raise BadInput(problem, "take it out of source_docs")
    return {path: printable(text.removeprefix("\ufeff")) for path in paths if (text := read(path)) is not None}


def _assemble(files: _Files, name: str, texts: dict[str, str]) -> Packet:
    acceptance = files.acceptance.value
    graph = files.graph.value
    expected: dict[str, list[str]] = {}
    for criterion in acceptance.acceptance:
        for task_id in criterion.verification.expected_task_refs:
            expected.setdefault(task_id, []).append(criterion.id)
    nodes = []
    documents: dict[str, BaseModel] = {"acceptance": acceptance, "graph": graph}
    for node, task in zip(graph.nodes, files.tasks, strict=True):
        sources = [path for path in _sources(node, task.value) if path in texts]
        nodes.append(_node(task.value, node.depends_on, expected.get(node.id, ()), sources))
        documents[f"task {task.value.id}"] = task.value
    kept = {key: extra for key, value in documents.items() if (extra := _extras(value))}
    return Packet(
        title=one_line(acceptance.title or f"Feature {name}", 200),
        criteria=tuple(map(_criterion, acceptance.acceptance)),
        nodes=tuple(nodes),
        most_at_once=graph.parallel_policy.max_parallel_tasks,
        kept=json.dumps(kept, ensure_ascii=False, separators=(",", ":")) if kept else "",
        documents=texts,
    )


def _criterion(form: CriterionForm) -> Criterion:
    clauses = {"Given": form.given, "When": form.when, "Then": form.then}
    scenario = " ".join(f"{word} {', and '.join(lines).rstrip('.')}." for word, lines in clauses.items() if lines)
    return Criterion(id=form.id, title=printable(form.title), priority=form.priority, scenario=printable(scenario))


def _node(task: TaskFile, needs: Sequence[str], criteria: Sequence[str], sources: Sequence[str]) -> Node:
    lists = {"Goals": task.scope.goals, "Not goals": task.scope.non_goals, "Rules": task.constraints.hard_constraints}
    sections = [f"{title}:\n" + "\n".join(f"- {line}" for line in lines) for title, lines in lists.items() if lines]
    commands = (
        FinalCommand(
            id=one_line(command.id or str(number)),
            line=command.command,
            required=command.required,
            seconds=command.timeout_ms and command.timeout_ms / 1000,
        )
        for number, command in enumerate(task.verify.commands, 1)
    )
    return Node(
        id=task.id,
        title=printable(task.title),
        description=printable("\n\n".join(filter(None, (task.description, *sections)))),
        priority=task.priority,
        depends_on=tuple(dict.fromkeys((*needs, *task.depends_on))),
        criteria=tuple(dict.fromkeys((*task.acceptance_refs, *criteria))),
        allowed=task.constraints.allowed_paths,
        forbidden=task.constraints.forbidden_paths,
        commands=tuple(commands),
        sources=tuple(sources),
    )


def _extras(value: object) -> dict[str, Any]:
    """Return the fields that the models do not know, at any depth, nested as in the file."""
    if isinstance(value, BaseModel):
        inner = {name: getattr(value, name) for name in type(value).model_fields}
        own = value.model_extra or {}
    elif isinstance(value, tuple):
        inner = {str(index): item for index, item in enumerate(value)}
        own = {}
    else:
        return {}
    return {key: found for key, item in inner.items() if (found := _extras(item))} | own


def _references(files: _Files, packet: Packet) -> Iterator[str]:
    """Yield each problem with an id or a path: unknown, used twice or badly written, or a criterion with no task."""
    acceptance = files.acceptance
    graph = files.graph
    ids = {node.id for node in graph.value.nodes}
    criteria = {criterion.id for criterion in packet.criteria}
    served = {criterion for node in packet.nodes for criterion in node.criteria}

    def unknown(document: Document[Any], given: Sequence[str], known: set[str], *place: str | int) -> Iterator[str]:
        what = "criterion" if known is criteria else "task"
        for index, name in enumerate(given):
            if name not in known:
                yield document.source.describe((*place, index), f"there is no {what} {name}")

    yield from _twice(acceptance, "acceptance", [criterion.id for criterion in packet.criteria])
    yield from _twice(graph, "nodes", [node.id for node in graph.value.nodes])
    for index, (node, task) in enumerate(zip(graph.value.nodes, files.tasks, strict=True)):
        if task.value.id != node.id:
            yield task.source.describe(("id",), f"expected {node.id}, as the graph has it")
        yield from unknown(graph, node.depends_on, ids, "nodes", index, "depends_on")
        yield from unknown(task, task.value.depends_on, ids, "depends_on")
        yield from unknown(task, task.value.acceptance_refs, criteria, "acceptance_refs")
        for field in ("allowed_paths", "forbidden_paths"):
            for number, path in enumerate(getattr(task.value.constraints, field)):
                if fault := packet_scopes.fault(path):
                    yield task.source.describe(("constraints", field, number), fault)
    for index, criterion in enumerate(acceptance.value.acceptance):
        place = ("acceptance", index, "verification", "expected_task_refs")
        yield from unknown(acceptance, criterion.verification.expected_task_refs, ids, *place)
        if criterion.priority == "must" and criterion.id not in served:
            yield acceptance.source.describe(
                place[:2], f"{criterion.id} is required, and no task's acceptance_refs has it"
            )


def _twice(document: Document[Any], field: str, ids: list[str]) -> Iterator[str]:
    first: dict[str, int] = {}
    for index, name in enumerate(ids):
        if first.setdefault(name.lower(), index) != index:
            yield document.source.describe((field, index, "id"), f"{name} is used twice")


def _order(files: _Files, packet: Packet) -> Iterator[str]:
    """Yield each problem with the order of the tasks: a cycle, or two that could change one file at once."""
    position = {node.id: index for index, node in enumerate(packet.nodes)}
    needs = {node.id: node.depends_on for node in packet.nodes}
    # For each node, a bit for each node that it waits for, directly or not.
    ordered: dict[str, int] = {}
    try:
        for node in TopologicalSorter(needs).static_order():
            ordered[node] = 0
            for need in needs[node]:
                ordered[node] |= ordered[need] | 1 << position[need]
    except CycleError as error:
        cycle = error.args[1][::-1]
        index = position[cycle[0]]
        problem = f"these wait for each other: {one_line(' -> '.join(cycle), 400)}"
        if cycle[1] in files.graph.value.nodes[index].depends_on:
            yield files.graph.source.describe(("nodes", index, "depends_on"), problem)
        else:
            yield files.tasks[index].source.describe(("depends_on",), problem)
        return
    if packet.most_at_once == 1:
        return
    for one, other, path in packet_scopes.overlaps(packet.nodes, ordered):
        problem = (
            f"{one.id} and {other.id} could run at once, and both may change {path}; part their paths, or order them"
        )
        yield files.tasks[position[one.id]].source.describe(("constraints", "allowed_paths"), problem)
