"""Find an agent by name: a client that we know, or one from the user's git config."""

import os
import shlex
import shutil
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gitloop.agents.agent import Agent, Settings
from gitloop.agents.entries import Reader
from gitloop.agents.plain import Plain
from gitloop.agents.turn import Request
from gitloop.base import hosts
from gitloop.base.errors import BadInput

if TYPE_CHECKING:
    from gitloop.agents.client import Client

Config = Mapping[str, list[str]]


class Known(NamedTuple):
    program: str
    install: str


# In order of preference. Each has a module of its name, with a class of its name.
KNOWN = {
    "codex": Known("codex", "npm install -g @openai/codex"),
    "claude": Known("claude", "npm install -g @anthropic-ai/claude-code"),
    "gemini": Known("gemini", "npm install -g @google/gemini-cli"),
    "opencode": Known("opencode", "npm install -g opencode-ai"),
    "pi": Known("pi", "npm install -g @earendil-works/pi-coding-agent"),
    "cursor": Known("cursor-agent", "see https://cursor.com/cli"),
    "kimi": Known("kimi", "see https://moonshotai.github.io/kimi-code"),
    "aider": Known("aider", "pipx install aider-chat"),
}

_PREFIX = "loop.agent."
_COMPLEXITIES = ("LOW", "MED", "HIGH")
_KEYS = (
    "like",
    "command",
    "model",
    "modelLow",
    "modelMed",
    "modelHigh",
    "history",
    "external",
    "state",
    "variable",
    "host",
)


def command(line: str) -> Agent:
    """Return the `--command` worker."""
    if not line.strip():
        raise BadInput("the worker's command is empty", "give a shell line: --command './work.sh'")
    return Plain("command", line, Settings(external=False))


def find(name: str, config: Config) -> Agent:
    settings = _settings(name, config)
    kind = settings.like or name
    if kind in KNOWN:
        return _adapter(kind)(name, _program(name, settings), settings)
    if settings.command:
        return Plain(name, settings.command, settings)
    raise _unknown(name, config)


def listed(config: Config) -> list[str]:
    """Return the agents that the last value of `loop.agent` lists, with commas or spaces between them."""
    value = config.get("loop.agent", [""])[-1]
    return [value] if value in _configured(config) else value.replace(",", " ").split()


def default(config: Config) -> str:
    """Return the first agent that `loop.agent` lists, or else the first known client that is installed."""
    if chosen := listed(config):
        return chosen[0]
    # One that the user defined may be meant only to audit, so it is never chosen unasked.
    if names := [name for name in installed(config) if name in KNOWN]:
        return names[0]
    raise BadInput(
        "no coding agent is installed",
        f"install one ({KNOWN['codex'].install}), or give any shell line as the worker: --command './work.sh'",
    )


def is_local(name: str | None, config: Config) -> bool:
    """Return True if the agent, or with no name the default one, is set to call no outside service."""
    name = name or next(iter(listed(config)), "")
    try:
        settings = _settings(name, config)
    except BadInput:
        return False
    return not settings.external and (settings.like or name) not in KNOWN


def installed(config: Config) -> list[str]:
    """Return the names that `find` would accept, in order of preference."""
    return [name for name in _names(config) if _runs(name, config)]


def faults(config: Config) -> Iterator[BadInput]:
    """Yield an error for each agent that the user configured, or chose as the default, and that cannot be used."""
    for name in dict.fromkeys([*_configured(config), *listed(config)]):
        try:
            find(name, config)
        except BadInput as error:
            yield error


def return_logins(state: Path) -> None:
    """Give the user any newer tokens in a task's `state` folder.

    Call it before that folder is deleted: a turn that was killed may have left the only good token there.
    """
    request = Request(prompt="", cwd=state, log=state, state=state, timeout=0, confinement=None)
    for kind in KNOWN:
        client = _adapter(kind)(kind, (), Settings())
        client.home(request).return_logins()


def reader(name: str, config: Config) -> Reader:
    """Return a reader for this agent's logs. The agent need not be installed."""
    kind = config.get(f"{_PREFIX}{name}.like", [name])[-1]
    if kind not in KNOWN:
        return Reader(None)
    return Reader(_adapter(kind).describe, speaks_in_pieces=_adapter(kind).speaks_in_pieces)


def _adapter(kind: str) -> "type[Client]":
    adapter: type[Client] = getattr(import_module(f"gitloop.agents.{kind}"), kind.capitalize())
    return adapter


def _configured(config: Config) -> Iterator[str]:
    """Return the NAME of each `loop.agent.NAME.*` key."""
    names = (key.removeprefix(_PREFIX).rpartition(".")[0] for key in config if key.startswith(_PREFIX))
    return filter(None, names)


def _names(config: Config) -> list[str]:
    return list(dict.fromkeys((*KNOWN, *_configured(config))))


def _runs(name: str, config: Config) -> bool:
    try:
        settings = _settings(name, config)
        return bool(_program(name, settings) if (settings.like or name) in KNOWN else settings.command)
    except BadInput:
        return False


def _program(name: str, settings: Settings) -> tuple[str, ...]:
    """Return the client or its wrapper, by absolute path. A missing wrapper is an error, never the plain client."""
    known = KNOWN[settings.like or name]
    fix = f"git config {_PREFIX}{name}.command /path/to/wrapper"
    try:
        first, *rest = shlex.split(known.program if settings.command is None else settings.command)
    except ValueError as error:
        raise BadInput(f"{_PREFIX}{name}.command is not a command line: {settings.command!r}", fix) from error
    path = shutil.which(os.path.expanduser(first))
    if path is None and settings.command:
        raise BadInput(f"agent {name} runs {first}, which is not an executable file", fix)
    if path is None:
        raise BadInput(f"agent {name} is not installed: {first} is not on PATH", f"install it: {known.install}")
    return (os.path.abspath(path), *rest)


def _settings(name: str, config: Config) -> Settings:
    section = f"{_PREFIX}{name}"
    values = {
        key.rpartition(".")[2].lower(): given for key, given in config.items() if key.rpartition(".")[0] == section
    }
    # A misspelt `command` would otherwise run the plain client in the wrapper's place.
    for key in values.keys() - {key.lower() for key in _KEYS}:
        raise BadInput(
            f"{section}.{key} is not a setting; those are {', '.join(_KEYS)}", f"git config --unset {section}.{key}"
        )
    last = {key: given[-1] for key, given in values.items() if given}
    if last.get("like", "codex") not in KNOWN:
        raise BadInput(f"{section}.like must be one of {', '.join(KNOWN)}", f"git config {section}.like claude")
    if wrong := [host for host in values.get("host", ()) if not hosts.is_entry(host)]:
        raise BadInput(f"{section}.host is not HOST or HOST:PORT: {wrong[0]}", f"git config --unset-all {section}.host")
    return Settings(
        like=last.get("like"),
        command=last.get("command"),
        model=last.get("model") or None,
        models={level: model for level in _COMPLEXITIES if (model := last.get(f"model{level.lower()}"))},
        history=_boolean(f"{section}.history", last.get("history", "true")),
        external=_boolean(f"{section}.external", last.get("external", "true")),
        state=tuple(_folder(f"{section}.state", folder) for folder in values.get("state", ())),
        variables=tuple(values.get("variable", ())),
        hosts=tuple(values.get("host", ())),
        whole_network=name in config.get("loop.allownetwork", ()),
    )


def _boolean(key: str, value: str) -> bool:
    if value.lower() not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise BadInput(f"{key} must be true or false, not {value!r}", f"git config {key} false")
    return value.lower() in ("true", "yes", "on", "1")


def _folder(key: str, value: str) -> Path:
    path = Path(os.path.expanduser(value))
    if not path.is_absolute():
        raise BadInput(f"{key} must start with / or ~, and {value!r} does not", f"git config {key} '~/.my-agent'")
    return path


def _unknown(name: str, config: Config) -> BadInput:
    from difflib import get_close_matches

    others = [other for other in _names(config) if other != name]
    define = f"define it: git config {_PREFIX}{name}.command './my-agent'"
    if near := get_close_matches(name, others, 1):
        return BadInput(f"there is no agent named {name}", f"the nearest is --agent {near[0]}; or {define}")
    return BadInput(f"there is no agent named {name}", f"choose one of {', '.join(others)}; or {define}")
