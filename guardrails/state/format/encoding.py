"""Encoding plain data as ASCII JSON. A value that JSON cannot hold becomes an object with one `$type` key."""

import hashlib
import json
import math
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

_LARGEST_PLAIN_INT = 2**64
_LARGEST_FLOAT_EXPONENT = 308
_SURROGATE = re.compile("[\ud800-\udfff]")
_IN_ORDER = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_SORTED = json.JSONEncoder(separators=(",", ":"), check_circular=False, sort_keys=True).encode


def encode(value: Any) -> str:
    """Text that `decode` turns back into `value`, with tuples as lists."""
    return _dump(value, unify=False)


def canonical(value: Any) -> str:
    """Like `encode`, but equal values give equal text: 1 and 1.0, maps in any order, an instant in any zone."""
    return _dump(value, unify=True)


def decode(text: str) -> Any:
    return json.loads(text, object_hook=_untag)


def fingerprint(value: Any) -> str:
    """A digest that is the same for equal plain data, whatever the order of keys."""
    return hashlib.sha256(canonical(value).encode()).hexdigest()


def _dump(value: Any, unify: bool) -> str:
    try:
        return (_SORTED if unify else _IN_ORDER)(_tag(value, unify))
    except RecursionError:
        raise ValueError("the value is nested too deeply to be stored") from None
    except OverflowError:
        raise ValueError("the value holds a time that is out of range") from None


def _tag(value: Any, unify: bool) -> Any:
    if isinstance(value, str):
        # JSON would combine two adjacent lone surrogates into one character.
        return value if _is_unicode(value) else {"$str": value.encode("utf-8", "surrogatepass").hex()}
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float | Decimal):
        return _tag_number(_simplest(value) if unify else value)
    if isinstance(value, list | tuple):
        return [_tag(item, unify) for item in value]
    if isinstance(value, dict):
        if all(isinstance(key, str) and not key.startswith("$") and _is_unicode(key) for key in value):
            return {key: _tag(item, unify) for key, item in value.items()}
        pairs = [[_tag(key, unify), _tag(item, unify)] for key, item in value.items()]
        return {"$map": sorted(pairs, key=lambda pair: _SORTED(pair[0])) if unify else pairs}
    if isinstance(value, bytes | bytearray):
        return {"$bytes": value.hex()}
    if isinstance(value, datetime):
        return {"$datetime": (value.astimezone(UTC) if unify and value.tzinfo else value).isoformat()}
    if isinstance(value, date | time):
        return {"$date" if isinstance(value, date) else "$time": value.isoformat()}
    if isinstance(value, timedelta):
        return {"$duration": [value.days, value.seconds, value.microseconds]}
    raise ValueError(f"a value of type `{type(value).__name__}` cannot be stored")


def _is_unicode(text: str) -> bool:
    return text.isascii() or not _SURROGATE.search(text)


def _simplest(number: int | float | Decimal) -> int | float | Decimal:
    if isinstance(number, float):
        return int(number) if number.is_integer() else number
    if isinstance(number, Decimal) and number.is_finite() and number.adjusted() <= _LARGEST_FLOAT_EXPONENT:
        if number == number.to_integral_value():
            return int(number)
        if Decimal(repr(float(number))) == number:
            return float(number)
    return number


def _tag_number(number: int | float | Decimal) -> Any:
    if isinstance(number, int):
        return number if abs(number) <= _LARGEST_PLAIN_INT else {"$int": hex(number)}
    if isinstance(number, float):
        return number if math.isfinite(number) else {"$float": repr(float(number))}
    return {"$decimal": str(number)}


def _as_key(value: Any) -> Any:
    return tuple(map(_as_key, value)) if isinstance(value, list) else value


_READERS: dict[str, Callable[[Any], Any]] = {
    "$str": lambda digits: bytes.fromhex(digits).decode("utf-8", "surrogatepass"),
    "$int": lambda digits: int(digits, 16),
    "$float": float,
    "$decimal": Decimal,
    "$bytes": bytes.fromhex,
    "$map": lambda pairs: {_as_key(key): item for key, item in pairs},
    "$datetime": datetime.fromisoformat,
    "$date": date.fromisoformat,
    "$time": time.fromisoformat,
    "$duration": lambda parts: timedelta(*parts),
}


def _untag(fields: dict[str, Any]) -> Any:
    if len(fields) == 1:
        [(tag, content)] = fields.items()
        if tag in _READERS:
            return _READERS[tag](content)
    return fields
