"""Namespaces of our own, which close Landlock's gaps where an ordinary user may make them. Imported by the keeper."""

from __future__ import annotations

import os
import struct
import sys

from gitloop.base.posix_only import refuse_windows
from gitloop.sandbox import linux, orphans

if sys.platform == "win32":
    refuse_windows()

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gitloop.sandbox.job_spec import Layer

_NEW_MOUNTS, _NEW_IPC, _NEW_USER, _NEW_PIDS, _NEW_NETWORK = 1 << 17, 1 << 27, 1 << 28, 1 << 29, 1 << 30
_NO_SUID, _NO_DEVICES, _NO_EXEC, _RECURSIVE, _PRIVATE = 2, 4, 8, 1 << 14, 1 << 18
_OPEN_TREE, _MOVE_MOUNT, _MOUNT_SETATTR = 428, 429, 442
_AT_CWD, _AT_EMPTY_PATH, _AT_RECURSIVE = -100, 0x1000, 0x8000


def work(*, all_of_them: bool) -> bool:
    """Return True if we can make namespaces and use them: all that `isolate` needs, or only one for mounts.

    A child tries it all, since some systems let a process into a user namespace and then allow it nothing there.
    """
    child = os.fork()
    if child == 0:
        try:
            own_user()
            if all_of_them:
                isolate([], network=False)
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def own_user() -> None:
    """Enter new user and mount namespaces, keeping our user and group ids."""
    user, group = os.getuid(), os.getgid()
    linux.call("unshare", _NEW_USER | _NEW_MOUNTS)
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        with open(f"/proc/self/{name}", "wb", buffering=0) as file:
            file.write(text.encode())
    linux.call("mount", None, "/", None, _RECURSIVE | _PRIVATE, None)


def overlay(folder: str, copy: str) -> bool:
    """Show `folder` at `copy`, with changes kept beside it. Return False if the file system cannot hold those."""
    if sys.platform != "linux":
        return False
    changes, workdir = copy + ".changes", copy + ".work"
    os.mkdir(changes)
    os.mkdir(workdir)
    # Named by descriptor, since a comma or a colon in a path would split the options.
    lower, upper, work = (f"/proc/self/fd/{os.open(path, os.O_PATH)}" for path in (folder, changes, workdir))
    options = f"lowerdir={lower},upperdir={upper},workdir={work},userxattr,volatile"
    try:
        linux.call("mount", "overlay", copy, "overlay", _NO_SUID | _NO_DEVICES, options)
    except OSError:
        return False
    return True


def isolate(layers: list[Layer], network: bool) -> None:
    """Mount `layers` and go on in a grandchild, with its own process ids, mounts and, unless `network`, loopback."""
    linux.call("unshare", _NEW_PIDS | _NEW_IPC | (0 if network else _NEW_NETWORK))
    _continue_in_child()
    linux.prctl(linux.SET_PDEATHSIG, 9)
    if not network:
        # SIOCSIFFLAGS on any socket, with IFF_UP.
        socket = linux.call("socket", 2, 2 | os.O_CLOEXEC, 0)
        linux.call("ioctl", socket, 0x8914, struct.pack("16sH22x", b"lo", 1))
    _mount(layers)
    # Process 1 stays behind. When it ends, the kernel ends all the rest.
    _continue_in_child()
    os.setsid()


def _continue_in_child() -> None:
    """Fork, and return only in the child. The parent waits for it, and exits with its status."""
    if child := os.fork():
        while (ended := os.wait())[0] != child:
            pass
        os._exit(orphans.shell_status(ended[1]))


def _mount(layers: list[Layer]) -> None:
    # Taken first, while each source is still in view and still writable.
    clone = 1 | os.O_CLOEXEC | _AT_RECURSIVE
    trees = {
        path: linux.call("syscall", _OPEN_TREE, _AT_CWD, source, clone)
        for path, access, source in layers
        if source and access != "link"
    }
    _seal(_AT_CWD, "/", _AT_RECURSIVE)
    linux.call("mount", "proc", "/proc", "proc", _NO_SUID | _NO_DEVICES | _NO_EXEC, None)
    linux.call("mount", "devpts", "/dev/pts", "devpts", _NO_SUID | _NO_EXEC, "newinstance,ptmxmode=0666")
    linux.call("mount", "tmpfs", "/dev/shm", "tmpfs", _NO_SUID | _NO_DEVICES, None)
    for path, access, source in layers:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        if access == "link":
            os.symlink(source, path)
            continue
        if not os.path.lexists(path):
            if path not in trees or os.path.isdir(f"/proc/self/fd/{trees[path]}"):
                os.mkdir(path)
            else:
                os.close(os.open(path, os.O_CREAT, 0o600))
        if path in trees:
            if access not in ("write", "copy"):
                _seal(trees[path], "", _AT_EMPTY_PATH | _AT_RECURSIVE, _NO_DEVICES)
            linux.call("syscall", _MOVE_MOUNT, trees[path], "", _AT_CWD, path, 4)
        else:
            linux.call("mount", "tmpfs", path, "tmpfs", _NO_SUID | _NO_DEVICES, "mode=0755")
    for path, access, source in layers:
        if access == "hide" and not source:
            _seal(_AT_CWD, path, 0)


def _seal(folder: int, path: str, flags: int, also: int = 0) -> None:
    """Make a mount read-only."""
    linux.call("syscall", _MOUNT_SETATTR, folder, path, flags, struct.pack("4Q", 1 | also, 0, 0, 0), 32)
