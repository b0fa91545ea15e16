"""The project's guidance, laid out for Claude Code as a part of the user's.

It is not left to read the checkout's own settings, since a worker can write those, and they can start programs.
"""

import json
import posixpath
from pathlib import Path

from gitloop.agents.guidance import BaseFiles
from gitloop.agents.stream import StreamEvent

_INSTRUCTIONS = ("CLAUDE.md", ".claude/CLAUDE.md")


def files(base: BaseFiles, users_instructions: bytes) -> dict[str, bytes]:
    """Return the files to write into the client's folder, by their paths there."""
    found: dict[str, bytes] = {}
    own = [path for path in _INSTRUCTIONS if base.read(path) is not None] or ["AGENTS.md"]
    nested = [path for path in base.named("CLAUDE.md") if path not in _INSTRUCTIONS]
    for path in own:
        found |= {f"project/{name}": content for name, content in base.with_imports(path)}
    imported = [*_above(base.users_checkout), *(f"project/{path}" for path in own if f"project/{path}" in found)]
    if base.users_checkout and (local := base.users_checkout / "CLAUDE.local.md").is_file():
        imported.append(str(local))
    if imported:
        found["CLAUDE.md"] = users_instructions + "".join(map(_import, imported)).encode()
    # A folder's own instructions count once a file in it is read, as do a rule's with `paths`.
    for number, path in enumerate(nested):
        pattern = json.dumps(f"{posixpath.dirname(path).removesuffix('/.claude')}/**")
        texts = (content for _, content in base.with_imports(path))
        found[f"rules/folder-{number}.md"] = f"---\npaths:\n  - {pattern}\n---\n".encode() + b"\n\n".join(texts)
    found |= {f"rules/project/{name}": content for name, content in base.under(".claude/rules")}
    for kind in ("skills", "agents", "commands"):
        found |= {f"{kind}/{name}": content for name, content in base.under(f".claude/{kind}")}
    return found


def _above(checkout: Path | None) -> list[str]:
    """Return the instructions in the folders around the user's checkout, outermost first."""
    around = (folder / "CLAUDE.md" for folder in reversed(checkout.parents)) if checkout else ()
    return [str(path) for path in around if path.is_file()]


def _import(path: str) -> str:
    return "\n@" + path.replace(" ", "\\ ") + "\n"


def denied(base: BaseFiles | None, users_settings: bytes, checkout: Path) -> list[str]:
    """Return the project's deny rules and the user's, with their paths made to hold where the job runs."""
    projects = []
    if base:
        projects = _deny_rules(base.read(".claude/settings.json") or b"")
        if base.users_checkout and (local := base.users_checkout / ".claude/settings.local.json").is_file():
            projects += _deny_rules(local.read_bytes())
    rules = []
    for rule in projects:
        tool, _, path = rule.partition("(")
        is_from_root = tool in ("Read", "Edit", "Write") and path.startswith("/") and not path.startswith("//")
        rules.append(f"{tool}(/{checkout}{path}" if is_from_root else rule)
    # In a job, `~` is a folder of links to the real one.
    at_home = [rule for rule in (*rules, *_deny_rules(users_settings)) if "(~/" in rule]
    return rules + [rule.replace("(~/", f"(/{Path.home()}/", 1) for rule in at_home]


def _deny_rules(settings: bytes) -> list[str]:
    return [rule.text for rule in StreamEvent.parse(settings)["permissions"]["deny"].items if rule.text]
