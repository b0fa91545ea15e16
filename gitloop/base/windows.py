"""What Windows needs in place of POSIX: UTF-8, locks, Git's sh, and a job that nothing outlives.

No other system imports it.
"""

import ctypes
import os
import signal
import stat
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from ctypes.wintypes import HANDLE
from functools import cache
from pathlib import Path
from typing import Any

from gitloop.base.errors import BadInput

assert sys.platform == "win32"

import _winapi  # noqa: E402
import msvcrt  # noqa: E402

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = _kernel.CreateFileW.restype = ctypes.c_ssize_t

# From winnt.h, winbase.h and winerror.h.
_SHARE_ALL = 7
_OPEN_ALWAYS = 4
_CREATE_SUSPENDED = 4
_FAIL_IMMEDIATELY = 1
_EXCLUSIVE = 2
_LOCK_VIOLATION = 33
_ACCOUNTING = 1
_EXTENDED_LIMITS = 9
_SILENT_BREAKAWAY = 0x1000
_KILL_ON_CLOSE = 0x2000


def _call(function: str, *arguments: object) -> int:
    result: int = getattr(_kernel, function)(*arguments)
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


def prepare() -> None:
    """Make this process read, write and delete files as the rest of the package expects. Call it first."""
    if not sys.flags.utf8_mode:
        sys.exit(_again_in_utf8())
    # Windows would otherwise look for git.exe in the current folder, which may be a worker's. Jobs do not inherit it.
    os.putenv("NoDefaultCurrentDirectoryInExePath", "1")
    unlink = os.unlink

    def unlink_even_read_only(path: str, *, dir_fd: int | None = None) -> None:
        try:
            unlink(path, dir_fd=dir_fd)
        except PermissionError:
            if stat.S_ISREG(os.lstat(path).st_mode):
                os.chmod(path, stat.S_IWRITE)
            raise

    # git wraps these two calls in the same way.
    os.unlink = _retrying(unlink_even_read_only)
    os.replace = _retrying(os.replace)


def _again_in_utf8() -> int:
    """Run this command again in UTF-8 mode. git's files are UTF-8, and Python can be told so only as it starts."""
    for number in (signal.SIGINT, signal.SIGBREAK):
        signal.signal(number, lambda *_: None)  # The console sends it to the child too.
    # The child dies with us, but what the child starts, such as a detached run, does not.
    with started([sys.executable, "-X", "utf8", *sys.orig_argv[1:]], _SILENT_BREAKAWAY) as child:
        return child.wait()


def _retrying(change: Callable[..., None]) -> Callable[..., None]:
    """Wrap `change` so that it retries. No file can be replaced or deleted while a reader or virus scanner has it."""

    def retried(*arguments: object, **options: object) -> None:
        for pause in (0, 0.01, 0.02, 0.05, 0.1, 0.3, 0.5, 1):
            with suppress(PermissionError):
                return change(*arguments, **options)
            time.sleep(pause)
        return change(*arguments, **options)

    return retried


def open_lock(path: Path, flags: int, mode: int = 0) -> int:
    """Open a file as os.open does, but so that it can be deleted while it is held."""
    creating = flags & os.O_CREAT
    access = _winapi.GENERIC_READ | (_winapi.GENERIC_WRITE if creating else 0)
    disposition = _OPEN_ALWAYS if creating else _winapi.OPEN_EXISTING
    handle = _kernel.CreateFileW(str(path), HANDLE(access), _SHARE_ALL, None, disposition, 0, None)
    if handle == -1:
        error = ctypes.WinError(ctypes.get_last_error())
        # A deleted file can keep its name, and refuse everyone, until its holder lets go.
        deleted = isinstance(error, PermissionError) and not creating
        raise FileNotFoundError(path) if deleted else OSError(error.errno, error.strerror, str(path))
    return msvcrt.open_osfhandle(handle, os.O_NOINHERIT)


def take_lock(descriptor: int, *, shared: bool = False, block: bool = False) -> bool:
    """Lock an open file. Return False if another holds it, or with `block`, wait.

    A locked byte cannot be read, so it lies far past the file's end. We poll, since Ctrl-C cannot end a wait.
    """
    handle = HANDLE(msvcrt.get_osfhandle(descriptor))
    flags = _FAIL_IMMEDIATELY | (0 if shared else _EXCLUSIVE)
    overlapped = ctypes.create_string_buffer(struct.pack("PPIIP", 0, 0, 1 << 30, 0, 0))
    while not _kernel.LockFileEx(handle, flags, 0, 1, 0, overlapped):
        if ctypes.get_last_error() != _LOCK_VIOLATION:
            raise ctypes.WinError(ctypes.get_last_error())
        if not block:
            return False
        time.sleep(0.01)
    return True


@cache
def _unix_tools() -> Path:
    """Return the folder of Git's sh: usr/bin, where git's own programs are in mingw64/libexec/git-core."""
    programs = os.fsdecode(subprocess.run(["git", "--exec-path"], capture_output=True).stdout).strip()
    folder = Path(os.path.normpath(f"{programs}/../../../usr/bin"))
    if not programs or not (folder / "sh.exe").is_file():
        raise BadInput("this git has no sh.exe, which runs checks and workers", "winget install Git.Git")
    return folder


def command(argv: Sequence[str | Path], env: dict[str, str]) -> str:
    """Return the command line for `argv`. If that calls sh, use Git's, and add its tools to the PATH in `env`."""
    if argv[0] not in ("sh", "/bin/sh"):
        return subprocess.list2cmdline(argv)
    env["PATH"] = os.pathsep.join(dict.fromkeys([str(_unix_tools()), *env.get("PATH", "").split(os.pathsep)]))
    # It splits its command line by rules of its own, which expand * and drop ' outside double quotes.
    words = (os.fspath(word).replace("\\", "\\\\").replace('"', '\\"') for word in argv[1:])
    return " ".join(f'"{word}"' for word in (_unix_tools() / "sh.exe", *words))


@contextmanager
def started(line: str | list[str], limits: int = 0, flags: int = 0, **how: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """Start a program in a job object. All in it have ended on leaving, and the kernel ends them if we are killed."""
    job = HANDLE(_call("CreateJobObjectW", None, None))
    try:
        # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, with only LimitFlags set.
        information = struct.pack("2qI2NIP2I6Q4N", 0, 0, _KILL_ON_CLOSE | limits, *[0] * 16)
        _call("SetInformationJobObject", job, _EXTENDED_LIMITS, information, len(information))
        # Suspended, so that it starts nothing before it is in the job.
        child = subprocess.Popen(line, creationflags=flags | _CREATE_SUSPENDED, **how)
        process = HANDLE(child._handle)  # type: ignore[attr-defined]
        try:
            _call("AssignProcessToJobObject", job, process)
            if ctypes.WinDLL("ntdll").NtResumeProcess(process):
                raise OSError(f"could not resume process {child.pid}")
            yield child
        finally:
            child.kill()
            _call("TerminateJobObject", job, 137)
            while _alive_in(job):
                time.sleep(0.005)
    finally:
        _call("CloseHandle", job)


def _alive_in(job: HANDLE) -> int:
    # JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, of which we read ActiveProcesses.
    information = ctypes.create_string_buffer(48)
    _call("QueryInformationJobObject", job, _ACCOUNTING, information, len(information), None)
    return int.from_bytes(information.raw[40:44], "little")
