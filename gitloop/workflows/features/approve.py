"""A person's word on a feature: its packet, a follow-up, a retry, a waiver."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from gitloop.model import feature_records as f
from gitloop.model.errors import BadInput, Refused
from gitloop.model.feature import Failure, Feature
from gitloop.model.feature_standing import Plain
from gitloop.model.task import FINISHED
from gitloop.model.text import is_name, listing, one_line, required
from gitloop.repo import tasks
from gitloop.repo.features import FeatureLedger, require_open
from gitloop.repo.project import Project
from gitloop.repo.tasks import Broken, TaskLedger
from gitloop.workflows import steer
from gitloop.workflows.decide import origin
from gitloop.workflows.features import packets, review


def validate(project: Project, name: str, folder: Path | None = None) -> Plain:
    """Raises unless the packet could be approved. It writes nothing."""
    place = packets.opening(project, name, folder).folder
    packet, unknown, notes, places = packets.read(project, name, place)
    ledger = FeatureLedger(project, name)
    approving = f"{packets.command(name, place, 'approve')} --packet {packet.digest[:12]}"
    screened = packets.screen(project, packet.nodes, ledger.load().unlocked if ledger.exists else (), approving, places)
    return {
        "name": name,
        "folder": place,
        "packet": packet.digest,
        "tasks": len(packet.nodes),
        "criteria": len(packet.criteria),
        "commands": list(dict.fromkeys(command.line for node in packet.nodes for command in node.commands)),
        "needs_approval": screened.doubts,
        "unknown_fields": unknown,
        "notes": notes,
        "next_command": approving,
    }


def approve(
    project: Project,
    name: str,
    *,
    folder: Path | None = None,
    target: str | None = None,
    digest: str | None = None,
    unlock: Sequence[str] = (),
    dry_run: bool = False,
) -> f.Packet:
    """Sign the packet as it now is. `digest` names the one that the person read."""
    opened, ledger = packets.opening(project, name, folder, target), FeatureLedger(project, name)
    packet, unknown, _, places = packets.read(project, name, opened.folder)
    if digest is not None and (len(digest) < 4 or not packet.digest.startswith(digest.lower())):
        message = f"you read packet {one_line(digest)}, but it is now {packet.digest[:12]}"
        raise Refused(message, packets.command(name, opened.folder, "validate"))
    known = ledger.load() if ledger.exists else None
    earlier = known.unlocked if known else set()
    approving = packets.command(name, opened.folder, "approve") + (f" --base {shlex.quote(target)}" if target else "")
    screened = packets.screen(project, packet.nodes, {*unlock, *earlier}, approving, places)
    unlocked = tuple(line for line in screened.unlocked if line not in earlier)
    project.signer("owner" if unlocked else "auditor")
    if known:
        require_open(known)
    if unknown:
        project.say(f"not used, so a misspelt limit would not hold: {listing(unknown, 5)}")
    for doubt in screened.doubts:
        project.say(f"you vouch for {doubt}")
    if dry_run or (known and (known.digest, known.folder) == (packet.digest, opened.folder) and not unlocked):
        return packet
    if not known:
        ledger.create(opened)
    with ledger.hold("approve") as before:
        names = tuple(_task_names(project, before, packet))
        event = f.Approved(
            packet=packet, digest=packet.digest, folder=opened.folder, tasks=names, unlocked=unlocked, via=origin()
        )
        retire(project, before, ledger.append(event), "a new packet was approved")
    return packet


def _task_names(project: Project, feature: Feature, packet: f.Packet) -> Iterator[str]:
    """A node keeps its task unless what it asks for has changed; collected work keeps it even then."""
    earlier = {node.id: node for node in feature.packet.nodes} if feature.packet else {}
    namer = Namer(project, feature)
    for node in packet.nodes:
        old, task = earlier.get(node.id), feature.first_tasks.get(node.id)
        same = old and node.model_copy(update={"priority": old.priority, "criteria": old.criteria}) == old
        yield task if task and (same or _state(project, task) == "landed") else namer.name(node.id)


class Namer:
    """Gives out task names that nothing has yet."""

    def __init__(self, project: Project, feature: Feature) -> None:
        branches = (ref.split("/")[3] for ref in project.store.names("refs/heads/loop/"))
        self.feature = feature.name
        self.taken = feature.used | {each.lower() for each in (*tasks.tips(project), *branches)}

    def name(self, node: str = "") -> str:
        wish = f"{self.feature}-{node}" if node else self.feature
        names = (wish if number == 1 else f"{wish[:58]}-{number}" for number in count(1))
        name = next(each for each in names if is_name(each) and each.lower() not in self.taken)
        self.taken.add(name.lower())
        return name


def _state(project: Project, task: str) -> str | None:
    ledger = TaskLedger(project, task)
    try:
        return ledger.load().state if ledger.exists else None
    except Broken:
        return "broken"


def retire(project: Project, before: Feature, after: Feature, why: str) -> None:
    """Cancel the tasks that the feature no longer has. Their records and checkpoints stay."""
    for task in sorted(before.tasks - after.tasks):
        if _state(project, task) in (None, "broken", *FINISHED):
            continue
        # Somebody may have given the name to a task of their own before the node began.
        if TaskLedger(project, task).load().started.target == before.branch or task == (
            before.head and before.head.task
        ):
            project.say(f"{task} is cancelled, since {why}; {steer.cancel(project, task, why)}")


def follow_up(project: Project, name: str, which: str, *, dry_run: bool = False) -> f.Node:
    """Sign a draft, named by its id or by the node that failed. It takes that node's place in the graph."""
    ledger = FeatureLedger.named(project, name)
    before = ledger.load()
    require_open(before)
    failure = _drafted(before, which)
    draft, reviewing = failure.event.draft, f"git loop feature review {name}"
    if draft is None:
        raise Refused(
            f"{failure.event.task} has no draft to approve: {failure.event.failure} gives a {failure.event.remedy}",
            reviewing,
        )
    if failure.follow_up:
        return draft

    def require_current(feature: Feature) -> None:
        current = review.verified(project, feature).failures.get(failure.event.task)
        if current is None or current.oid != failure.oid:
            raise Refused(f"draft {failure.oid[:7]} is superseded by what happened since", reviewing)

    require_current(before)
    # Its commands are all the approved packet's, which `run` judges again.
    project.signer("auditor")
    if not dry_run:
        task = Namer(project, before).name(draft.id)
        event = f.FollowedUp(failed=failure.oid, task=task, via=origin())
        retire(project, before, ledger.append(event, require_current), f"{task} follows it up")
    return draft


def _drafted(feature: Feature, which: str) -> Failure:
    for failure in reversed(feature.failures):
        if which == (failure.event.node or "head") or (len(which) >= 7 and failure.oid.startswith(which.lower())):
            return failure
    raise BadInput(f"feature {feature.name} has no draft {one_line(which)}", f"git loop feature review {feature.name}")


def require_node(feature: Feature, node: str) -> None:
    if node not in feature.parts:
        message = f"feature {feature.name} has no task {one_line(node)}; it has {listing(feature.parts) or 'none'}"
        raise BadInput(message, f"git loop feature review {feature.name}")


def retry(project: Project, name: str, node: str) -> None:
    """Let the next run take up a failed task again, with its work; or a cancelled one afresh."""
    ledger = FeatureLedger.named(project, name)
    feature = ledger.load()
    require_node(feature, node)
    state = review.verified(project, feature).states[node]
    if state in ("failed", "cancelled", "broken"):
        successor = Namer(project, feature).name(node) if state != "failed" else None
        ledger.append(f.Retried(task=feature.parts[node].task, successor=successor))
    elif state not in ("ready", "retry"):
        raise Refused(
            f"{node} is {state}, and only a failed or cancelled task is retried", f"git loop feature review {name}"
        )


def waive(project: Project, name: str, criterion: str, reason: str) -> None:
    ledger = FeatureLedger.named(project, name)
    criteria = {each.id: each for each in ledger.load().criteria}
    if criterion not in criteria:
        message = f"the approved packet has no criterion {one_line(criterion)}; it has {listing(criteria) or 'none'}"
        raise BadInput(message, f"git loop feature review {name}")
    reason = required(reason, "reason", f'git loop feature waive {name} {criterion} "Why no check is needed"')
    ledger.append(f.Waived(criterion=criteria[criterion], reason=reason))
