"""Users' and agents' words, made safe for a terminal, a commit message or a ref name."""

import re
from collections.abc import Iterable

from gitloop.base.errors import BadInput

TEXT_LIMIT = 100_000

# Control characters but tab and newline, the marks that reorder text, and bytes that were not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_NAME = re.compile(r"(?!.*(\.\.|\.$|\.lock$))[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def uncoloured(text: str) -> str:
    return re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", text) if "\x1b" in text else text


def one_line(text: str, width: int = 72) -> str:
    line = printable(" ".join(text.strip().partition("\n")[0].split()))
    return line if len(line) <= width else line[: width - 3] + "..."


def listing(items: Iterable[str], most: int = 8) -> str:
    names = list(items)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def tail(text: str, lines: int = 40, size: int = 4000) -> str:
    return "\n".join(text.rstrip()[-size:].splitlines()[-lines:])


def slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))[:32].strip("-")


def is_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def required(text: str, what: str, hint: str) -> str:
    """Return `text`, stripped and printable. Raise if it is empty or past the limit."""
    if not text.strip():
        raise BadInput(f"the {what} is empty", hint)
    if len(text) > TEXT_LIMIT:
        raise BadInput(f"the {what} is longer than {TEXT_LIMIT:,} characters", f"shorten it, then: {hint}")
    return printable(text.strip())


def in_bytes(count: int) -> str:
    return f"{count / 2**20:,.1f} MiB" if count >= 2**20 else f"{count / 2**10:,.0f} KiB"
