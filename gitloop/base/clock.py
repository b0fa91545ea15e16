"""Times and lengths of time, as people read and type them."""

import re
from datetime import UTC, datetime, timedelta

from gitloop.base.errors import BadInput

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_LENGTH = re.compile(r"(?:[0-9]{1,5}(?:\.[0-9]+)? ?[dhms] ?){1,4}")
_TIME_OF_DAY = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])")


def moment(time: str) -> datetime | None:
    """Parse a record's time, or return None if it is unusable. It is its signer's word, and may be anything."""
    try:
        when = datetime.fromisoformat(time)
    except ValueError:
        return None
    return when if when.tzinfo and 1970 <= when.year < 9000 else None


def length(seconds: float) -> str:
    """Write a length of time in its two largest units: 2h 5m."""
    parts: list[str] = []
    left = round(seconds)
    for unit, size in _UNITS.items():
        count, left = divmod(left, size)
        if count or parts:
            parts.append(f"{count}{unit}")
    return " ".join(part for part in parts[:2] if part[0] != "0") or "0s"


def ago(time: str) -> str:
    """Say how long ago a record's time was, in its largest unit: 3h, or `now` for under a minute."""
    when = moment(time)
    if when is None:
        return ""
    past = round((datetime.now(UTC) - when).total_seconds())
    return next((f"{past // _UNITS[unit]}{unit}" for unit in "dhm" if past >= _UNITS[unit]), "now")


def local(time: str) -> str:
    return f"{when.astimezone():%Y-%m-%d %H:%M}" if (when := moment(time)) else "?"


def seconds(text: str) -> float | None:
    """Parse a length of time such as `90s` or `1h30m`. Return None if `text` is not one."""
    text = text.strip().lower()
    if not _LENGTH.fullmatch(text):
        return None
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(r"([0-9.]+) ?([dhms])", text))


def typed(text: str, now: datetime, *, ahead: bool, hint: str) -> datetime:
    """Parse a length of time, a local time of day or an ISO date. The first two count back from `now`, or `ahead`."""
    sign = 1 if ahead else -1
    if (span := seconds(text)) is not None and span < 3e9:
        return now + timedelta(seconds=sign * span)
    if clock := _TIME_OF_DAY.fullmatch(text.strip()):
        # On the wall clock, so that 06:00 is still 06:00 on the night that the clocks change.
        wall = now.astimezone().replace(tzinfo=None)
        when = wall.replace(hour=int(clock[1]), minute=int(clock[2]), second=0, microsecond=0)
        if (when > wall) != ahead:
            when += timedelta(days=sign)
        return when.astimezone()
    try:
        return datetime.fromisoformat(text.strip()).astimezone()
    except (ValueError, OverflowError):
        raise BadInput(f"{text[:40]!r} is not like 90m, 6h, 2d, 06:30 or 2030-01-31", hint) from None
