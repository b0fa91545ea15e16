"""What a person decides on a feature: approving its packet or a follow-up, retrying a task, waiving a criterion."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from gitloop.base.consent import origin
from gitloop.base.errors import BadInput, Refused
from gitloop.base.text import listing, one_line, required
from gitloop.features import packet_folder, review
from gitloop.features import records as f
from gitloop.features.fold import Feature, TaskFailure
from gitloop.features.ledger import FeatureLedger, require_node, require_open
from gitloop.features.members import Namer, retire, task_names
from gitloop.features.status import Plain
from gitloop.ledger.project import Project


def validate(project: Project, name: str, folder: Path | None = None) -> Plain:
    """Check that the packet could be approved, and return a summary of it. Raises if not, and writes nothing."""
    place = packet_folder.opening(project, name, folder).folder
    packet, unknown, notes, places = packet_folder.read(project, name, place)
    ledger = FeatureLedger(project, name)
    approving = f"{packet_folder.command(name, place, 'approve')} --packet {packet.digest[:12]}"
    unlocked = ledger.load().unlocked if ledger.exists else ()
    screened = packet_folder.screen(project, packet.nodes, unlocked, approving, places)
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
    """Sign the packet as it now is. If `digest` is given, it must be that of the packet, which the person has read."""
    opened = packet_folder.opening(project, name, folder, target)
    ledger = FeatureLedger(project, name)
    packet, unknown, _, places = packet_folder.read(project, name, opened.folder)
    if digest is not None and (len(digest) < 4 or not packet.digest.startswith(digest.lower())):
        message = f"you read packet {one_line(digest)}, but it is now {packet.digest[:12]}"
        raise Refused(message, packet_folder.command(name, opened.folder, "validate"))
    known = ledger.load() if ledger.exists else None
    earlier = known.unlocked if known else set()
    approving = packet_folder.command(name, opened.folder, "approve")
    if target:
        approving += f" --base {shlex.quote(target)}"
    screened = packet_folder.screen(project, packet.nodes, {*unlock, *earlier}, approving, places)
    unlocked = tuple(line for line in screened.unlocked if line not in earlier)
    project.signer("owner" if unlocked else "auditor")
    if known:
        require_open(known)
    if unknown:
        project.say(f"not used, so a misspelt limit would not hold: {listing(unknown, 5)}")
    for doubt in screened.doubts:
        project.say(f"you vouch for {doubt}")
    if dry_run:
        return packet
    if known and (known.digest, known.folder) == (packet.digest, opened.folder) and not unlocked:
        retire(project, known, known, "a new packet was approved")
        return packet
    if not known:
        ledger.create(opened)
    with ledger.hold("approve") as before:
        names = tuple(task_names(project, before, packet))
        event = f.PacketApproved(
            packet=packet, digest=packet.digest, folder=opened.folder, tasks=names, unlocked=unlocked, via=origin()
        )
        retire(project, before, ledger.append(event), "a new packet was approved")
    return packet


def follow_up(project: Project, name: str, which: str, *, dry_run: bool = False) -> f.Node:
    """Sign a draft, named by its id or by the node that failed. It takes that node's place in the graph."""
    ledger = FeatureLedger.named(project, name)
    before = ledger.load()
    require_open(before)
    failure = _drafted(before, which)
    draft = failure.event.draft
    reviewing = f"git loop feature review {name}"
    if draft is None:
        raise Refused(
            f"{failure.event.task} has no draft to approve: {failure.event.failure} gives a {failure.event.remedy}",
            reviewing,
        )
    if failure.follow_up:
        if not dry_run:
            retire(project, before, before, f"{failure.follow_up} follows it up")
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


def _drafted(feature: Feature, which: str) -> TaskFailure:
    for failure in reversed(feature.failures):
        if which == (failure.event.node or "head") or (len(which) >= 7 and failure.oid.startswith(which.lower())):
            return failure
    raise BadInput(f"feature {feature.name} has no draft {one_line(which)}", f"git loop feature review {feature.name}")


def retry(project: Project, name: str, node: str) -> None:
    """Let the next run take up a failed task again, with its work, or begin a cancelled one afresh."""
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
    criteria = {known.id: known for known in ledger.load().criteria}
    if criterion not in criteria:
        message = f"the approved packet has no criterion {one_line(criterion)}; it has {listing(criteria) or 'none'}"
        raise BadInput(message, f"git loop feature review {name}")
    reason = required(reason, "reason", f'git loop feature waive {name} {criterion} "Why no check is needed"')
    ledger.append(f.Waived(criterion=criteria[criterion], reason=reason))
