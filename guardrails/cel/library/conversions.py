"""Conversions between kinds, and base64."""

import base64
import math
import re
from decimal import Decimal
from typing import Any

from guardrails.cel.errors import CelError
from guardrails.cel.overloads import Library
from guardrails.cel.runtime.decimals import LongDecimal
from guardrails.cel.runtime.values import KINDS, UInt, checked_int, checked_uint, type_named

library = Library()
_INTEGER = re.compile(r"[+-]?[0-9]{1,64}")
_DOUBLE = re.compile(r"[+-]?(?:(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:e[+-]?[0-9]++)?|inf|infinity|nan)", re.IGNORECASE)
_BOOLS = dict.fromkeys(("1", "t", "true", "TRUE", "True"), True) | dict.fromkeys(
    ("0", "f", "false", "FALSE", "False"), False
)


def _truncate(value: Any) -> int:
    if type(value) is str and not _INTEGER.fullmatch(value):
        raise CelError("the text is not an integer")
    if isinstance(value, float) and not -(2.0**63) < value < math.inf:
        raise CelError("the number is out of range")
    return int(value)


@library.define("uint(int|uint|double|string) -> uint")
def _uint(value: Any) -> UInt:
    return checked_uint(-1 if isinstance(value, float) and value < 0 else _truncate(value))


@library.define("double(int|uint|double|string) -> double")
def _double(value: Any) -> float:
    if type(value) is str and not _DOUBLE.fullmatch(value):
        raise CelError("the text is not a number")
    return value if type(value) is LongDecimal else float(value)


@library.define("bool(string) -> bool")
def _bool(text: str) -> bool:
    if text not in _BOOLS:
        raise CelError("the text is not a bool")
    return _BOOLS[text]


@library.define("string(double) -> string")
def double_text(value: float) -> str:
    """Format with the fewest digits that parse back to `value`. A whole number has no `.0`."""
    if not math.isfinite(value):
        return "NaN" if value != value else "Infinity" if value > 0 else "-Infinity"
    return f"{Decimal(repr(value)):f}".removesuffix(".0") if 1e-6 <= abs(value) < 1e21 or not value else repr(value)


@library.define("string(bytes) -> string")
def _decode(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise CelError("the bytes are not UTF-8") from None


@library.define("base64.decode(string) -> bytes")
def _from_base64(text: str) -> bytes:
    try:
        return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        raise CelError("the text is not base64") from None


library.add("int(int|uint|double|string) -> int", lambda value: checked_int(_truncate(value)))
library.add("string(string|int|uint|timestamp|duration|net.IP|net.CIDR) -> string", str)
library.add("string(bool) -> string", lambda value: "true" if value else "false")
library.add("bool(bool) -> bool", bool)
library.add("bytes(bytes) -> bytes", bytes)
library.add("bytes(string) -> bytes", str.encode)
library.add("dyn(dyn) -> dyn", lambda value: value)
library.add("type(dyn) -> type", lambda value: type_named(KINDS[type(value)]))
library.add("base64.encode(bytes) -> string", lambda data: base64.b64encode(data).decode())
