"""A feature: a pure fold over its verified records. How far each task has come is in that task's own ledger."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from gitloop.core.records.envelope import Entry
from gitloop.core.records.task import Worker
from gitloop.features import records as f

NAME_LIMIT = 40


class Part(NamedTuple):
    """A node, and the task that does it."""

    node: f.Node
    task: str
    # The failed task whose work it takes up.
    follows: str | None = None


@dataclass
class TaskFailure:
    oid: str
    time: str
    event: f.Failed
    # A retry, an approved follow-up, a newer failure or a new head has dealt with it.
    settled: bool = False
    follow_up: str | None = None


class Waiver(NamedTuple):
    by: str
    event: f.Waived


@dataclass
class Feature:
    id: str
    name: str
    target: str
    folder: str
    created: str
    updated: str
    packet: f.Packet | None = None
    digest: str | None = None
    approved_by: str | None = None
    # By node id.
    parts: dict[str, Part] = field(default_factory=dict)
    # The task that the packet's approval gave each node, before any follow-up or retry.
    first_tasks: dict[str, str] = field(default_factory=dict)
    # What took the place of each task that was followed up or begun again.
    successors: dict[str, Part] = field(default_factory=dict)
    # Every task name that was ever given out, in lower case.
    used: set[str] = field(default_factory=set)
    unlocked: set[str] = field(default_factory=set)
    worker: Worker = field(default_factory=Worker)
    failures: list[TaskFailure] = field(default_factory=list)
    head: f.Submitted | None = None
    waivers: dict[str, Waiver] = field(default_factory=dict)
    delivered: f.Delivered | None = None
    closed: Entry | None = None

    @property
    def branch(self) -> str:
        return f"loop-feature/{self.name}"

    @property
    def criteria(self) -> tuple[f.Criterion, ...]:
        return self.packet.criteria if self.packet else ()

    @property
    def commands(self) -> list[f.FinalCommand]:
        return [command for part in self.parts.values() for command in part.node.commands]

    def serving(self) -> dict[str, list[Part]]:
        """Return the parts that serve each criterion, by its id."""
        found: dict[str, list[Part]] = {criterion.id: [] for criterion in self.criteria}
        for part in self.parts.values():
            for criterion_id in part.node.criteria:
                found.setdefault(criterion_id, []).append(part)
        return found

    @property
    def tasks(self) -> set[str]:
        return {part.task for part in self.parts.values()} | ({self.head.task} if self.head else set())


def fold(entries: Iterable[Entry]) -> Feature:
    """Build a feature from its records, which come parents first and begin with the one `feature-opened`."""
    first, *rest = entries
    opened = first.event
    assert isinstance(opened, f.Opened)
    feature = Feature(
        id=first.record.task,
        name=opened.name,
        target=opened.target,
        folder=opened.folder,
        created=first.record.time,
        updated=first.record.time,
    )
    for entry in rest:
        if not feature.closed:
            feature.updated = entry.record.time
            _apply(feature, entry)
    return feature


def _apply(feature: Feature, entry: Entry) -> None:
    match event := entry.event:
        case f.PacketApproved():
            feature.approved_by = entry.signer.name
            _approve(feature, event)
        case f.Staffed():
            feature.worker = event.worker
        case f.Failed():
            _settle(feature, event.task)
            feature.failures.append(TaskFailure(entry.oid, entry.record.time, event))
        case f.FollowedUp():
            _follow_up(feature, event)
        case f.Retried():
            _settle(feature, event.task)
            part = _part_of(feature, event.task)
            if part and event.successor:
                _replace(feature, part, Part(part.node, event.successor))
        case f.Submitted():
            _withdraw_head(feature)
            feature.head = event
            feature.used.add(event.task.lower())
        case f.Waived() if event.criterion in feature.criteria:
            feature.waivers[event.criterion.id] = Waiver(entry.signer.name, event)
            feature.delivered = None
        case f.Delivered():
            feature.delivered = event
        case f.Closed():
            feature.closed = entry


def _approve(feature: Feature, approved: f.PacketApproved) -> None:
    """Take up a newly approved packet. A follow-up outlives it wherever it leaves the node with the same task."""
    packet = feature.packet = approved.packet
    feature.folder = approved.folder
    feature.digest = approved.digest
    feature.parts = {node.id: Part(node, task) for node, task in zip(packet.nodes, approved.tasks, strict=False)}
    feature.first_tasks = {node: part.task for node, part in feature.parts.items()}
    feature.used.update(map(str.lower, approved.tasks))
    feature.unlocked.update(approved.unlocked)
    feature.waivers = {
        key: waiver for key, waiver in feature.waivers.items() if waiver.event.criterion in packet.criteria
    }
    _withdraw_head(feature)
    for task, successor in list(feature.successors.items()):
        if part := _part_of(feature, task):
            _replace(feature, part, successor)


def _part_of(feature: Feature, task: str) -> Part | None:
    return next((part for part in feature.parts.values() if part.task == task), None)


def _follow_up(feature: Feature, event: f.FollowedUp) -> None:
    failure = next((known for known in feature.failures if known.oid == event.failed), None)
    if failure is None or failure.settled or failure.event.draft is None:
        return  # Another clone superseded the draft meanwhile.
    failed = failure.event
    draft = failure.event.draft
    failure.settled = True
    failure.follow_up = event.task
    if not failed.node:
        feature.parts[draft.id] = Part(draft, event.task)
        feature.used.add(event.task.lower())
        _withdraw_head(feature)
    elif (part := feature.parts.get(failed.node)) and part.task == failed.task:
        _replace(feature, part, Part(draft, event.task, follows=failed.task))


def _replace(feature: Feature, old: Part, new: Part) -> None:
    """Put `new` in the place of `old` in the graph, and make the dependants of `old` wait for it."""
    feature.successors[old.task] = new
    feature.used.add(new.task.lower())
    if new.node.id != old.node.id and new.node.id in feature.parts:
        new = new._replace(node=new.node.model_copy(update={"id": old.node.id}))  # A newer packet took its id.

    def rewired(part: Part) -> Part:
        if part is old:
            return new._replace(node=new.node.model_copy(update={"depends_on": old.node.depends_on}))
        needs = tuple(new.node.id if need == old.node.id else need for need in part.node.depends_on)
        same = needs == part.node.depends_on
        return part if same else part._replace(node=part.node.model_copy(update={"depends_on": needs}))

    feature.parts = {part.node.id: part for part in map(rewired, feature.parts.values())}


def _withdraw_head(feature: Feature) -> None:
    if feature.head:
        _settle(feature, feature.head.task)
    feature.head = feature.delivered = None


def _settle(feature: Feature, task: str) -> None:
    for failure in feature.failures:
        if failure.event.task == task:
            failure.settled = True
