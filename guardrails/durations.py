"""Parsing durations such as `90s` or `1h30m`."""

import re
from datetime import timedelta

_UNITS = {
    name: seconds
    for names, seconds in (
        ("ms millisecond milliseconds", 0.001),
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86_400),
        ("w wk week weeks", 604_800),
    )
    for name in names.split()
}
_PART = re.compile(r"\s*([0-9]{1,12}(?:\.[0-9]{1,9})?)\s*([A-Za-z]+)[\s,]*")
_MAX_LENGTH = 100


def to_seconds(length: str | float | timedelta) -> float:
    """Seconds from `90s`, `1h30m`, `7 days`, a number or a `timedelta`. Raises `ValueError` unless it is positive."""
    if isinstance(length, str):
        parts = _PART.findall(length[:_MAX_LENGTH])
        if any(unit == "M" for _, unit in parts):
            raise ValueError("`M` could mean minutes or months; write `m` or a number of days")
        if not parts or _PART.sub("", length[: _MAX_LENGTH + 1]) or any(u.lower() not in _UNITS for _, u in parts):
            raise ValueError(
                f"`{length[:_MAX_LENGTH]}` is not a length of time; write one such as `90s`, `24h` or `7d`"
            )
        length = sum(float(count) * _UNITS[unit.lower()] for count, unit in parts)
    seconds = length.total_seconds() if isinstance(length, timedelta) else float(length)
    if not 0 < seconds < float("inf"):
        raise ValueError("a length of time must be more than zero")
    return seconds
