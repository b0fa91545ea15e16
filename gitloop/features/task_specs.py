"""A node, or a feature's whole head, as the order for an ordinary task."""

import posixpath
from collections.abc import Iterable, Sequence
from pathlib import Path

from gitloop.base.errors import Refused
from gitloop.base.text import TEXT_LIMIT
from gitloop.core.records.task import Worker
from gitloop.features import packet_folder, packet_scopes
from gitloop.features.fold import Feature, Part
from gitloop.features.ledger import require_open
from gitloop.features.records import Criterion, FinalCommand
from gitloop.ledger.project import Project
from gitloop.tasks.start import TaskSpec


def require_approved(project: Project, feature: Feature) -> None:
    """Only the signed packet ever runs. The policy may have changed since, and so may the files that the user sees."""
    require_open(feature)
    validate = packet_folder.command(feature.name, feature.folder, "validate")
    if feature.packet is None:
        raise Refused(f"nobody has approved the packet of {feature.name}", validate)
    approve = packet_folder.command(feature.name, feature.folder, "approve")
    packet_folder.screen(project, (part.node for part in feature.parts.values()), feature.unlocked, approve)
    if packet_folder.path_of(project, feature.folder).joinpath("tasks").is_dir():
        on_disk = packet_folder.read(project, feature.name, feature.folder).packet
        if on_disk.digest != feature.digest:
            raise Refused(f"{feature.folder} has changed since it was approved", validate)


def of_part(feature: Feature, part: Part, scratch: Path) -> TaskSpec:
    """Its source documents are written into `scratch` as they were approved, to be attached."""
    assert feature.packet
    node = part.node
    # A follow-up may outlive the packet that had its documents.
    texts = {path: text for path in node.sources if (text := feature.packet.documents.get(path))}
    attached = [scratch / f"{number}-{posixpath.basename(path)}" for number, path in enumerate(texts, 1)]
    for file, text in zip(attached, texts.values(), strict=True):
        file.write_text(text, "utf-8")
    brief = _brief(node.description, [each for each in feature.criteria if each.id in node.criteria])
    spec = TaskSpec(part.task, node.title, brief, attached, scope=packet_scopes.scope(node), target=feature.branch)
    return _with_checks(spec._replace(worker=feature.worker), node.checks)


def of_head(feature: Feature, name: str) -> TaskSpec:
    assert feature.packet
    tasks = "\n".join(f"- {part.node.id}: {part.node.title}" for part in feature.parts.values())
    brief = _brief(f"The whole of feature {feature.name}. Its tasks:\n\n{tasks}", feature.criteria)
    spec = TaskSpec(
        name, feature.packet.title, brief, target=feature.target, worker=Worker(network=feature.worker.network)
    )
    return _with_checks(spec, [command for command in feature.commands if command.required])


def _brief(text: str, criteria: Sequence[Criterion]) -> str:
    lines = "\n".join(f"- {each.id} ({each.priority}): {each.title}. {each.scenario}".rstrip() for each in criteria)
    return "\n\n".join(filter(None, (text, lines and f"Acceptance criteria:\n\n{lines}")))[:TEXT_LIMIT]


def _with_checks(spec: TaskSpec, commands: Sequence[FinalCommand]) -> TaskSpec:
    return spec._replace(checks=list(dict.fromkeys(each.line for each in commands)), timeouts=timeouts(commands))


def timeouts(commands: Iterable[FinalCommand]) -> dict[str, float]:
    """A line that is given several limits gets the longest."""
    return {each.line: each.seconds for each in sorted(commands, key=lambda each: each.seconds or 0) if each.seconds}
