"""A feature's tasks: the names that they get, and their end once it no longer has them."""

from collections.abc import Iterator
from itertools import count

from gitloop.base.errors import Refused
from gitloop.base.text import is_name
from gitloop.core.task import FINISHED, Task
from gitloop.features.fold import Feature
from gitloop.features.ledger import FeatureLedger, names
from gitloop.features.records import Packet
from gitloop.landing import land
from gitloop.ledger import tasks
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import Broken, TaskLedger
from gitloop.tasks import steer


def task_names(project: Project, feature: Feature, packet: Packet) -> Iterator[str]:
    """Yield the name of the task for each node of a new packet.

    A node keeps its task unless what it asks for has changed; collected work keeps it even then.
    """
    earlier = {node.id: node for node in feature.packet.nodes} if feature.packet else {}
    namer = Namer(project, feature)
    for node in packet.nodes:
        old = earlier.get(node.id)
        task = feature.first_tasks.get(node.id)
        same = old and node.model_copy(update={"priority": old.priority, "criteria": old.criteria}) == old
        yield task if task and (same or _state(project, task) == "landed") else namer.name(node.id)


class Namer:
    """Gives out task names that nothing has yet."""

    def __init__(self, project: Project, feature: Feature) -> None:
        branches = (ref.split("/")[3] for ref in project.store.names("refs/heads/loop/"))
        self.feature = feature.name
        self.taken = feature.used | {name.lower() for name in (*tasks.tips(project), *branches)}

    def name(self, node: str = "") -> str:
        wish = f"{self.feature}-{node}" if node else self.feature
        wishes = (wish if number == 1 else f"{wish[:58]}-{number}" for number in count(1))
        name = next(candidate for candidate in wishes if is_name(candidate) and candidate.lower() not in self.taken)
        self.taken.add(name.lower())
        return name


def _state(project: Project, task: str) -> str | None:
    ledger = TaskLedger(project, task)
    try:
        return ledger.load().state if ledger.exists else None
    except Broken:
        return "broken"


def feature_of(project: Project, task: Task) -> Feature | None:
    """Return the feature that has, or once had, this task as a part or as its head."""
    for name in names(project):
        if task.name == name or task.name.startswith(f"{name}-"):
            feature = FeatureLedger(project, name).load()
            if task.name.lower() in feature.used:
                return feature
    return None


def require_adoptable(project: Project, task: Task, adopter: str) -> None:
    """Raise if the task's work is an open feature's, whose criteria only its own head is held to."""
    feature = feature_of(project, task)
    if feature is None or feature.closed or task.state == "cancelled":
        return
    hint = f"go on with it: git loop feature review {feature.name}"
    if feature.head:
        if feature.head.task == adopter or _state(project, feature.head.task) in FINISHED:
            return
        hint += f"; or first: git loop cancel {feature.head.task}"
    elif task.state != "landed":
        hint += f"; or first: git loop cancel {task.name}"
    raise Refused(f"these commits hold the work of feature {feature.name}, which lands only as its head", hint)


def retire(project: Project, before: Feature, after: Feature, why: str) -> None:
    """Cancel the tasks that the feature no longer has. Their records and checkpoints stay."""
    # Not only those that it had `before`: an earlier call may have been cut short.
    former = {task for task in tasks.tips(project) if task.lower() in after.used} - after.tasks
    for task in sorted(former):
        state = _state(project, task)
        if state in (None, "broken", "landed") or (state == "cancelled" and not land.has_leftovers(project, task)):
            continue
        # Somebody may have given the name to a task of their own before the node began.
        is_head = before.head and before.head.task == task
        if is_head or TaskLedger(project, task).load().started.target == before.branch:
            project.say(f"{task} is cancelled, since {why}; {steer.cancel(project, task, why)}")
