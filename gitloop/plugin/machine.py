"""The plugin for every user of a machine, present and future, through each client's system settings.

Codex takes no plugin from there, so it gets the parts one by one. It trusts hooks that come this way.
"""

import os
import re
import stat
import sys
import tomllib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import tomlkit

from gitloop.base import user_files
from gitloop.base.errors import BadInput
from gitloop.plugin import contents
from gitloop.plugin.changes import PlannedChange, removing, writing_plugin
from gitloop.plugin.contents import CLIENTS, ID, NAME

ROOT = Path("/")
_BEGIN, _END = "# git-loop begin. `git loop plugin` rewrites all up to its end.", "# git-loop end."
_OURS = re.compile(rf"(?s)(\r?\n)?{re.escape(_BEGIN)}.*?{re.escape(_END)}(\r?\n)?")


class Machine:
    def __init__(self, prefix: Path) -> None:
        self.prefix = prefix.absolute()
        self.folder = self.prefix / "usr/local/share/git-loop/plugin"
        claude = "Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "etc/claude-code"
        self._claude = self.prefix / claude / "managed-settings.d/git-loop.json"
        self._codex = self.prefix / "etc/codex/config.toml"
        self._skills = self.prefix / "etc/codex/skills"

    def has(self, client: str) -> bool:
        return self._claude.exists() if client == "claude" else _BEGIN in user_files.read(self._codex)

    def install(self, clients: Sequence[str]) -> list[PlannedChange]:
        script = Path(contents.invocation()[0]).resolve()
        if self.prefix == ROOT and not all(path.stat().st_mode & stat.S_IXOTH for path in (script, *script.parents)):
            raise BadInput(
                f"other users cannot run {script}",
                "install git loop where all can read it, such as under /opt, and run that copy",
            )
        steps = writing_plugin(self.folder)
        if not clients or "claude" in clients:
            source = {"source": {"source": "directory", "path": str(self.folder)}}
            settings = {"extraKnownMarketplaces": {NAME: source}, "enabledPlugins": {ID: True}}
            steps += _writing(self._claude, contents.as_json(settings).decode())
        if not clients or "codex" in clients or self.has("codex"):
            steps += _writing(self._codex, self._with_ours()) + self._linking()
        return [PlannedChange(what, partial(_for_all, do)) for what, do in steps]

    def uninstall(self, clients: Sequence[str]) -> list[PlannedChange]:
        steps = removing(self._claude) if not clients or "claude" in clients else []
        if not clients or "codex" in clients:
            if self.has("codex"):
                rest = self._without_ours()
                steps += _writing(self._codex, rest) if rest else removing(self._codex)
            steps += [step for link in self._links() for step in removing(link)]
        in_use = clients and any(self.has(client) for client in CLIENTS if client not in clients)
        return steps if in_use else steps + removing(self.folder)

    def _without_ours(self) -> str:
        return _OURS.sub("", user_files.read(self._codex))

    def _with_ours(self) -> str:
        theirs = self._without_ours()
        servers = {"mcp_servers": {NAME: contents.server("codex")}} if contents.has_server() else {}
        gap = "\n" if theirs else ""
        ours = f"{gap}{_BEGIN}\n{tomlkit.dumps({'hooks': contents.hooks('codex'), **servers})}{_END}\n"
        text = theirs + (ours.replace("\n", "\r\n") if "\r\n" in theirs else ours)
        try:
            tomllib.loads(text.removeprefix("\ufeff"))
        except tomllib.TOMLDecodeError as error:
            hint = "make it valid TOML, with hooks as [[hooks.EVENT]] tables and no server named git-loop"
            raise BadInput(f"our settings cannot be added to {self._codex}: {error}", hint) from error
        return text

    def _links(self) -> list[Path]:
        links = (path for path in sorted(self._skills.glob("*")) if path.is_symlink())
        return [link for link in links if link.readlink().is_relative_to(self.folder)]

    def _linking(self) -> list[PlannedChange]:
        def link(name: str) -> None:
            self._skills.mkdir(parents=True, exist_ok=True)
            (self._skills / name).symlink_to(self.folder / NAME / "skills" / name)

        wanted = contents.every_skill()
        retired = [step for path in self._links() if path.name not in wanted for step in removing(path)]
        new = [name for name in wanted if not os.path.lexists(self._skills / name)]
        return retired + [PlannedChange(f"link {self._skills / name}", partial(link, name)) for name in new]


def _writing(path: Path, text: str) -> list[PlannedChange]:
    what = f"{'edit' if path.exists() else 'write'} {path}"
    return [] if user_files.read(path) == text else [PlannedChange(what, partial(user_files.write, path, text))]


def _for_all(do: Callable[[], object]) -> None:
    """Call `do` with a umask that lets everyone read new files. An administrator's own may hide them."""
    before = os.umask(0o022)
    try:
        do()
    finally:
        os.umask(before)
