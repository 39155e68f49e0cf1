"""How each class of Python object is read. Other libraries' classes are looked up in `sys.modules`, never imported."""

import dataclasses
import sys
from array import array
from collections import UserString
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping, Sequence, Set, ValuesView
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from numbers import Rational
from operator import attrgetter
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any

from guardrails.cel.runtime.decimals import DECIMAL, DecimalFloat
from guardrails.cel.runtime.frame import MAX_WORK
from guardrails.cel.runtime.values import Duration, Timestamp

Reader = Callable[[Any], Any]
"""Converts the top level of an object. The result may be another object that needs reading."""

MAX_CACHED_CLASSES = 16_384
_DATABASE_ROWS = ("sqlite3:Row", "sqlalchemy.engine:Row")


def is_one_of(cls: type, *names: str) -> bool:
    """Whether `cls` derives from one of the classes named `module:Class`."""
    places = (name.split(":") for name in names)
    return any(issubclass(cls, getattr(sys.modules.get(module), name, ())) for module, name in places)


_WRAPPER_READERS = _member_value, _root, _version_1_root = [attrgetter(name) for name in ("value", "root", "__root__")]


def unwrapped(value: Any) -> Any:
    """The object inside an enum member or a pydantic root model. Any other value is returned as it is."""
    cls: type = type(value)
    return read(value) if (read := reader_for(cls)) and read in _WRAPPER_READERS else value


def _decimal(number: Decimal) -> Any:
    is_small_whole = number.is_finite() and number.adjusted() < 30 and number == number.to_integral_value()
    return int(number) if is_small_whole else DecimalFloat(number)


def _check_size(size: int) -> None:
    """A range or a broadcast array can have more items than would fit in memory."""
    if size > MAX_WORK:
        raise OverflowError


def _items(items: Any) -> list[Any]:
    _check_size(len(items))
    return list(items)


def _labelled(labels: Iterable[Any], values: Iterable[Any]) -> dict[Any, Any]:
    """A map of the values. A label that is repeated, as in the result of a join, gets a list of its values."""
    labels, values = list(labels), list(values)
    if len(fields := dict(zip(labels, values, strict=True))) == len(labels):
        return fields
    groups: dict[Any, list[Any]] = {}
    for label, value in zip(labels, values, strict=True):
        groups.setdefault(label, []).append(value)
    return {label: group if len(group) > 1 else group[0] for label, group in groups.items()}


def _numpy_scalar(value: Any) -> Any:
    kind = value.dtype.kind
    if kind in "mM":  # `item` gives a bare count for a finer unit
        return value.astype(f"{kind}8[us]").item()
    if kind == "f":  # `item` would turn a float32's 0.1 into 0.10000000149
        return Decimal(str(value)) if value.itemsize > 8 else float(str(value))
    return {name: value[name] for name in value.dtype.names} if value.dtype.names else value.item()


def _numpy_array(values: Any) -> Any:
    _check_size(values.size)
    if values.dtype.kind in "biuUSO" or values.dtype == float:
        return values.tolist()
    return list(values) if values.ndim else values[()]


def _pandas_labels(index: Any) -> list[Any]:
    return [label if type(label) in (str, int) else " ".join(map(str, _as_tuple(label))).strip() for label in index]


def _as_tuple(label: Any) -> tuple[Any, ...]:
    return label if isinstance(label, tuple) else (label,)


def _only_counts(index: Any) -> bool:
    return index.name is None and type(index).__name__ == "RangeIndex"


def _data_frame(frame: Any) -> list[dict[Any, Any]]:
    _check_size(frame.size)
    frame = frame if _only_counts(frame.index) else frame.reset_index(allow_duplicates=True)
    labels = _pandas_labels(frame.columns)
    return [_labelled(labels, row) for row in frame.itertuples(index=False, name=None)]


def _series(series: Any) -> Any:
    return list(series) if _only_counts(series.index) else _labelled(_pandas_labels(series.index), series)


# The first match wins, and these come before `_STANDARD`: pandas' `NaT` is a `datetime`, and a row is a sequence.
_FOREIGN: list[tuple[tuple[str, ...], Reader]] = [
    (("uuid:UUID", "pydantic.networks:AnyUrl", "pydantic_core:Url"), str),
    (("numpy:generic",), _numpy_scalar),
    (("numpy:ndarray",), _numpy_array),
    (("pandas:DataFrame",), _data_frame),
    (("pandas:Series",), _series),
    (("pandas:Index", "pandas.api.extensions:ExtensionArray"), _items),
    (("pandas._libs.missing:NAType", "pandas._libs.tslibs.nattype:NaTType"), lambda missing: None),
    (("sqlite3:Row",), lambda row: _labelled(row.keys(), row)),
    (("sqlalchemy.engine:Row",), lambda row: _labelled(row._fields, row)),
]
_STANDARD: list[tuple[Any, Reader]] = [
    (Enum, _member_value),
    (str, lambda text: str.__getitem__(text, slice(None))),  # `str(text)` would run the subclass's `__str__`
    (int, int.__int__),
    (float, float.__float__),
    (bytes | bytearray | memoryview, bytes),
    (Decimal, _decimal),
    (Rational, lambda ratio: DECIMAL.divide(int(ratio.numerator), int(ratio.denominator))),
    (datetime, Timestamp.of),
    (date, lambda day: Timestamp.of(datetime.combine(day, time()))),
    (timedelta, lambda span: Duration(span // timedelta(microseconds=1) * 1000)),
    (time | PurePath | IPv4Address | IPv6Address | IPv4Network | IPv6Network | UserString, str),
    (Mapping, lambda mapping: dict(mapping.items())),
    (Sequence | Set | ValuesView | array, _items),
]


class Record:
    """Reads the instances of a class that has named fields."""

    def __init__(
        self,
        fields: Callable[[Any], dict[str, Any]],
        aliases: dict[str, str] | None = None,
        excluded: Iterable[str] = (),
    ) -> None:
        self.fields = fields
        """Gives every field, under its name."""
        self.aliases = {name: alias for name, alias in (aliases or {}).items() if alias not in (None, name)}
        self.excluded = frozenset(excluded)
        """The fields that the class leaves out when it is serialized."""

    def __call__(self, record: Any) -> dict[str, Any]:
        # Both names can be read: a tool's schema uses a field's alias, while Python code uses its name.
        fields = self.fields(record)
        return fields | {alias: fields[name] for name, alias in self.aliases.items()}

    def copy(self, read: dict[str, Any]) -> dict[str, Any]:
        """From what a call of this reader gave: each field that is not excluded, once, under its alias."""
        excluded = {self.aliases.get(name, name) for name in self.excluded}
        return {key: value for key, value in read.items() if key not in self.aliases and key not in excluded}


def _attributes(names: Iterable[str]) -> Callable[[Any], dict[str, Any]]:
    names = list(names)
    return lambda record: {name: getattr(record, name) for name in names}


def _record_reader(cls: Any) -> Reader | None:
    if getattr(cls, "__pydantic_root_model__", False) is True:
        return _root
    if is_one_of(cls, "pydantic.main:BaseModel"):
        computed, fields = _attributes(cls.model_computed_fields), cls.model_fields.items()
        aliases = {name: field.alias for name, field in fields}
        return Record(lambda model: dict(model) | computed(model), aliases, [n for n, field in fields if field.exclude])
    if is_one_of(cls, "pydantic.v1.main:BaseModel"):
        if cls.__custom_root_type__:
            return _version_1_root
        fields = cls.__fields__.items()
        excluded = [name for name, field in fields if field.field_info.exclude]
        return Record(lambda model: dict(vars(model)), {name: field.alias for name, field in fields}, excluded)
    if dataclasses.is_dataclass(cls):
        excluded = [name for name, field in getattr(cls, "__pydantic_fields__", {}).items() if field.exclude]
        return Record(_attributes(field.name for field in dataclasses.fields(cls)), excluded=excluded)
    if isinstance(fields := getattr(cls, "__attrs_attrs__", None), tuple):
        # Hosts send an attrs object as its `repr`.
        return Record(_attributes(each.name for each in fields), excluded=[f.name for f in fields if f.repr is False])
    if issubclass(cls, SimpleNamespace) or is_one_of(cls, "argparse:Namespace"):
        return Record(lambda space: dict(vars(space)))
    if is_one_of(type(mapper := getattr(cls, "__mapper__", None)), "sqlalchemy.orm:Mapper"):
        # Only the columns that are loaded, since reading any other would query the database.
        columns = mapper.columns.keys()  # type: ignore[union-attr]
        return Record(lambda entity: {name: vars(entity)[name] for name in columns if name in vars(entity)})
    return None


@lru_cache(maxsize=MAX_CACHED_CLASSES)
def reader_for(cls: type) -> Reader | None:
    """`None` for a class that is not data."""
    for names, read in _FOREIGN:
        if is_one_of(cls, *names):
            return read
    return next((read for base, read in _STANDARD if issubclass(cls, base)), None) or _record_reader(cls)


def is_named_tuple(value: Any) -> bool:
    return issubclass(type(value), tuple) and hasattr(type(value), "_fields")


def for_key(container: Any, key: Any) -> Any:
    """A named tuple is a list and a database row is a map, but either can be read by name and by position."""
    if isinstance(key, str):
        return dict(zip(container._fields, container, strict=True)) if is_named_tuple(container) else container
    is_foreign = type(container) is not dict and type(container) is not list
    return list(container) if is_foreign and is_one_of(type(container), *_DATABASE_ROWS) else container


def column_name(value: Any) -> str | None:
    """The name of a pandas `Series`, which may be the only sign that its items are secrets."""
    return value.name if is_one_of(type(value), "pandas:Series") and isinstance(value.name, str) else None


def secret_of(value: Any) -> Any:
    """The content of pydantic's `SecretStr` and the like, whose text is only a row of stars. Otherwise `None`."""
    return value.get_secret_value() if hasattr(type(value), "get_secret_value") else None


def stands_for_data(cls: type) -> bool:
    """Whether an instance only leads to its content, as a generator does, so that its text says nothing about it.

    This library's own placeholders, such as the one for a value that a log lacks, count too.
    """
    return issubclass(cls, Iterator | AsyncIterator | Awaitable) or cls.__module__.startswith("guardrails.")


def is_text(cls: type) -> bool:
    """Whether a class that is not data has a `__str__` of its own that stands for its value."""
    has_own: bool = cls.__str__ is not object.__str__  # type: ignore[comparison-overlap]
    return has_own and not stands_for_data(cls) and not hasattr(cls, "get_secret_value")
