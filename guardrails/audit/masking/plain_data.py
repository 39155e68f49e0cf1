"""Copying any Python value to size-limited JSON data, noting each path at which the copy differs from the original."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Set
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from math import isfinite
from typing import Any

from guardrails.audit.masking.paths import child_path
from guardrails.cel.runtime.decimals import DecimalFloat
from guardrails.cel.runtime.interop import SCALARS, for_copying, model_aliases, plain
from guardrails.cel.runtime.objects import column_name, is_named_tuple, unwrapped
from guardrails.cel.runtime.values import Duration, Timestamp

MAX_TEXT = 8_192
"""Characters kept of one string."""
MAX_KEY = 256
MAX_FIELD_TEXT = 65_536
"""Characters kept of all strings in one field, such as `args`.

Past this, strings are cut to `MAX_KEY` characters until the same amount is used again.
"""
MAX_FIELD_VALUES = 2_000
SAMPLE_VALUES = 200
"""How many values are kept of a list that has more than `MAX_FIELD_VALUES` items."""
MAX_DEPTH = 32
MAX_FIELD_PATHS = 131_072
"""The total length of the paths of one field's values. It is limited because `masked` may have to list them all."""
MAX_INT_BITS = 4_096
CUT = "[CUT]"

_QUICK_VALUES = 64


def is_small_and_plain(values: list[Any]) -> bool:
    """Whether `values` can be logged without copying.

    The list is modified. Unusual keys, surrogates and huge ints are not checked, because orjson rejects them.
    """
    for value in values:
        kind = type(value)
        if kind is str:
            if len(value) > MAX_TEXT:
                return False
        elif kind is dict or kind is list:
            if len(values) + len(value) > _QUICK_VALUES:
                return False
            values += value.values() if kind is dict else value
        elif not (value is None or kind is int or kind is bool or (kind is float and isfinite(value))):
            return False
    return True


class Copier:
    """Copies the fields of one record.

    `shorten(start, path)` returns the part of a truncated text that is safe to keep.
    """

    def __init__(self, shorten: Callable[[str, str], str]) -> None:
        self.cut: list[str] = []
        self.inexact: dict[str, str] = {}
        self.aliases: set[tuple[str, str]] = set()
        """`(alias, field name)` for each aliased field of a model that was copied."""
        self.dropped_members = False
        self._shorten = shorten
        self._parents: list[int] = []
        self._text_left = self._values_left = self._paths_left = 0

    def field(self, name: str, value: Any) -> Any:
        self._text_left, self._values_left, self._paths_left = MAX_FIELD_TEXT, MAX_FIELD_VALUES, MAX_FIELD_PATHS
        return self._copy(value, name)

    def _copy(self, value: Any, path: str) -> Any:
        self._values_left -= 1
        self._paths_left -= len(path)
        try:
            return self._convert(value, path)
        except Exception:  # an application's mapping, property or subclass can raise anything
            return self._opaque(value, path)

    def _convert(self, value: Any, path: str) -> Any:
        kind = type(value)  # the exact types first, since the tests below are slow
        if kind is str:
            return self._text(value, MAX_TEXT, path)
        if kind is dict:
            return self._nested(self._map, value, value.items(), path)
        if kind is list or kind is tuple:
            return self._nested(self._sample if len(value) > MAX_FIELD_VALUES else self._list, value, value, path)
        if value is None or kind is bool or (kind is int and abs(value) < 2**63) or (kind is float and isfinite(value)):
            return value
        if (inner := unwrapped(value)) is not value:
            return self._copy(inner, path)
        if isinstance(value, str):
            return self._text(str.__str__(value), MAX_TEXT, path)
        if isinstance(value, int):
            return self._integer(int.__index__(value), path)
        if isinstance(value, float):
            number = float.__float__(value)
            return number if isfinite(number) else self._stand_in(str(Decimal(number)), "double", path)
        if isinstance(value, Mapping):
            return self._nested(self._map, value, value.items(), path)
        if is_named_tuple(value):  # a field's name may be the only sign that its value is a secret
            self.inexact[path] = "keys"
            return self._nested(self._map, value, for_copying(value).items(), path)
        if isinstance(value, list | tuple | deque | Set):
            if isinstance(value, Set):
                self.inexact[path] = "set"
            return self._nested(self._list, value, value, path)
        return self._other(value, path)

    def _other(self, value: Any, path: str) -> Any:
        if isinstance(value, bytes | bytearray):
            # Log only the length: a secret in encoded bytes would not be detected.
            self.inexact[path] = "bytes"
            return f"[{len(value)} bytes]"
        if isinstance(value, date | time) and value == value:  # pandas' `NaT` is a date that equals nothing
            return self._stand_in(value.isoformat(), "timestamp" if hasattr(value, "timestamp") else "text", path)
        if isinstance(value, timedelta):
            return self._stand_in(f"{value.total_seconds()}s", "duration", path)
        if isinstance(value, Decimal):
            return self._stand_in(str(value), "decimal", path)
        read = plain(value)  # as a policy reads it
        if name := column_name(value):
            self.inexact[path], read = "keys", {name: read}
        if type(read) is str:
            return self._stand_in(read, "text", path)
        if type(read) is dict:
            return self._nested(self._map, value, self._named_fields(value, read, path), path)
        if type(read) is list:
            return self._nested(self._sample if len(read) > MAX_FIELD_VALUES else self._list, value, read, path)
        if isinstance(read, DecimalFloat):
            return self._stand_in(repr(read), "decimal", path)
        if isinstance(read, Timestamp | Duration):
            return self._other(read.export(), path)
        return self._convert(read, path) if type(read) in SCALARS else self._opaque(value, path)

    def _named_fields(self, record: Any, fields: dict[str, Any], path: str) -> list[tuple[str, Any]]:
        """A model's fields, each once under its name. Aliases, which a policy can also read, are noted separately."""
        aliases = model_aliases(record)
        for name, alias in aliases.items():
            self.inexact[path] = "keys"
            self.aliases.add((alias, name))
        return [(key, item) for key, item in fields.items() if key in aliases or key not in aliases.values()]

    def _opaque(self, value: Any, path: str) -> str:
        self.inexact[path] = "object"
        return f"[{_type_name(value)}]"

    def _stand_in(self, text: str, kind: str, path: str) -> str:
        self.inexact[path] = kind
        return self._text(text, MAX_TEXT, path)

    def _integer(self, number: int, path: str) -> int | str:
        if -(2**63) <= number < 2**64:
            return number
        if number.bit_length() > MAX_INT_BITS:
            self.cut.append(path)
            return CUT
        return self._stand_in(str(number), "int", path)

    def _text(self, text: str, limit: int, path: str) -> str:
        limit = max(min(limit, self._text_left), MAX_KEY)
        too_long = len(text) > limit
        text = text[:limit]
        self._text_left -= len(text)
        if not text.isascii() and (valid := text.encode(errors="replace").decode()) != text:
            self.inexact[path] = "surrogate"
            text = valid
        if too_long:
            self.cut.append(path)
            return self._shorten(text, path) + CUT
        return text

    def _nested(self, copy: Callable[[Any, str], Any], value: Any, parts: Any, path: str) -> Any:
        if id(value) in self._parents:
            self.inexact[path] = "cycle"
            return "[cycle]"
        if len(self._parents) >= MAX_DEPTH:
            self.dropped_members = True
            self.cut.append(path)
            return CUT
        self._parents.append(id(value))
        try:
            return copy(parts, path)
        finally:
            self._parents.pop()

    def _is_full(self, path: str, kept: int) -> bool:
        # Top-level items have their own allowance, so that one large argument cannot push the others out.
        if kept < _QUICK_VALUES and len(self._parents) == 1:
            return False
        if self._values_left > 0 and self._text_left > -MAX_FIELD_TEXT and self._paths_left > 0:
            return False
        self.dropped_members = True
        self.cut.append(path)
        return True

    def _list(self, items: Iterable[Any], path: str) -> list[Any]:
        copy: list[Any] = []
        for index, item in enumerate(items):
            if self._is_full(path, len(copy)):
                break
            copy.append(self._copy(item, f"{path}[{index}]"))
        return copy

    def _sample(self, items: Iterable[Any], path: str) -> list[Any]:
        spared = max(0, self._values_left - SAMPLE_VALUES)
        self._values_left -= spared
        copy = self._list(items, path)
        self._values_left += spared
        return copy

    def _map(self, pairs: Iterable[tuple[Any, Any]], path: str) -> dict[str, Any]:
        copy: dict[str, Any] = {}
        for key, item in pairs:
            if self._is_full(path, len(copy)):
                break
            name = self._key(key, path)
            if name in copy:
                self.inexact[path] = "keys"
                name = f"{name} ({len(copy)})"
            copy[name] = self._copy(item, child_path(path, name))
        return copy

    def _key(self, key: Any, path: str) -> str:
        if isinstance(key, str):
            return self._text(str.__str__(key), MAX_KEY, path)
        self.inexact[path] = "keys"
        # Keep the key's text: it may be the only sign that the value is a secret, as with a header's name.
        if isinstance(key, bytes):
            return self._text(bytes.decode(key, errors="replace"), MAX_KEY, path)
        if isinstance(key, Enum):
            return self._key(key.value, path)
        simple = key is None or type(key) in (bool, float) or (type(key) is int and key.bit_length() <= 64)
        return str(key) if simple else f"[{_type_name(key)}]"


def _type_name(value: Any) -> str:
    name: str = type.__dict__["__name__"].__get__(type(value))  # a metaclass cannot intercept this
    return name[:MAX_KEY]
