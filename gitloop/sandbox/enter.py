"""The steps into the sandbox, taken by the keeper's child just before it becomes the job."""

from __future__ import annotations

import os
import sys

from gitloop.base.posix_only import refuse_windows

if sys.platform == "win32":
    refuse_windows()

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gitloop.sandbox.job_spec import Orders


def enter(orders: Orders, notes: int) -> None:
    if orders["backend"] == "seatbelt":
        if orders["copy"]:
            _copy(*orders["copy"])
        return
    from gitloop.sandbox import landlock, linux, seccomp

    own_mounts = orders["backend"] == "landlock"
    inside = False
    if own_mounts or orders["copy"]:
        from gitloop.sandbox import namespaces

        if inside := namespaces.work():
            namespaces.own_user()
        if orders["copy"] and not (inside and namespaces.overlay(*orders["copy"])):
            _copy(*orders["copy"])
    linux.prctl(linux.SET_PDEATHSIG, 9)
    linux.prctl(linux.SET_NO_NEW_PRIVS, 1)
    if not own_mounts:
        # A shared network brings the host's abstract sockets with it, and bubblewrap has no answer to those.
        if orders["network"]:
            landlock.shut_abstract_sockets()
        seccomp.install(internet=True, unix=True)
        return
    if inside:
        os.write(notes, b"namespaces\n")
        namespaces.isolate(orders["layers"], orders["network"])
    else:
        use_copy_in_place(orders)
    landlock.restrict(orders["layers"], mounted=inside)
    # Version 3 of the capability interface, and three empty sets.
    linux.call("capset", (0x20080522).to_bytes(4, sys.byteorder) + bytes(4), bytes(24))
    seccomp.install(internet=inside or orders["network"], unix=inside or landlock.version() >= landlock.SOCKET_PATHS)


def use_copy_in_place(orders: Orders) -> None:
    """With no mounts the copy cannot take the cache's path, so the job is pointed at the copy's own."""
    if orders["copy"]:
        cache, copy = orders["copy"]
        orders["env"] = {name: value.replace(cache + "/", copy + "/") for name, value in orders["env"].items()}
        # The original stays readable: what setup installed may link into it.
        orders["layers"] = [(cache, "read", cache) if layer[0] == cache else layer for layer in orders["layers"]]


def _copy(cache: str, copy: str) -> None:
    clone = "-c" if sys.platform == "darwin" else "--reflink=auto"
    if os.waitpid(os.posix_spawn("/bin/cp", ["cp", "-RPp", clone, cache + "/.", copy], {}), 0)[1]:
        raise OSError(f"could not copy the package cache {cache}")
