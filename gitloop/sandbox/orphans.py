"""End the processes that a job left behind, and remove its temporary files. Imported by the keeper."""

import os
import sys
import time

from gitloop.base.posix_only import refuse_windows

if sys.platform == "win32":
    refuse_windows()

_KILL = 9


def adopt_orphans() -> None:
    """Make every descendant whose parent dies our child, so that a daemon cannot slip away."""
    if sys.platform == "linux":
        from gitloop.sandbox import linux

        linux.prctl(linux.SET_CHILD_SUBREAPER, 1)


def reap(child: int) -> int | None:
    """Collect the children that have ended. Return the status of `child` if it is one of them."""
    while (ended := os.waitpid(-1, os.WNOHANG))[0]:
        if ended[0] == child:
            return shell_status(ended[1])
    return None


def shell_status(wait_status: int) -> int:
    status = os.waitstatus_to_exitcode(wait_status)
    return status if status >= 0 else 128 - status


def end_all(child: int, marker: str) -> None:
    """Kill every descendant, and return only when none is left."""
    if sys.platform != "linux":
        _kill(-child)
        end_marked(marker)
        return
    # Only our own children are signalled: their ids cannot be reused until we collect them. Their children then
    # become ours, and so on down.
    try:
        while True:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
            children = _children()
            for pid in children:
                _kill(-pid)
                _kill(pid)
            if children:
                os.waitpid(-1, 0)
    except ChildProcessError:
        return


def end_marked(marker: str) -> None:
    """Kill every process that inherited the variable `marker`. This finds orphans that no keeper has adopted."""
    import psutil

    while True:
        marked = []
        for process in psutil.process_iter():
            try:
                if marker in process.environ():
                    marked.append(process.pid)
            except (psutil.Error, SystemError):  # psutil on macOS raises the latter for some processes of others.
                continue
        if not marked:
            return
        for pid in marked:
            _kill(pid)
        time.sleep(0.005)


def remove(scratch: str) -> None:
    if not scratch:
        return
    try:
        for name in os.listdir(scratch):
            os.rmdir(os.path.join(scratch, name))
        os.rmdir(scratch)
    except FileNotFoundError:
        pass
    except OSError:
        # Go's module cache and overlay mounts leave folders that even their owner may not write.
        script = 'exec 2>/dev/null; rm -rf "$0" || { chmod -R u+rwX "$0"; rm -rf "$0"; }'
        os.waitpid(os.posix_spawn("/bin/sh", ["sh", "-c", script, scratch], {}), 0)


def _children() -> list[int]:
    me = os.getpid()
    try:
        with open(f"/proc/self/task/{me}/children", "rb") as file:
            return [int(pid) for pid in file.read().split()]
    except FileNotFoundError:  # That file is a kernel build option.
        return [int(pid) for pid in os.listdir("/proc") if pid.isdigit() and _parent(pid) == me]


def _parent(pid: str) -> int | None:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return int(file.read().rpartition(b")")[2].split()[1])
    except OSError:
        return None


def _kill(pid: int) -> None:
    try:
        os.kill(pid, _KILL)
    except (ProcessLookupError, PermissionError):
        return
