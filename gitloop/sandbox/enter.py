"""The steps into the sandbox, taken by the keeper's child just before it becomes the job."""

from __future__ import annotations

import os
import sys

from gitloop.base.posix_only import refuse_windows

if sys.platform == "win32":
    refuse_windows()

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gitloop.sandbox.job_spec import JobSpec


def enter(spec: JobSpec, channel: int) -> None:
    """Confine this process as `spec` says. What the gateway is to serve goes to it over the descriptor `channel`."""
    if spec["backend"] == "seatbelt":
        if spec["copy"]:
            _copy(*spec["copy"])
        return
    from gitloop.sandbox import linux

    _make_copies(spec)
    linux.prctl(linux.SET_PDEATHSIG, 9)
    linux.prctl(linux.SET_NO_NEW_PRIVS, 1)
    if spec["backend"] == "bubblewrap":
        _before_bubblewrap(spec, channel)
    else:
        _landlock(spec, channel)


def _make_copies(spec: JobSpec) -> None:
    """Make the job's copy of the cache and, where an overlay makes that cheap, of the folders in its `copy` layers."""
    from gitloop.sandbox import namespaces

    folders = [(path, copy) for path, access, copy in spec["layers"] if access == "copy"]
    if spec["backend"] == "bubblewrap":
        # On some systems only bubblewrap may make namespaces.
        inside = bool(folders or spec["copy"]) and namespaces.work(all_of_them=False)
    else:
        inside = spec["mounts"]
    if inside:
        namespaces.own_user()
    if spec["copy"] and not (inside and namespaces.overlay(*spec["copy"])):
        _copy(*spec["copy"])
    copied = []
    for path, copy in folders:
        os.mkdir(copy)
        if inside and namespaces.overlay(path, copy):
            copied.append(path)
        else:
            os.rmdir(copy)
    spec["layers"] = [layer for layer in spec["layers"] if layer[1] != "copy" or layer[0] in copied]
    spec["env"]["GIT_LOOP_COPIED"] = ":".join(copied)


def _before_bubblewrap(spec: JobSpec, channel: int) -> None:
    from gitloop.sandbox import landlock, seccomp

    if spec["listen"]:
        from gitloop.sandbox.network import listeners

        spec["argv"][1:1] = listeners.open_in_bubblewrap(spec["listen"], channel)
    # A shared network brings the host's abstract sockets with it, and bubblewrap has no answer to those.
    if spec["network"]:
        landlock.shut_abstract_sockets()
    seccomp.install(unix=True)


def _landlock(spec: JobSpec, channel: int) -> None:
    from gitloop.sandbox import landlock, linux, namespaces, seccomp

    mounted = spec["mounts"]
    brokered = not (mounted or spec["network"])
    if brokered or spec["listen"]:
        from gitloop.sandbox.network import listeners  # While it is still in view.
    if mounted:
        namespaces.isolate(spec["layers"], spec["network"])
        if spec["listen"]:
            listeners.open_here(spec["listen"], channel)
    else:
        use_copy_in_place(spec)
    landlock.restrict(spec["layers"], mounted=mounted, without_tcp=brokered)
    # Version 3 of the capability interface, and three empty sets.
    linux.call("capset", (0x20080522).to_bytes(4, sys.byteorder) + bytes(4), bytes(24))
    notices = seccomp.install(unix=mounted or landlock.version() >= landlock.SOCKET_PATHS, broker=brokered)
    if brokered:
        listeners.hand_over(notices, channel)


def use_copy_in_place(spec: JobSpec) -> None:
    """Point the job at the copy's own path, since with no mounts the copy cannot take the cache's."""
    if spec["copy"]:
        cache, copy = spec["copy"]
        lasting = tuple(
            path for path, access, _ in spec["layers"] if access == "write" and path.startswith(cache + "/")
        )
        for name, value in spec["env"].items():
            if not value.startswith(lasting):
                spec["env"][name] = value.replace(cache + "/", copy + "/")
        # The original stays readable: what setup installed may link into it.
        spec["layers"] = [(cache, "read", cache) if layer[0] == cache else layer for layer in spec["layers"]]


def _copy(cache: str, copy: str) -> None:
    clone = "-c" if sys.platform == "darwin" else "--reflink=auto"
    if os.waitpid(os.posix_spawn("/bin/cp", ["cp", "-RPp", clone, cache + "/.", copy], {}), 0)[1]:
        raise OSError(f"could not copy the package cache {cache}")
