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


def enter(spec: JobSpec, notes: int) -> None:
    """Confine this process as `spec` says. If it gets namespaces of its own, say so on the descriptor `notes`."""
    if spec["backend"] == "seatbelt":
        if spec["copy"]:
            _copy(*spec["copy"])
        return
    from gitloop.sandbox import landlock, linux, seccomp

    own_mounts = spec["backend"] == "landlock"
    inside = False
    if own_mounts or spec["copy"]:
        from gitloop.sandbox import namespaces

        inside = namespaces.work()
        if inside:
            namespaces.own_user()
        if spec["copy"] and not (inside and namespaces.overlay(*spec["copy"])):
            _copy(*spec["copy"])
    linux.prctl(linux.SET_PDEATHSIG, 9)
    linux.prctl(linux.SET_NO_NEW_PRIVS, 1)
    if not own_mounts:
        # A shared network brings the host's abstract sockets with it, and bubblewrap has no answer to those.
        if spec["network"]:
            landlock.shut_abstract_sockets()
        seccomp.install(internet=True, unix=True)
        return
    if inside:
        os.write(notes, b"namespaces\n")
        namespaces.isolate(spec["layers"], spec["network"])
    else:
        use_copy_in_place(spec)
    landlock.restrict(spec["layers"], mounted=inside)
    # Version 3 of the capability interface, and three empty sets.
    linux.call("capset", (0x20080522).to_bytes(4, sys.byteorder) + bytes(4), bytes(24))
    seccomp.install(internet=inside or spec["network"], unix=inside or landlock.version() >= landlock.SOCKET_PATHS)


def use_copy_in_place(spec: JobSpec) -> None:
    """Point the job at the copy's own path, since with no mounts the copy cannot take the cache's."""
    if spec["copy"]:
        cache, copy = spec["copy"]
        spec["env"] = {name: value.replace(cache + "/", copy + "/") for name, value in spec["env"].items()}
        # The original stays readable: what setup installed may link into it.
        spec["layers"] = [(cache, "read", cache) if layer[0] == cache else layer for layer in spec["layers"]]


def _copy(cache: str, copy: str) -> None:
    clone = "-c" if sys.platform == "darwin" else "--reflink=auto"
    if os.waitpid(os.posix_spawn("/bin/cp", ["cp", "-RPp", clone, cache + "/.", copy], {}), 0)[1]:
        raise OSError(f"could not copy the package cache {cache}")
