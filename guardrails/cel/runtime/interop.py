"""Convert the application's objects to CEL values, and results back to Python values."""

import dataclasses
import json
import math
import sys
from collections import deque
from collections.abc import Callable, Mapping, Set
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from itertools import chain, repeat
from pathlib import PurePath
from typing import Any

from guardrails.cel.errors import CelError, Failure
from guardrails.cel.runtime.frame import MAX_VALUE_DEPTH, TOO_DEEP, Frame
from guardrails.cel.runtime.values import KINDS, BoolKey, DecimalFloat, Duration, Opaque, Optional, Timestamp, UInt

SCALARS = frozenset({str, int, float, bool, bytes, type(None)})
_only_scalars = SCALARS.issuperset
_STEPS_PER_ITEM = 4

_READERS: list[tuple[Any, Callable[[Any], Any]]] = [
    (Enum, lambda member: plain(member.value)),
    (str, lambda text: str.__getitem__(text, slice(None))),  # `str(text)` would run the subclass's `__str__`
    (int, int.__int__),
    (float, float.__float__),
    (bytes | bytearray | memoryview, bytes),
    (Decimal, lambda number: int(number) if _is_small_whole(number) else DecimalFloat(number)),
    (datetime, Timestamp.of),
    (date, lambda day: Timestamp.of(datetime.combine(day, time()))),
    (timedelta, lambda span: Duration(span // timedelta(microseconds=1) * 1000)),
    (time | PurePath | IPv4Address | IPv6Address | IPv4Network | IPv6Network, str),
    (Mapping, lambda mapping: dict(mapping.items())),
    (list | tuple | deque | Set, list),
]
# Classes that convert to strings. They are looked up in `sys.modules`, to avoid importing them here.
_TEXT_CLASSES = (("uuid", "UUID"), ("pydantic.networks", "AnyUrl"), ("pydantic_core", "Url"))


def _is_small_whole(number: Decimal) -> bool:
    return number.is_finite() and number.adjusted() < 30 and number == number.to_integral_value()


def model_aliases(value: Any) -> dict[str, str]:
    """For a pydantic model, the alias of each field that has one."""
    is_model = getattr(type(value), "__pydantic_root_model__", True) is False
    fields = type(value).model_fields if is_model else {}
    return {name: field.alias for name, field in fields.items() if field.alias not in (None, name)}


def _read_model(model: Any) -> Any:
    if model.__pydantic_root_model__:
        return plain(model.root)
    fields = dict(model) | {name: getattr(model, name) for name in type(model).model_computed_fields}
    # Expose both: a tool's schema uses a field's alias, while Python code uses its name.
    return fields | {alias: fields[name] for name, alias in model_aliases(model).items()}


def for_copying(value: Any) -> Any:
    """Like `readable`, but a pydantic model gives each field once, under its alias, and omits excluded fields."""
    data = readable(value)
    if data is value or getattr(type(value), "__pydantic_root_model__", True):
        return data
    aliases = model_aliases(value)
    excluded = {aliases.get(name, name) for name, field in type(value).model_fields.items() if field.exclude}
    return {key: item for key, item in data.items() if key not in aliases and key not in excluded}


@lru_cache(maxsize=1024)
def _reader(cls: type) -> Callable[[Any], Any] | None:
    for base, read in _READERS:
        if issubclass(cls, base):
            return read
    if any(issubclass(cls, getattr(sys.modules.get(module), name, ())) for module, name in _TEXT_CLASSES):
        return str
    if hasattr(cls, "__pydantic_root_model__"):
        return _read_model
    if dataclasses.is_dataclass(cls):
        return lambda record: {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
    return None


def plain(value: Any) -> Any:
    """Convert `value` to one of `KINDS`, or return a `Failure`.

    Nested values are left as they are, to keep it cheap.
    """
    cls: type = type(value)
    if cls in KINDS or cls is Failure:
        return value
    read = _reader(cls)
    try:
        return read(value) if read else Failure(f"a value of Python type `{cls.__name__}` cannot be read")
    except Exception as error:
        return Failure(f"reading a `{cls.__name__}` raised {type(error).__name__}")


def readable(value: Any) -> Any:
    """Like `plain`, but raises `CelError` instead of returning a `Failure`."""
    if type(value) in KINDS:
        return value
    value = plain(value)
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
        value = for_copying(value)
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
    return int(value) if type(value) is UInt else float(value) if type(value) is DecimalFloat else value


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
    if cls is DecimalFloat or (cls is UInt and frame.strict):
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
