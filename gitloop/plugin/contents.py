"""The plugin's files: one folder that is both a marketplace and a plugin, for Claude Code and for Codex."""

import hashlib
import json
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gitloop import __version__
from gitloop.base.places import shipped
from gitloop.base.programs import own_command

NAME = "git-loop"
ID = f"{NAME}@{NAME}"
CLIENTS = ("claude", "codex")
_ABOUT = "Supervise coding agents from inside git: signed checks, audits and gates."
# Codex gives a server only the variables that it names. Workers and checks that the server starts need these.
_VARIABLES = (
    *("GIT_LOOP_TASK", "GIT_LOOP_SANDBOX", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "VIRTUAL_ENV"),
    *("CODEX_HOME", "CODEX_API_KEY", "OPENAI_API_KEY", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN"),
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL", "GEMINI_API_KEY", "SSH_AUTH_SOCK"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"),
)


def invocation(*args: str) -> list[str]:
    """Return the command line that runs git loop. It has the full path, since an editor's PATH may lack it."""
    script = Path(sys.executable).with_name("git-loop")
    return [str(script), *args] if script.exists() else own_command(*args)


def hooks(client: str) -> dict[str, list[dict[str, Any]]]:
    def group(timeout: int, **matcher: str) -> list[dict[str, Any]]:
        command = shlex.join(invocation("agent-hook", client))
        return [{**matcher, "hooks": [{"type": "command", "command": command, "timeout": timeout}]}]

    tools = "Bash|Monitor|Read|Grep|Write|Edit|MultiEdit|NotebookEdit|apply_patch"
    return {"SessionStart": group(120), "UserPromptSubmit": group(300), "PreToolUse": group(60, matcher=tools)}


def has_server() -> bool:
    return find_spec("mcp") is not None


def server(client: str) -> dict[str, Any]:
    command, *args = invocation("mcp", "--agent", client)
    return {"command": command, "args": args} | ({"env_vars": list(_VARIABLES)} if client == "codex" else {})


def skills(*families: str) -> dict[str, Path]:
    found = (file.parent for family in families for file in shipped(f"templates/{family}").glob("*/SKILL.md"))
    return {folder.name: folder for folder in sorted(found)}


def every_skill() -> dict[str, Path]:
    return skills("plugin", "research")


def files() -> dict[str, bytes]:
    plugin = {
        f"skills/{name}/{path.relative_to(folder).as_posix()}": path.read_bytes()
        for name, folder in every_skill().items()
        for path in sorted(folder.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }
    for client in CLIENTS:
        plugin[f"{client}/hooks.json"] = as_json({"hooks": hooks(client)})
        plugin[f"{client}/mcp.json"] = as_json({"mcpServers": {NAME: server(client)} if has_server() else {}})
    # A client keeps a copy for each version, so the version must change whenever a file does.
    version = f"{__version__}+{hashlib.sha256(repr(plugin).encode()).hexdigest()[:8]}"
    for client in CLIENTS:
        about = {"name": NAME, "version": version, "description": _ABOUT, "author": {"name": "git loop"}}
        parts = {"skills": "./skills/", "hooks": f"./{client}/hooks.json", "mcpServers": f"./{client}/mcp.json"}
        plugin[f".{client}-plugin/plugin.json"] = as_json(about | parts)
    market = {"name": NAME, "description": _ABOUT, "owner": {"name": "git loop"}}
    return {
        ".claude-plugin/marketplace.json": as_json(market | {"plugins": [{"name": NAME, "source": f"./{NAME}"}]}),
        ".agents/plugins/marketplace.json": as_json(
            {"name": NAME, "plugins": [{"name": NAME, "source": {"source": "local", "path": f"./{NAME}"}}]}
        ),
        **{f"{NAME}/{path}": content for path, content in plugin.items()},
    }


def is_current(folder: Path) -> bool:
    return all((folder / path).is_file() and (folder / path).read_bytes() == data for path, data in files().items())


def as_json(value: object) -> bytes:
    return json.dumps(value, indent=2).encode() + b"\n"
