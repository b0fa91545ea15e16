"""The plugin for one user. Each client's own commands change its settings; we only read them."""

import json
import shutil
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gitloop.agents.home import users_folder
from gitloop.base.errors import BadInput
from gitloop.base.places import checkouts_folder
from gitloop.plugin.changes import PlannedChange, removing, running, writing_plugin
from gitloop.plugin.contents import CLIENTS, ID, NAME

_VERBS = {"claude": ("install", "uninstall"), "codex": ("add", "remove")}


def folder() -> Path:
    return checkouts_folder() / "plugin"


def stamp(client: str) -> Path:
    """Return the file that names the versions with which the self-test last passed."""
    return folder().with_name(f"plugin-tested-with-{client}")


def settings(client: str) -> dict[str, Any]:
    if client == "claude":
        path = users_folder("CLAUDE_CONFIG_DIR", ".claude") / "settings.json"
    else:
        path = users_folder("CODEX_HOME", ".codex") / "config.toml"
    try:
        text = path.read_text("utf-8-sig") if path.exists() else ""
        return dict(json.loads(text.strip() or "{}") if client == "claude" else tomllib.loads(text))
    except (ValueError, TypeError) as error:
        raise BadInput(f"cannot read {path}: {error}", f"fix {path}") from error


def enabled(client: str) -> bool | None:
    """Return True if the plugin is on in this client, False if it is off, and None if it is not installed."""
    entry = settings(client).get("enabledPlugins" if client == "claude" else "plugins", {}).get(ID)
    return None if entry is None else bool(entry.get("enabled", True) if isinstance(entry, dict) else entry)


def _knows_marketplace(client: str) -> bool:
    return NAME in settings(client).get("extraKnownMarketplaces" if client == "claude" else "marketplaces", {})


def install(clients: Sequence[str]) -> list[PlannedChange]:
    """Plan an install for the named clients, or else all on PATH. Those that have it are always brought up to date."""
    present = [client for client in CLIENTS if shutil.which(client)]
    absent = [client for client in clients or CLIENTS if client not in present]
    if absent and (clients or not present):
        raise BadInput(f"{' or '.join(absent)} must be on PATH", "install Claude Code or Codex, and try again")
    steps = writing_plugin(folder())
    for client in present:
        if not clients or client in clients or enabled(client):
            steps.append(running(client, "plugin", "marketplace", "add", str(folder())))
            steps.append(running(client, "plugin", _VERBS[client][0], ID))
    return steps


def uninstall(clients: Sequence[str]) -> list[PlannedChange]:
    steps = []
    # A client that is gone cannot be told, and will not miss the folder.
    for client in filter(shutil.which, clients or CLIENTS):
        if enabled(client) is not None:
            steps.append(running(client, "plugin", _VERBS[client][1], ID))
        if _knows_marketplace(client):
            steps.append(running(client, "plugin", "marketplace", "remove", NAME))
    in_use = clients and any(_knows_marketplace(client) for client in CLIENTS if client not in clients)
    ours = [] if in_use else [folder(), *map(stamp, CLIENTS)]
    return steps + [step for path in ours for step in removing(path)]
