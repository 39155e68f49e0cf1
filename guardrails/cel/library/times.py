"""Timestamps and durations."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta, timezone, tzinfo
from functools import lru_cache, partial

from guardrails.cel.errors import CelError
from guardrails.cel.library.operators import truncated_quotient
from guardrails.cel.overloads import Library
from guardrails.cel.runtime.values import NANOS_PER_SECOND, Duration, Timestamp

library = Library()
_RFC_3339 = re.compile(r"(\d{4}-\d\d-\d\d[Tt]\d\d:\d\d:\d\d)(?:\.(\d+))?([Zz]|[+-]\d\d:\d\d)", re.ASCII)
_OFFSET = re.compile(r"([+-]?)(\d\d):(\d\d)", re.ASCII)
_SPAN = re.compile(r"(?=\.?\d)(\d{0,30})(?:\.(\d{0,30}))?(ns|us|µs|ms|s|m|h)", re.ASCII)
_NANOS = {"ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9, "h": 3600 * 10**9}
_MAX_DURATION_LENGTH = 200


def parse_timestamp(text: str) -> Timestamp:
    try:
        if match := _RFC_3339.fullmatch(text):
            whole = Timestamp.of(datetime.fromisoformat((match[1] + match[3]).upper()))
            return Timestamp(whole.value + int((match[2] or "")[:9].ljust(9, "0")))
    except ValueError:
        pass
    raise CelError("the text is not a time such as `2025-01-31T09:00:00Z`")


def parse_duration(text: str) -> Duration:
    unsigned = text[1:] if text.startswith(("+", "-")) else text
    if unsigned != "0" and (not 0 < len(unsigned) < _MAX_DURATION_LENGTH or _SPAN.sub("", unsigned)):
        raise CelError("the text is not a duration such as `1h30m`; the units are h, m, s, ms, us and ns")
    nanos = sum(int(whole + part) * _NANOS[unit] // 10 ** len(part) for whole, part, unit in _SPAN.findall(unsigned))
    return Duration(-nanos if text[0] == "-" else nanos)


@lru_cache(maxsize=1024)  # there are about 600 zones
def _zone(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo

    try:
        if offset := _OFFSET.fullmatch(name):
            span = timedelta(hours=int(offset[2]), minutes=int(offset[3]))
            return timezone(-span if offset[1] == "-" else span)
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise CelError("the time zone is not known; write one such as `Europe/Paris` or `+01:00`") from None


def _calendar_part(read: Callable[[datetime], int], timestamp: Timestamp, zone: str | None = None) -> int:
    date_time = timestamp.export()
    return read(date_time if zone is None else date_time.astimezone(_zone(zone)))


def _whole_units(nanos: int, span: Duration) -> int:
    return truncated_quotient(span.value, nanos)


_CALENDAR: dict[str, Callable[[datetime], int]] = {
    "FullYear": lambda date_time: date_time.year,
    "Month": lambda date_time: date_time.month - 1,
    "Date": lambda date_time: date_time.day,
    "DayOfMonth": lambda date_time: date_time.day - 1,
    "DayOfWeek": lambda date_time: date_time.isoweekday() % 7,
    "DayOfYear": lambda date_time: date_time.timetuple().tm_yday - 1,
    "Hours": lambda date_time: date_time.hour,
    "Minutes": lambda date_time: date_time.minute,
    "Seconds": lambda date_time: date_time.second,
    "Milliseconds": lambda date_time: date_time.microsecond // 1000,
}
for _part, _read in _CALENDAR.items():
    library.add(f".get{_part}(timestamp) -> int", partial(_calendar_part, _read))
    library.add(f".get{_part}(timestamp, string) -> int", partial(_calendar_part, _read), validators={1: _zone})
for _part, _unit in {"Hours": "h", "Minutes": "m", "Seconds": "s"}.items():
    library.add(f".get{_part}(duration) -> int", partial(_whole_units, _NANOS[_unit]))
library.add(
    ".getMilliseconds(duration) -> int", lambda span: _whole_units(10**6, span) - 1000 * _whole_units(10**9, span)
)

library.add("timestamp(string) -> timestamp", parse_timestamp, validators={0: parse_timestamp})
library.add("timestamp(int) -> timestamp", lambda seconds: Timestamp(seconds * NANOS_PER_SECOND))
library.add("timestamp(timestamp) -> timestamp", lambda timestamp: timestamp)
library.add("duration(string) -> duration", parse_duration, validators={0: parse_duration})
library.add("duration(duration) -> duration", lambda span: span)
library.add("int(timestamp) -> int", lambda timestamp: timestamp.value // NANOS_PER_SECOND)
library.add("_+_(timestamp, duration) -> timestamp", lambda left, right: Timestamp(left.value + right.value))
library.add("_+_(duration, timestamp) -> timestamp", lambda left, right: Timestamp(left.value + right.value))
library.add("_+_(duration, duration) -> duration", lambda left, right: Duration(left.value + right.value))
library.add("_-_(timestamp, duration) -> timestamp", lambda left, right: Timestamp(left.value - right.value))
library.add("_-_(timestamp, timestamp) -> duration", lambda left, right: Duration(left.value - right.value))
library.add("_-_(duration, duration) -> duration", lambda left, right: Duration(left.value - right.value))
