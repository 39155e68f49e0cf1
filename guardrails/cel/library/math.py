"""The math extension."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from guardrails.cel.errors import CelError
from guardrails.cel.library.lists import extreme
from guardrails.cel.overloads import Library
from guardrails.cel.runtime.frame import Frame
from guardrails.cel.runtime.interop import kind_of
from guardrails.cel.runtime.values import INT_MAX, NUMBERS, UINT_MAX, UInt, checked_int

library = Library()


def _extreme(pick: Callable[..., Any], frame: Frame, *arguments: Any) -> Any:
    if len(arguments) == 2 and type(arguments[0]) is type(arguments[1]) is int:
        return pick(arguments)
    numbers = arguments[0] if len(arguments) == 1 and type(arguments[0]) is list else list(arguments)
    if not set(map(kind_of, numbers)) <= NUMBERS:
        raise CelError("every value must be a number")
    return extreme(pick, frame, numbers)


def _rounded(to_integer: Callable[[float], float], value: float) -> float:
    return math.copysign(to_integer(value), value) if math.isfinite(value) else value


def _half_away_from_zero(value: float) -> float:
    whole = math.trunc(value)
    return whole + math.copysign(1, value) if value != whole and abs(value) >= abs(whole) + 0.5 else whole


def _shift(move: Callable[[int, int], int], value: int, bits: int) -> int:
    if bits < 0:
        raise CelError("the shift is negative")
    moved = move(value & UINT_MAX, min(bits, 64)) & UINT_MAX
    return UInt(moved) if type(value) is UInt else moved - (UINT_MAX + 1) * (moved > INT_MAX)


def _bitwise(combine: Callable[[int, int], int], left: int, right: int) -> int:
    return type(left)(combine(left, right))


for _name, _pick in {"greatest": max, "least": min}.items():
    library.add(f"math.{_name}(dyn, dyn) -> dyn", partial(_extreme, _pick), takes_frame=True, variadic=True)
_ROUNDINGS: dict[str, Callable[[float], float]] = {
    "ceil": math.ceil,
    "floor": math.floor,
    "trunc": math.trunc,
    "round": _half_away_from_zero,
}
for _name, _to_integer in _ROUNDINGS.items():
    library.add(f"math.{_name}(double) -> double", partial(_rounded, _to_integer))
for _kind in ("int", "uint"):
    for _name, _combine in {"And": operator.and_, "Or": operator.or_, "Xor": operator.xor}.items():
        library.add(f"math.bit{_name}({_kind}, {_kind}) -> {_kind}", partial(_bitwise, _combine))
    library.add(f"math.bitShiftLeft({_kind}, int) -> {_kind}", partial(_shift, operator.lshift))
    library.add(f"math.bitShiftRight({_kind}, int) -> {_kind}", partial(_shift, operator.rshift))
for _kind in ("int", "uint", "double"):
    library.add(f"math.sign({_kind}) -> {_kind}", lambda x: x if x != x else type(x)((x > 0) - (x < 0)))
library.add("math.bitNot(int) -> int", operator.invert)
library.add("math.bitNot(uint) -> uint", lambda value: UInt(value ^ UINT_MAX))
library.add("math.abs(int) -> int", lambda value: checked_int(abs(value)))
library.add("math.abs(uint) -> uint", UInt)
library.add("math.abs(double) -> double", abs)
library.add("math.sqrt(int|uint|double) -> double", lambda value: math.nan if value < 0 else math.sqrt(value))
library.add("math.isNaN(double) -> bool", math.isnan)
library.add("math.isInf(double) -> bool", math.isinf)
library.add("math.isFinite(double) -> bool", math.isfinite)
