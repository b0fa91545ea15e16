"""The Linux system calls that Python has no function for. Imported by the keeper."""

import ctypes
import os

SET_PDEATHSIG, SET_SECCOMP, SET_CHILD_SUBREAPER, SET_NO_NEW_PRIVS = 1, 22, 36, 38

_libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: int | str | bytes | None) -> int:
    """Call a libc function, and raise OSError if it fails."""
    result: int = _libc[function](*map(_to_c, arguments))
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{function}{arguments[:3]}: {os.strerror(number)}")
    return result


def _to_c(value: int | str | bytes | None) -> ctypes.c_long | bytes | None:
    """Convert an argument for libc. Numbers are passed at full width, as its variadic functions need."""
    if isinstance(value, int):
        return ctypes.c_long(value)
    if isinstance(value, str):
        return os.fsencode(value)
    return value


def prctl(option: int, value: int, data: bytes | None = None) -> None:
    call("prctl", option, value, data, 0, 0)


def address(data: bytes) -> int:
    return ctypes.cast(ctypes.c_char_p(data), ctypes.c_void_p).value or 0
