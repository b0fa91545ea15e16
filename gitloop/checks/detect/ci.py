"""Reading a project's CI files: the commands that they run in each folder, and the servers that they start."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from glob import glob
from typing import Any, NamedTuple

from gitloop.checks.detect.files import Files

_FILES = r"\.github/workflows/[^/]*\.ya?ml|\.gitlab-ci\.yml|\.circleci/config\.yml|\.travis\.yml|\.woodpecker\.ya?ml"
# A workflow with such a name does not check changes.
_NO_CHECKS = r"(?i)release|publish|deploy|docs|pages|label|stale|bench|nightly|codeql"
_COMMAND_KEYS = ("run", "script", "before_script", "command", "commands")
_LARGEST = 100_000


class Job(NamedTuple):
    # The text of its commands, by the folder that they run in. The root is ".".
    commands: dict[str, str]
    # Each server's image, with its variables.
    servers: dict[str, dict[str, Any]]
    variables: dict[str, Any]


def jobs(project: Files) -> list[Job]:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    found = []
    for path in project.matching(_FILES):
        text = project.read(path)
        if re.search(_NO_CHECKS, posixpath.basename(path)) or len(text) > _LARGEST or text.count(" *") > 200:
            continue
        try:
            document = _table(YAML(typ="safe", pure=True).load(text))
        except (YAMLError, ValueError, RecursionError):
            continue  # Then the project's CI cannot read it either.
        listed = _table(document.get("jobs")) or {"all": document}
        found += [_job(_table(job), document) for job in listed.values()]
    return found


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _job(job: dict[str, Any], workflow: dict[str, Any]) -> Job:
    defaults = (_table(_table(part.get("defaults")).get("run")).get("working-directory") for part in (job, workflow))
    commands: dict[str, str] = {}
    variables = _table(workflow.get("env")) | _table(job.get("env"))
    for folder, step in _steps(job, str(next(filter(None, defaults), ".")), depth=0):
        lines = [step[key] for key in _COMMAND_KEYS if isinstance(step.get(key), str | list)]
        text = "\n".join(line if isinstance(line, str) else "\n".join(map(str, line)) for line in lines)
        moved = re.match(r"\s*cd ([\w./-]+)", text)
        folder = posixpath.normpath(posixpath.join(folder, moved[1] if moved else ""))
        commands[folder] = f"{commands.get(folder, '')}{text}\n"
        variables |= _table(step.get("env"))
    servers = map(_table, _table(job.get("services")).values())
    return Job(commands, {str(server.get("image")): _table(server.get("env")) for server in servers}, variables)


def _steps(value: object, folder: str, depth: int) -> Iterator[tuple[str, dict[str, Any]]]:
    if isinstance(value, dict):
        folder = str(value.get("working-directory", folder))
        if not value.keys().isdisjoint(_COMMAND_KEYS):
            yield folder, value
        value = [inner for key, inner in value.items() if key not in ("services", "defaults", "strategy", "with")]
    if isinstance(value, list) and depth < 5:
        for inner in value:
            yield from _steps(inner, folder, depth + 1)


def commands_in(found: list[Job], folder: str) -> str | None:
    return "".join(job.commands.get(folder, "") for job in found) if found else None


def services(project: Files, found: list[Job]) -> list[str]:
    """Return the lines that start the servers of the first job that has any, and export its variables."""
    for job in found:
        lines = []
        for image, settings in job.servers.items():
            has_postgres = project.which("initdb") or project.which("pg_config") or glob("/usr/lib/postgresql/*/bin")
            if re.match(r"(\S*/)?postgres\b", image) and has_postgres:
                user = _plain(settings.get("POSTGRES_USER")) or "postgres"
                lines.append(shlex.join(["start_postgres", user, _plain(settings.get("POSTGRES_DB")) or user]))
            elif re.match(r"(\S*/)?redis\b", image) and project.which("redis-server"):
                lines.append("start_redis")
        if lines:
            named = {name: _plain(value) for name, value in job.variables.items() if str(name).isidentifier()}
            exports = [
                f"export {name}={shlex.quote(_any_password(name, value))}" for name, value in named.items() if value
            ]
            return [*dict.fromkeys(lines), *exports]
    return []


def _plain(value: object) -> str:
    return "" if value is None or "$" in str(value) else str(value)


def _any_password(name: str, value: str) -> str:
    """Keep CI's password out of the policy. A private server takes any."""
    return "any" if "PASS" in name.upper() else re.sub(r"(://[^:/@]*):[^@/]*@", r"\1@", value)
