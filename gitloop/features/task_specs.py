"""A node, or a feature's whole head, as the spec of an ordinary task."""

import posixpath
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from gitloop.base.errors import Refused
from gitloop.base.text import TEXT_LIMIT
from gitloop.core.records.task import Worker
from gitloop.features import packet_folder, packet_scopes
from gitloop.features.fold import Feature, Part
from gitloop.features.ledger import require_open
from gitloop.features.packet import REQUIREMENT
from gitloop.features.records import Criterion, FinalCommand
from gitloop.ledger.project import Project
from gitloop.tasks.start import TaskSpec


def require_approved(project: Project, feature: Feature) -> None:
    """Raise unless the signed packet may run: it is approved, the policy still allows it, and its files match it.

    Only the signed packet ever runs. The policy may have changed since, and so may the files that the user sees.
    """
    require_open(feature)
    validate = packet_folder.command(feature.name, feature.folder, "validate")
    if feature.packet is None:
        raise Refused(f"nobody has approved the packet of {feature.name}", validate)
    approve = packet_folder.command(feature.name, feature.folder, "approve")
    packet_folder.screen(project, (part.node for part in feature.parts.values()), feature.unlocked, approve)
    require_unedited(project, feature)


def require_unedited(project: Project, feature: Feature) -> None:
    if packet_folder.differs(project, feature):
        validate = packet_folder.command(feature.name, feature.folder, "validate")
        raise Refused(f"{feature.folder} has changed since it was approved", validate)


def of_part(feature: Feature, part: Part) -> AbstractContextManager[TaskSpec]:
    node = part.node
    served = [criterion for criterion in feature.criteria if criterion.id in node.criteria]
    spec = TaskSpec(
        name=part.task,
        goal=node.title,
        brief=_brief(node.description, served),
        scope=packet_scopes.scope(node),
        target=feature.branch,
        worker=feature.worker,
    )
    return _with_documents(_with_checks(spec, node.checks), feature, node.sources)


def of_head(feature: Feature, name: str) -> AbstractContextManager[TaskSpec]:
    assert feature.packet
    tasks = "\n".join(f"- {part.node.id}: {part.node.title}" for part in feature.parts.values())
    spec = TaskSpec(
        name=name,
        goal=feature.packet.title,
        brief=_brief(f"The whole of feature {feature.name}. Its tasks:\n\n{tasks}", feature.criteria),
        target=feature.target,
        worker=Worker(network=feature.worker.network),
    )
    required = [command for command in feature.commands if command.required]
    return _with_documents(_with_checks(spec, required), feature, [REQUIREMENT])


def _brief(text: str, criteria: Sequence[Criterion]) -> str:
    lines = "\n".join(
        f"- {criterion.id} ({criterion.priority}): {criterion.title}. {criterion.scenario}".rstrip()
        for criterion in criteria
    )
    return "\n\n".join(filter(None, (text, lines and f"Acceptance criteria:\n\n{lines}")))[:TEXT_LIMIT]


@contextmanager
def _with_documents(spec: TaskSpec, feature: Feature, paths: Sequence[str]) -> Iterator[TaskSpec]:
    """Yield the spec with these documents of the packet, as they were approved.

    The requirement joins the brief if it fits, since an auditor reads that too. The others are attached.
    """
    assert feature.packet
    # A follow-up may outlive the packet that had its documents.
    texts = {path: text for path in paths if (text := feature.packet.documents.get(path))}
    if REQUIREMENT in texts:
        brief = f"{spec.brief}\n\nThe requirement of the whole feature:\n\n{texts[REQUIREMENT]}".strip()
        if len(brief) <= TEXT_LIMIT:
            spec = spec._replace(brief=brief)
            del texts[REQUIREMENT]
    with tempfile.TemporaryDirectory() as scratch:
        attached = [Path(scratch, f"{number}-{posixpath.basename(path)}") for number, path in enumerate(texts, 1)]
        for file, text in zip(attached, texts.values(), strict=True):
            file.write_text(text, "utf-8")
        yield spec._replace(attachments=attached)


def _with_checks(spec: TaskSpec, commands: Sequence[FinalCommand]) -> TaskSpec:
    return spec._replace(checks=list(dict.fromkeys(command.line for command in commands)), timeouts=timeouts(commands))


def timeouts(commands: Iterable[FinalCommand]) -> dict[str, float]:
    """Return the time limit of each line that has one. A line that is given several gets the longest."""
    longest_last = sorted(commands, key=lambda command: command.seconds or 0)
    return {command.line: command.seconds for command in longest_last if command.seconds}
