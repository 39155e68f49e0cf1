"""The application's values, in a form that the state store can keep."""

from collections.abc import Set
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

from guardrails.cel.errors import CelError, Failure
from guardrails.cel.runtime.frame import MAX_VALUE_DEPTH, TOO_DEEP, Frame
from guardrails.cel.runtime.interop import SCALARS, as_data, for_copying, plain
from guardrails.state import fingerprint

UNREADABLE = "$unreadable"


def snapshot(value: Any, frame: Frame, depth: int = 0) -> Any:
    """`value` as the store can keep it. Of an object that no rule could read, only the class is kept."""
    # pandas' `NaT` is a date by class, and null to a rule.
    if type(value) in SCALARS or (isinstance(value, Decimal | date | time | timedelta) and plain(value) is not None):
        return value
    if type(plain(value)) is Failure:
        return {UNREADABLE: type(value).__name__}
    data = for_copying(value)
    if type(data) is not list and type(data) is not dict:
        return as_data(frame, data)
    if depth > MAX_VALUE_DEPTH:
        raise CelError(TOO_DEEP)
    frame.spend(8 * len(data))
    if isinstance(data, list):
        items = [snapshot(item, frame, depth + 1) for item in data]
        return sorted(items, key=fingerprint) if isinstance(value, Set) else items
    return {plain(key): snapshot(item, frame, depth + 1) for key, item in data.items()}


def storable(value: Any) -> Any:
    """`value` as plain data, numbers and times, which a store or a checkpointer can keep."""
    return snapshot(value, Frame())


def is_whole(kept: Any) -> bool:
    """Whether a snapshot has all of its value."""
    if type(kept) is dict:
        return UNREADABLE not in kept and all(map(is_whole, kept.values()))
    return type(kept) is not list or all(map(is_whole, kept))


def digest(value: Any) -> str:
    return fingerprint(storable(value))
