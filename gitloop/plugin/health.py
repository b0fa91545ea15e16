"""Check that the plugin works where it is installed. The clients silently skip a hook that does not."""

import json
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gitloop import __version__
from gitloop.base import dialogue
from gitloop.base.errors import LoopError
from gitloop.base.files import replace
from gitloop.base.programs import call
from gitloop.base.text import listing
from gitloop.plugin import contents, user
from gitloop.plugin.changes import complaint
from gitloop.plugin.machine import ROOT, Machine

# What is wrong, and the command that mends it.
Finding = tuple[str, str]
_INSTALL = "git loop plugin install"
_PATIENCE = 20


def installed(prefix: Path = ROOT) -> dict[str, list[str]]:
    """Return where each client has the plugin: "user", "machine", both or neither."""
    machine = Machine(prefix)
    where: dict[str, list[str]] = {client: [] for client in contents.CLIENTS}
    for client, scopes in where.items():
        if user.enabled(client) is not None:
            scopes.append("user")
        if machine.has(client):
            scopes.append("machine")
    return where


def findings(prefix: Path = ROOT) -> list[Finding]:
    """Return what is wrong with the installed plugin. It is optional, so not having it is no fault."""
    try:
        where = installed(prefix)
        return list(dict.fromkeys(fault for client in where for fault in _faults(client, where[client], prefix)))
    except LoopError as error:
        return [(error.message, error.hint)]
    except OSError as error:
        return [(f"cannot read the agents' settings: {error}", "git loop plugin status")]


def _faults(client: str, where: list[str], prefix: Path) -> Iterator[Finding]:
    if "machine" in where and Machine(prefix).install([client]):
        option = "--system" if prefix == ROOT else shlex.join(["--prefix", str(prefix)])
        yield "the machine's plugin is out of date", f"{_INSTALL} {option}"
    if "user" not in where or not shutil.which(client):
        return
    if not contents.is_current(user.folder()):
        yield "the plugin is out of date", _INSTALL
    elif not user.enabled(client):
        yield f"the plugin is turned off in {client}", _INSTALL
    elif client == "claude" and user.settings(client).get("disableAllHooks"):
        yield "Claude Code runs no hooks, because of disableAllHooks", "claude, then: /hooks"
    elif client == "codex":
        yield from _codex_faults()


def _codex_faults() -> Iterator[Finding]:
    listed = codex_hooks()
    if listed is None:
        yield "Codex did not say whether it trusts the plugin's hooks", "codex, then: /hooks"
    elif len(listed) < len(contents.hooks("codex")):
        yield "Codex does not load the plugin's hooks", f"codex features enable hooks && {_INSTALL}"
    elif idle := [hook["eventName"] for hook in listed if not _runs(hook)]:
        yield f"Codex has not been told to trust these hooks, and skips them: {listing(idle)}", "codex, then: /hooks"


def _runs(hook: dict[str, Any]) -> bool:
    return bool(hook.get("enabled")) and hook.get("trustStatus") in ("trusted", "managed")


def codex_hooks() -> list[dict[str, Any]] | None:
    """Ask Codex to list our hooks. Its trust is bound to a hash that only Codex can work out."""
    requests = (
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "git-loop", "version": __version__}}},
        {"method": "initialized"},
        {"id": "hooks", "method": "hooks/list", "params": {"cwds": [str(Path.home())]}},
    )
    question = "".join(json.dumps(request) + "\n" for request in requests).encode()
    try:
        line = dialogue.ask(["codex", "app-server"], question, lambda line: b'"id":"hooks"' in line, _PATIENCE)
        listed = json.loads(line or b"")["result"]["data"][0]["hooks"]
        return [hook for hook in listed if hook.get("pluginId") == contents.ID]
    except (OSError, ValueError, LookupError, TypeError):
        return None


def self_test(client: str) -> list[Finding]:
    """Return the plugin's faults in this client, unless it has passed once with these versions of both."""
    if not shutil.which(client):
        return []
    stamp = user.stamp(client)
    edition = call([client, "--version"]).stdout + contents.files()[f"{contents.NAME}/.{client}-plugin/plugin.json"]
    try:
        if stamp.exists() and stamp.read_bytes() == edition:
            return []
        where = installed()[client]
        faults = list(_faults(client, where, ROOT))
        folder = user.folder() if "user" in where else Machine(ROOT).folder
        if where and client == "claude" and not faults:
            said = complaint(client, "plugin", "validate", str(folder / contents.NAME))
            faults = [] if said is None else [(f"this Claude Code rejects the plugin:\n{said}", _INSTALL)]
        if not faults:
            replace(stamp, edition)
        return faults
    except LoopError as error:
        return [(error.message, error.hint)]
    except OSError:
        return []  # A read-only home must not cost the conversation its brief.
