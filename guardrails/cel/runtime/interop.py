"""Convert the application's objects to CEL values, and results back to Python values."""

import json
import math
from itertools import chain, repeat
from typing import Any

from guardrails.cel.errors import CelError, Failure
from guardrails.cel.runtime.decimals import DecimalFloat
from guardrails.cel.runtime.frame import MAX_VALUE_DEPTH, TOO_DEEP, Frame
from guardrails.cel.runtime.objects import Record, for_key, is_named_tuple, is_text, reader_for, unwrapped
from guardrails.cel.runtime.values import KINDS, BoolKey, Opaque, Optional, UInt

SCALARS = frozenset({str, int, float, bool, bytes, type(None)})
_only_scalars = SCALARS.issuperset
_STEPS_PER_ITEM = 4


def model_aliases(value: Any) -> dict[Any, str]:
    """For each key that `for_copying` spells differently, that spelling: a field's alias, or a position's name."""
    value = unwrapped(value)
    if is_named_tuple(value):
        return dict(enumerate(value._fields))
    cls: type = type(value)
    read = reader_for(cls)
    return read.aliases if isinstance(read, Record) else {}


def for_copying(value: Any) -> Any:
    """Like `readable`, but gives each field once, under its alias or name, and omits fields that are excluded."""
    cls: type = type(value)
    if cls in KINDS:
        return value
    if (inner := unwrapped(value)) is not value:
        return for_copying(inner)
    data, read = readable(value), reader_for(cls)
    if isinstance(read, Record):
        return read.copy(data)
    return for_key(value, "") if is_named_tuple(value) else data


def plain(value: Any, text: bool = False) -> Any:
    """Convert `value` to one of `KINDS`, or return a `Failure`. Nested values are left as they are, to keep it cheap.

    With `text`, an object that is not data but has a `__str__` of its own becomes that string.
    """
    cls: type = type(value)
    if cls in KINDS or cls is Failure:
        return value
    try:
        read = reader_for(cls) or (str if text and is_text(cls) else None)
        return plain(read(value), text) if read else Failure(f"a value of Python type `{cls.__name__}` cannot be read")
    except Exception as error:
        return Failure(f"reading a `{cls.__name__}` raised {type(error).__name__}")


def readable(value: Any) -> Any:
    """Like `plain` with `text`, but raises `CelError` instead of returning a `Failure`."""
    if type(value) in KINDS:
        return value
    value = plain(value, text=True)
    if type(value) is Failure:
        raise CelError(value.message)
    return value


def kind_of(value: Any) -> str:
    return KINDS[type(readable(value))]


def as_data(frame: Frame, value: Any, depth: int = 0) -> Any:
    """Recursively convert `value` to dicts, lists and `SCALARS`. Parts that need no conversion are not copied."""
    if type(value) in SCALARS:
        return value
    if depth > MAX_VALUE_DEPTH:
        raise CelError(TOO_DEEP)
    if type(value) is not list and type(value) is not dict:
        value = readable(value) if is_named_tuple(unwrapped(value)) else for_copying(value)
    if type(value) is list:
        frame.spend(len(value) * _STEPS_PER_ITEM + 1)
        changes = None if _only_scalars(map(type, value)) else _changes(frame, enumerate(value), depth)
        return [changes.get(index, item) for index, item in enumerate(value)] if changes else value
    if type(value) is dict:
        frame.spend(len(value) * _STEPS_PER_ITEM + 1)
        changes = _changes(frame, value.items(), depth)
        if _only_scalars(map(type, value)):
            return value | changes if changes else value
        return {_as_key(frame, key): item for key, item in (value | changes).items()}
    if type(value) is Optional:
        return as_data(frame, value.value, depth + 1)
    if isinstance(value, Opaque):
        return str(value)
    return int(value) if type(value) is UInt else float(value) if isinstance(value, DecimalFloat) else value


def _changes(frame: Frame, entries: Any, depth: int) -> dict[Any, Any]:
    changes = {}
    for key, item in entries:
        if type(item) not in SCALARS and (data := as_data(frame, item, depth + 1)) is not item:
            changes[key] = data
    return changes


def _as_key(frame: Frame, key: Any) -> Any:
    key = as_data(frame, key)
    if type(key) not in SCALARS:
        raise CelError("a map has a list or a map as a key")
    return key


def export(frame: Frame, value: Any, depth: int = 0, old: Any = None) -> Any:
    """Convert a result for Python code. Lists and maps are copied, because they may be constants of the expression.

    `old` is the value that the result replaces. Parts shared with it belong to the application and are not copied.
    """
    cls = type(value)
    if cls in SCALARS or value is old:
        return value
    if cls is Failure:
        raise CelError(value.message)
    if depth > MAX_VALUE_DEPTH:
        raise CelError(TOO_DEEP)
    depth += 1
    if cls is list:
        frame.spend(len(value) * _STEPS_PER_ITEM + 1)
        olds = chain(old if type(old) is list else (), repeat(None))
        return [
            item if item is was else export(frame, item, depth, was) for item, was in zip(value, olds, strict=False)
        ]
    if cls is dict:
        frame.spend(len(value) * _STEPS_PER_ITEM + 1)
        was_at = (old if type(old) is dict else {}).get
        return {
            key.value if type(key) is BoolKey else key: export(frame, item, depth, was_at(key))
            for key, item in value.items()
        }
    if cls is Optional or cls is BoolKey:
        return export(frame, value.value, depth)
    if isinstance(value, DecimalFloat) or (cls is UInt and frame.strict):
        return as_data(frame, value)
    return value.export() if isinstance(value, Opaque) else value


def as_json(value: Any) -> Any:
    """A copy that JSON can hold. Bytes become hex, NaN and the infinities text, and anything unreadable `[ItsType]`."""
    try:
        return _as_json(value, Frame(), 0)
    except CelError as error:  # too deep or too large, as a value that contains itself is
        return f"[{error}]"


def _as_json(value: Any, frame: Frame, depth: int) -> Any:
    if type(value) is float and not math.isfinite(value):
        return json.dumps(value)
    if type(value) in SCALARS:
        return value.hex() if type(value) is bytes else value
    if type(plain(value)) is Failure:
        return f"[{type(value).__name__}]"
    if depth > MAX_VALUE_DEPTH:
        raise CelError(TOO_DEEP)
    data, depth = for_copying(value), depth + 1
    if type(data) is not list and type(data) is not dict:
        return _as_json(as_data(frame, data), frame, depth)
    frame.spend(len(data))
    if type(data) is list:
        return [_as_json(item, frame, depth) for item in data]
    return {str(_as_json(key, frame, depth)): _as_json(item, frame, depth) for key, item in dict(data).items()}
