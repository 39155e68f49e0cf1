"""Everything that a value can show to a model or a tool, for the functions that search or mask a whole value.

Hosts differ in how they send an object: by its serializer, its `str` or its `repr`. A field that one of these hides may
be in another, so all of them are searched.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from gc import get_referents
from operator import length_hint
from typing import Any

from guardrails.cel.errors import CelError
from guardrails.cel.runtime.frame import MAX_VALUE_DEPTH, TOO_DEEP, Frame
from guardrails.cel.runtime.interop import SCALARS, as_data, for_copying, readable
from guardrails.cel.runtime.objects import (
    MAX_CACHED_CLASSES,
    Record,
    column_name,
    is_named_tuple,
    reader_for,
    secret_of,
    stands_for_data,
    unwrapped,
)
from guardrails.cel.runtime.values import KINDS, Optional

_only_scalars = SCALARS.issuperset
_STEPS_PER_ITEM = 4
_TEXT_METHODS = ("__str__", "__repr__", "__repr_args__")
_TEXT_GENERATORS = {"argparse", "collections", "dataclasses", "pydantic", "reprlib"}
_PLAIN = SCALARS | {dict, list}
_LONG_LIST = 64
_MAX_PLAIN_ITEMS = 10_000_000


def exposed(frame: Frame, value: Any, depth: int = 0) -> Any:
    """Like `as_data`, but an object that can show more than a copy of it holds becomes a tuple `(copy, the rest)`."""
    cls = type(value)
    if cls in SCALARS:
        return value
    if depth > MAX_VALUE_DEPTH:
        raise CelError(TOO_DEEP)
    depth += 1
    if cls is list or cls is dict:
        frame.spend(len(value) * _STEPS_PER_ITEM + 1)
        if cls is list and (
            _only_scalars(map(type, value))
            or (len(value) > _LONG_LIST and depth < 5 and _is_plain(frame, value, depth))
        ):
            return value
        data = value
        for key, item in value.items() if cls is dict else enumerate(value):
            if type(item) not in SCALARS and (inner := exposed(frame, item, depth)) is not item:
                data = value.copy() if data is value else data
                data[key] = inner
        if cls is list or _only_scalars(map(type, data)):
            return data
        return dict(zip(as_data(frame, dict.fromkeys(data)), data.values(), strict=True))
    if cls in KINDS:
        return exposed(frame, value.value, depth) if cls is Optional else as_data(frame, value)
    copy, rest = _views(value)
    data = exposed(frame, copy, depth - 1)
    return (data, exposed(frame, rest, depth - 1)) if rest else data


def _is_plain(frame: Frame, rows: list[Any], depth: int) -> bool:
    """Whether `rows` holds only dicts, lists and scalars. Checking a level at a time keeps the loops in C."""
    if ("plain", id(rows)) in frame.memo:
        return True
    level, count = rows, 0
    while not _only_scalars(types := set(map(type, level))):
        # The lengths are added up first, because a few references to one long list can stand for very many items.
        if not types <= _PLAIN or depth >= MAX_VALUE_DEPTH or count + sum(map(length_hint, level)) > _MAX_PLAIN_ITEMS:
            return False
        level = get_referents(*level)  # the items of lists, the values of dicts, and any key that is not a `str`
        count, depth = count + len(level), depth + 1
    frame.spend(count * _STEPS_PER_ITEM)
    frame.memo["plain", id(rows)] = rows
    return True


def _views(value: Any) -> tuple[Any, list[Any]]:
    """What takes the place of `value` if part of it is masked, and whatever else it can show."""
    cls: type = type(value)
    read = reader_for(cls)
    try:
        if read is None and not stands_for_data(cls) and cls.__str__ is not None:
            attributes = getattr(value, "__dict__", {}).items()
            public = {name: item for name, item in attributes if type(item) in SCALARS and not name.startswith("_")}
            text = repr(value)
            return str(value), [None if text == object.__repr__(value) else text, secret_of(value), public]
        if isinstance(read, Record) and not (read.aliases or read.excluded or shows_more_than_fields(value)):
            return read.fields(value), []
        copy = inner if (inner := unwrapped(value)) is not value else for_copying(value)
        if name := column_name(value):
            return {name: copy}, []
        texts = [str(value), repr(value)] if _has_own_text(cls) else []
        if isinstance(read, Record):
            fields = read.fields(value)
            if _has_own_serializer(cls):
                copy = _serialized(value, copy)
            elif texts and not hasattr(cls, "__dataclass_fields__") and not hasattr(cls, "__pydantic_serializer__"):
                copy = texts[0]  # hosts have no other way to send it
            kept = copy if type(copy) is dict else {}
            left_out = {name: item for name, item in fields.items() if kept.get(name, kept) is not item}
            return copy, [left_out, *texts] if left_out else texts
        return (_serialized(value, copy), [copy, *texts]) if _has_own_serializer(cls) else (copy, texts)
    except CelError:
        raise
    except Exception as error:
        raise CelError(f"reading a `{cls.__name__}` raised {type(error).__name__}") from None


def shows_more_than_fields(value: Any) -> bool:
    """Whether a host may send something for `value` that it would not send for a map of the same fields."""
    cls: type = type(value)
    return cls not in KINDS and (_has_own_text(cls) or _has_own_serializer(cls))


@lru_cache(maxsize=MAX_CACHED_CLASSES)
def _has_own_text(cls: type) -> bool:
    """Whether a record's text is written by hand, and so may hold more than its fields."""
    if not (isinstance(reader_for(cls), Record) or issubclass(cls, tuple) or hasattr(cls, "__pydantic_serializer__")):
        return False
    methods = [method for name in _TEXT_METHODS if hasattr(method := getattr(cls, name, None), "__code__")]
    return any(
        str(method.__globals__.get("__name__")).partition(".")[0] not in _TEXT_GENERATORS  # type: ignore[union-attr]
        and not method.__code__.co_filename.startswith("<attrs")  # type: ignore[union-attr]
        for method in methods
    )


@lru_cache(maxsize=MAX_CACHED_CLASSES)
def _has_own_serializer(cls: type) -> bool:
    return hasattr(cls, "__pydantic_serializer__") and "'serialization" in repr(
        getattr(cls, "__pydantic_core_schema__", None)
    )


def _serialized(model: Any, copy: Any) -> Any:
    """What pydantic's serializer gives. Fields that it treats in the standard way keep their objects from `copy`."""
    from pydantic_core import to_jsonable_python

    def as_json(value: Any) -> Any:
        return to_jsonable_python(value, bytes_mode="base64", fallback=str)

    exposed(Frame(), copy)  # raises if there is a generator inside, which serializing would use up
    with suppress(ValueError):  # then no host can serialize it either
        sent = as_json(model)
        if type(sent) is not dict or type(copy) is not dict:
            return sent
        return {key: copy[key] if key in copy and as_json(copy[key]) == item else item for key, item in sent.items()}
    return copy


def scalars(data: Any) -> Iterator[Any]:
    """Every scalar in what `exposed` gave, in order, except nulls."""
    pending = [data]
    while pending:
        value = pending.pop()
        if type(value) in (dict, list, tuple):
            pending.extend(reversed(value.values() if type(value) is dict else value))
        elif value is not None:
            yield value


def restored(frame: Frame, value: Any, data: Any, masked: Any) -> Any:
    """Return `masked`, a masked copy of `data`, with the objects of `value` wherever nothing was masked."""
    if masked is data:
        return value
    if value is data or type(value) in SCALARS:
        return masked
    if type(value) is Optional:
        return restored(frame, value.value, data, masked)
    parts = readable(value) if type(value) in KINDS else _views(value)[0]
    if type(data) is tuple:
        # A password may be known as one only by a field's name, and also be in the copy under another name.
        pairs = zip(scalars(data[1]), scalars(masked[1]), strict=True)
        found = {old: new for old, new in pairs if old is not new}
        data, masked = data[0], _without(frame, masked[0], found)
    if type(parts) not in KINDS:
        return restored(frame, parts, data, masked)
    if type(parts) is list and type(masked) is list:
        return [restored(frame, *each) for each in zip(parts, data, masked, strict=True)]
    if type(parts) is not dict or type(masked) is not dict:
        return masked
    items = [restored(frame, *each) for each in zip(parts.values(), data.values(), masked.values(), strict=True)]
    keeps_class = is_named_tuple(value) and not shows_more_than_fields(value)
    return type(value)._make(items) if keeps_class else dict(zip(masked, items, strict=True))


def _without(frame: Frame, data: Any, found: dict[Any, Any]) -> Any:
    """`data` with each key of `found` replaced by its value. Parts that have none are not copied."""
    if type(data) in (dict, list, tuple):
        old = list(data.values() if type(data) is dict else data)
        new = [_without(frame, item, found) for item in old]
        if all(one is other for one, other in zip(old, new, strict=True)):
            return data
        return dict(zip(data, new, strict=True)) if type(data) is dict else type(data)(new)
    if type(data) is not str or data in found:
        return found.get(data, data)
    frame.spend(len(found) * (1 + len(data) // 64))
    for secret, marker in found.items():
        data = data.replace(str(secret), str(marker)) if str(secret) in data else data
    return data
