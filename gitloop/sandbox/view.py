"""The file system as a job sees it: layers over a read-only machine, the same for every backend."""

import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator

from gitloop.sandbox.job_spec import Access, Layer

# Each costs a mount, so a crowded /tmp is not shown in full.
_UNNAMED_ENTRIES = 16


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


class View:
    """A set of layers, of which the deepest decides. On one path, the last one added does."""

    def __init__(self) -> None:
        self._layers: dict[str, Layer] = {}

    def add(self, access: Access, paths: Iterable[str | os.PathLike[str]], source: str = "") -> None:
        """Give `access` to each of `paths` that exists. With `source`, that is shown in its place."""
        for path in map(os.path.realpath, paths):
            if not os.path.exists(path):
                continue
            default = path
            if access in ("hide", "private"):
                default = "" if os.path.isdir(path) else os.devnull
            self._layers[path] = (path, access, source or default)

    def alias(self, path: str, source: str) -> None:
        if os.path.islink(source):
            self._layers[path] = (path, "link", os.readlink(source))
        elif self.access(path) == "hide" or os.path.exists(path):
            self._layers[path] = (path, "alias", source)

    def mount_link(self, link: str) -> None:
        """Show the folder that `link` leads to in its place, unless that would show something hidden."""
        folder = os.path.realpath(link)
        hides = any(access == "hide" and within(path, folder) for path, access, _ in self._layers.values())
        if self.access(link) == "link" and self.access(folder) == "read" and os.path.isdir(folder) and not hides:
            self._layers[link] = (link, "alias", folder)

    def names(self, path: str) -> bool:
        """Return True if a layer is for this very path."""
        return path in self._layers

    def access(self, path: str) -> Access:
        while path not in self._layers and path != "/":
            path = os.path.dirname(path)
        return self._layers[path][1] if path in self._layers else "read"

    def show_temporary(self, folder: str, mentions: str) -> None:
        """Show the entries of /tmp that the job names, and the newest public folders and programs.

        The rest stay out of sight: agents' sockets and tickets are there, and a leftover data file would stand in
        the way of a program that means to write it.
        """
        named = set(re.findall(r"/tmp/([^/\0]+)", mentions)) | set(re.findall(r"/tmp/([\w.+@=%,~-]+)", mentions))
        public = []
        for name in os.listdir(folder):
            path = f"{folder}/{name}"
            try:
                found = os.lstat(path)
                if stat.S_ISLNK(found.st_mode):
                    if name in named:
                        self._layers[path] = (path, "link", os.readlink(path))
                elif name in named:
                    self._layers[path] = (path, "read", path)
                elif found.st_mode & 0o005 == 0o005 and not stat.S_ISSOCK(found.st_mode) and name[0] != ".":
                    public.append((found.st_mtime, path))
            except OSError:
                continue
        for _, path in sorted(public)[-_UNNAMED_ENTRIES:]:
            self._layers[path] = (path, "read", path)

    def layers(self) -> list[Layer]:
        """Return the layers, parents first, without those that would change nothing."""
        needed: dict[str, Layer] = {}
        for path, access, source in self._layers.values():
            parent = os.path.dirname(path)
            around = self.access(parent)
            if access == around and access != "write":
                continue
            if access == "link" and around not in ("private", "hide"):
                continue
            if access == "hide" and around == "private" and source:
                continue
            needed[path] = (path, access, source)
            # A mount point cannot be renamed. Without these, a job could move a protected path aside with its parent.
            while access != "write" and parent != "/" and parent not in self._layers and around == "write":
                needed[parent] = (parent, "write", parent)
                parent = os.path.dirname(parent)
        return sorted(needed.values())


def host_sockets(env: dict[str, str]) -> Iterator[str]:
    """Yield the sockets that the host's programs listen on. A read-only mount does not stop a connection to one."""
    paths = {env.get("SSH_AUTH_SOCK", ""), env.get("DOCKER_HOST", "").removeprefix("unix://")}
    if os.path.exists("/proc/net/unix"):
        with open("/proc/net/unix", errors="surrogateescape") as table:
            paths |= {line[line.find(" /") + 1 : -1] for line in table if " /" in line}
    for path in paths:
        try:
            if stat.S_ISSOCK(os.stat(path).st_mode) and _is_within_reach(os.path.realpath(path)):
                yield os.path.realpath(path)
        except OSError:
            continue


def _is_within_reach(path: str) -> bool:
    """Return False if a folder on the way keeps a job out. In a sandbox, root cannot enter another user's either."""
    if sys.platform == "win32" or os.getuid() != 0:
        return True
    while path != "/":
        path = os.path.dirname(path)
        found = os.stat(path)
        if found.st_uid != 0 and not found.st_mode & (stat.S_IXGRP | stat.S_IXOTH):
            return False
    return True
