"""Arithmetic, comparison, membership and indexing."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from guardrails.cel.errors import CelError
from guardrails.cel.overloads import Library
from guardrails.cel.runtime.comparison import ABSENT, comparable_numbers, equal, find, in_list, in_map, is_present
from guardrails.cel.runtime.decimals import DECIMAL, DecimalFloat, LongDecimal, as_decimal
from guardrails.cel.runtime.dispatch import MismatchError
from guardrails.cel.runtime.frame import Frame
from guardrails.cel.runtime.interop import readable
from guardrails.cel.runtime.objects import for_key
from guardrails.cel.runtime.values import INT_MIN, NOTHING, Optional, UInt, checked_int, checked_uint

library = Library()
_Binary = Callable[[Any, Any], Any]


def truncated_quotient(left: int, right: int) -> int:
    if right == 0:
        raise CelError("division by zero")
    quotient = abs(left) // abs(right)
    return quotient if (left < 0) == (right < 0) else -quotient


def _remainder(left: int, right: int) -> int:
    if left == INT_MIN and right == -1:
        raise CelError("the result does not fit in an int")
    return left - right * truncated_quotient(left, right)


def _on_integers(check: Callable[[int], int], operate: _Binary, left: int, right: int) -> int:
    return check(operate(left, right))


def _on_doubles(operate: _Binary, in_decimal: _Binary, left: float, right: float) -> Any:
    if isinstance(left, DecimalFloat) or isinstance(right, DecimalFloat):
        return DecimalFloat(in_decimal(as_decimal(left), as_decimal(right)))
    return operate(left, right)


def _divide_doubles(frame: Frame, left: float, right: float) -> float:
    if right and LongDecimal in (type(left), type(right)):
        return DecimalFloat(DECIMAL.divide(as_decimal(left), as_decimal(right)))
    if right:
        return left / right
    if frame.strict and (isinstance(left, DecimalFloat) or isinstance(right, DecimalFloat)):
        raise CelError("division by zero")
    return left * math.copysign(math.inf, right)


_INTEGER_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": truncated_quotient, "%": _remainder}
for _symbol, _operate in _INTEGER_OPERATORS.items():
    library.add(f"_{_symbol}_(int, int) -> int", partial(_on_integers, checked_int, _operate))
    library.add(f"_{_symbol}_(uint, uint) -> uint", partial(_on_integers, checked_uint, _operate))
for _symbol, _in_decimal in {"+": DECIMAL.add, "-": DECIMAL.subtract, "*": DECIMAL.multiply}.items():
    library.add(
        f"_{_symbol}_(double, double) -> double", partial(_on_doubles, _INTEGER_OPERATORS[_symbol], _in_decimal)
    )
library.add("_/_(double, double) -> double", _divide_doubles, takes_frame=True)
library.add("-_(int) -> int", lambda value: checked_int(-value))
library.add("-_(double) -> double", operator.neg)
library.add("!_(bool) -> bool", operator.not_)


@library.define("_+_(string, string) -> string", "_+_(bytes, bytes) -> bytes", takes_frame=True)
def _join_texts(frame: Frame, left: Any, right: Any) -> Any:
    frame.spend_on_text(len(left) + len(right))
    return left + right


@library.define("_+_(list[T], list[T]) -> list[T]", takes_frame=True)
def _join_lists(frame: Frame, left: list[Any], right: list[Any]) -> list[Any]:
    frame.spend(len(left) + len(right))
    return left + right


def _order_numbers(compare: _Binary, frame: Frame, left: float, right: float) -> Any:
    if frame.strict and (left != left or right != right):
        raise CelError("NaN has no order")
    return compare(*comparable_numbers(left, right))


def _order_times(compare: _Binary, left: Any, right: Any) -> Any:
    return compare(left.value, right.value)


for _symbol, _compare in {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}.items():
    _signature = f"_{_symbol}_(int|uint|double, int|uint|double) -> bool"
    library.add(_signature, partial(_order_numbers, _compare), takes_frame=True)
    for _kind in ("string", "bytes", "bool"):
        library.add(f"_{_symbol}_({_kind}, {_kind}) -> bool", _compare)
    for _kind in ("timestamp", "duration"):
        library.add(f"_{_symbol}_({_kind}, {_kind}) -> bool", partial(_order_times, _compare))

library.add("_==_(dyn, dyn) -> bool", equal, takes_frame=True)
library.add("_!=_(dyn, dyn) -> bool", lambda frame, left, right: not equal(frame, left, right), takes_frame=True)
library.add("_in_(dyn, list) -> bool", in_list, takes_frame=True)
library.add("_in_(dyn, map) -> bool", in_map, takes_frame=True)
library.add("size|.size(string|bytes|list|map) -> int", len)


def _item(container: Any, key: Any) -> Any:
    if type(container) is dict:
        return find(container, key)
    if type(container) is not list or type(key) not in (int, UInt, float, DecimalFloat, LongDecimal):
        raise MismatchError
    if isinstance(key, float) and not key.is_integer():
        raise CelError("an index must be a whole number")
    return container[int(key)] if 0 <= key < len(container) else ABSENT


@library.define("_[_](list[T], int|uint|double) -> T", "_[_](map[K,V], dyn) -> V")
def _index(container: Any, key: Any) -> Any:
    if (found := _item(container, key)) is ABSENT:
        raise CelError("the key is missing" if type(container) is dict else "the index is out of range")
    return found


@library.define(
    "_[?_](list[T], int|uint|double) -> optional_type[T]",
    "_[?_](map[K,V], dyn) -> optional_type[V]",
    "_[?_]|_[_](optional_type, dyn) -> optional_type",
    takes_frame=True,
)
def _index_optionally(frame: Frame, container: Any, key: Any) -> Any:
    if container is NOTHING:
        return NOTHING
    found = _item(readable(for_key(container.value, key)) if type(container) is Optional else container, key)
    return Optional(found) if is_present(frame, key, found) else NOTHING
