"""Doubles that come from decimals, and keep their exact value."""

import math
import operator
from collections.abc import Callable
from decimal import ROUND_05UP, Context, Decimal
from typing import Any

DECIMAL = Context(prec=60, rounding=ROUND_05UP, traps=[])
"""This rounding never ends an inexact result in 0, so the result stays on the right side of any shorter number."""


def as_decimal(number: float) -> Decimal:
    """The number as it is written: the double 0.1 gives one tenth."""
    return Decimal(number if isinstance(number, int) else repr(number))


class DecimalFloat(float):
    """A double on which arithmetic is done in decimal, so that sums of money have no binary rounding errors."""

    __slots__ = ()

    def __new__(cls, number: Any) -> "DecimalFloat":
        rounded = float.__new__(DecimalFloat, number)
        if isinstance(number, float) or not math.isfinite(rounded) or Decimal(repr(rounded)) == number:
            return rounded
        long = float.__new__(LongDecimal, rounded)
        long.exact = Decimal(number)
        return long


def _exactly(operate: Callable[[Any, Any], Any]) -> Any:
    def method(self: "LongDecimal", other: Any) -> Any:
        if not isinstance(other, int | float):
            return NotImplemented
        is_nan = isinstance(other, float) and math.isnan(other)
        return operate(float(self), other) if is_nan else operate(self.exact, as_decimal(other))

    return method


class LongDecimal(DecimalFloat):
    """A `DecimalFloat` with more digits than a double holds. It compares, sorts, rounds and prints by all of them."""

    __slots__ = ("exact",)
    exact: Decimal

    __eq__, __ne__ = _exactly(operator.eq), _exactly(operator.ne)
    __lt__, __le__, __gt__, __ge__ = map(_exactly, (operator.lt, operator.le, operator.gt, operator.ge))

    def __hash__(self) -> int:
        return hash(self.exact)

    def __repr__(self) -> str:
        return str(self.exact)

    def __bool__(self) -> bool:
        return True

    def __neg__(self) -> float:
        return DecimalFloat(self.exact.copy_negate())

    def __abs__(self) -> float:
        return DecimalFloat(self.exact.copy_abs())

    def __trunc__(self) -> int:
        return int(self.exact)

    __int__ = __trunc__

    def __floor__(self) -> int:
        return math.floor(self.exact)

    def __ceil__(self) -> int:
        return math.ceil(self.exact)

    def is_integer(self) -> bool:
        return self.exact == self.exact.to_integral_value()
