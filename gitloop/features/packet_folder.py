"""A packet's folder, and the command policy on what it would run."""

import os
import shlex
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from gitloop.base.errors import BadInput, Refused
from gitloop.base.text import is_name, one_line, slug
from gitloop.features.fold import NAME_LIMIT, Feature
from gitloop.features.ledger import FeatureLedger, names, path_of
from gitloop.features.packet_rules import PACKET_LIMIT, PacketReading, read_packet
from gitloop.features.records import Node, Opened
from gitloop.ledger.project import Project
from gitloop.ledger.validation import require_no_secret
from gitloop.steps import command_policy
from gitloop.worktrees.screening import read_untrusted


def opening(project: Project, name: str, given: Path | None, target: str | None = None) -> Opened:
    """Return the record that would open the feature. Its target and folder are as given, as recorded, or by default."""
    if not is_name(name) or len(name) > NAME_LIMIT:
        rule = f"a name is up to {NAME_LIMIT} letters, digits, dots, dashes and underscores"
        raise BadInput(
            f"{one_line(name)!r} cannot name a feature: {rule}", f"git loop feature new {slug(name) or 'mine'}"
        )
    if alike := next((other for other in names(project) if other != name and other.lower() == name.lower()), None):
        raise BadInput(f"there is already a feature named {alike}", f"git loop feature review {alike}")
    ledger = FeatureLedger(project, name)
    top = path_of(project, ".")
    known = ledger.load() if ledger.exists else None
    if known and target not in (None, known.target):
        raise BadInput(f"feature {name} lands on {known.target}", "leave out --base, or begin another feature")
    target = known.target if known else target or project.policy.default_branch
    project.branch_tip(target)
    folder = known.folder if known else f"features/{name}"
    if given:
        place = given.resolve()
        folder = str(place.relative_to(top) if place.is_relative_to(top) else place)
    return Opened(name=name, target=target, folder=folder)


def read(project: Project, name: str, folder: str) -> PacketReading:
    root = path_of(project, folder).resolve()
    left = 2 * PACKET_LIMIT
    if not root.is_dir():
        raise BadInput(
            f"there is no packet in {folder}", f"give its folder with --dir, or: git loop feature new {name}"
        )

    def text(path: str) -> str | None:
        nonlocal left
        file = Path(os.path.realpath(root / path)) if "\0" not in path else root
        data = read_untrusted(file, left + 1) if file.is_relative_to(root) else None
        left -= len(data or b"")
        if left < 0:
            raise BadInput(f"the files in {folder} hold more than {2 * PACKET_LIMIT:,} bytes", "split the feature")
        try:
            return None if data is None else data.decode()
        except UnicodeDecodeError as error:
            raise BadInput(f"{folder}/{path} is not UTF-8 text", "save it as UTF-8, and try again") from error

    return read_packet(text, folder, name, f"correct that, then: {command(name, folder, 'validate')}")


def differs(project: Project, feature: Feature) -> bool:
    """Return True if this checkout has the feature's packet, and not as it was approved. Raises if it is not valid."""
    is_here = path_of(project, feature.folder).joinpath("tasks").is_dir()
    return is_here and read(project, feature.name, feature.folder).packet.digest != feature.digest


def command(name: str, folder: str, verb: str) -> str:
    """Return the command line `git loop feature VERB NAME`, with `--dir` if the folder is not the default."""
    words = ["git", "loop", "feature", verb, name]
    if folder != f"features/{name}":
        words += ["--dir", folder]
    return shlex.join(words)


class Screened(NamedTuple):
    # The denied lines that were unlocked, and what is said of those that a person must read before approving.
    unlocked: list[str]
    doubts: list[str]


def screen(
    project: Project, nodes: Iterable[Node], unlocked: Collection[str], approve: str, places: Mapping[str, str] = {}
) -> Screened:
    """Apply the command policy to the nodes' commands. Raises if one is denied, and not among `unlocked`.

    `approve` is the command to suggest.
    """
    lines = dict.fromkeys(command.line for node in nodes for command in node.commands)
    for line in lines:
        require_no_secret(project, line, f"command at {places[line]}" if line in places else "command")
    found = command_policy.objections(project.policy, lines)

    def said(line: str) -> str:
        place = f"{places[line]}: " if line in places else ""
        return f"{place}`{one_line(line, 200)}`: {found[line].why}"

    denied = [line for line, ruling in found.items() if ruling.kind == "denied"]
    if locked := [line for line in denied if line not in unlocked]:
        options = "".join(f" --unlock {shlex.quote(line)}" for line in denied)
        raise Refused("\n".join(map(said, locked[:20])), f"change the packet; or, as an owner: {approve}{options}")
    return Screened(denied, [said(line) for line, ruling in found.items() if ruling.kind != "denied"])
