"""A client's state folder for one task. Only the conversation lasts; the rest is made anew for each turn.

So the user's own folder is never writable, and a setting that a worker plants is gone before the client next starts.
"""

import os
from collections.abc import Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from gitloop.agents import login
from gitloop.base.files import delete


class Home(NamedTuple):
    """The user's own folder for a client, and the one that we give it in a task."""

    users: Path
    ours: Path
    # Globs for what the user's folder lends to ours, and for what lasts in ours.
    settings: tuple[str, ...] = ()
    history: tuple[str, ...] = ()
    logins: tuple[str, ...] = ()
    # The item of macOS's keychain that holds the first of those, in place of a file.
    keychain: str | None = None

    def lent(self) -> list[Path]:
        """Return the user's settings files and folders that the client gets too."""
        return [path for pattern in self.settings for path in self.users.glob(pattern) if path.exists()]

    def open(self, written: Mapping[str, bytes]) -> list[Path]:
        """Fill our folder, with `written` in place of the user's files. Return the files that must not change."""
        self.ours.mkdir(parents=True, exist_ok=True)
        self.ours.chmod(0o700)
        # A turn that was killed may have left the only good token.
        self.close()
        merged = {name.partition("/")[0] for name in written if "/" in name}
        contents = {}
        for path in self.lent():
            place = self.ours / path.name
            if not path.is_dir():
                contents[path.name] = path.read_bytes()
            elif path.name in merged:
                _link_around(
                    path, place, [name.partition("/")[2] for name in written if name.startswith(f"{path.name}/")]
                )
            elif not place.exists():
                place.symlink_to(path.resolve())
        contents.update(written)
        for name, content in contents.items():
            (self.ours / name).parent.mkdir(parents=True, exist_ok=True)
            with (self.ours / name).open("xb") as file:
                file.write(content)
            if content.startswith(b"#!"):
                (self.ours / name).chmod(0o700)
        for name in self.logins:
            (self.ours / name).parent.mkdir(exist_ok=True)
        self.share_logins()
        return list(dict.fromkeys(self.ours / name.partition("/")[0] for name in contents))

    def share_logins(self) -> None:
        self.return_logins()
        for name in self.logins:
            login.hand_over(self.users / name, self.ours / name)

    def return_logins(self) -> None:
        for name in self.logins:
            login.take_back(self.users / name, self.ours / name)
        if self.keychain:
            login.match_keychain(self.keychain, self.ours / self.logins[0])

    def close(self) -> None:
        """Delete all but the conversation, so that no copy is left of a login or of settings, which can hold keys."""
        self.ours.chmod(0o700)
        self.return_logins()
        for path in self.ours.iterdir():
            if path.is_symlink() or not any(fnmatch(path.name, pattern) for pattern in self.history):
                delete(path)


def _link_around(users: Path, ours: Path, written: list[str]) -> None:
    """Make `ours` a folder of links to the entries of `users`, but for those in which something is to be written."""
    ours.mkdir(exist_ok=True)
    taken = {name.partition("/")[0] for name in written}
    for entry in users.iterdir():
        if entry.name not in taken and not (ours / entry.name).is_symlink():
            (ours / entry.name).symlink_to(entry.resolve())


def users_folder(variable: str, default: str) -> Path:
    """Return the folder that the environment's `variable` names, or else `default` under the home folder."""
    return Path(os.environ.get(variable) or Path.home() / default).absolute()
