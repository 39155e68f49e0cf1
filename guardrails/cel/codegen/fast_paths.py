"""Inline code for the most common operators on the most common exact types.

Each template gives the same result as the overload, and falls back to `SLOW`, the general call, in every other case.
`A1` and `B1` evaluate the operands, so both must always run; `A` and `B` reuse those values. `R` is a scratch variable.
"""

from collections.abc import Sequence
from typing import Any

from guardrails.cel.check.types import UNKNOWN
from guardrails.cel.library.regex import required_start
from guardrails.cel.runtime.values import INT_MAX, INT_MIN

GLOBALS = {
    "sized": frozenset({str, list, dict, bytes}),
    "simple": frozenset({str, int, bool, float}),
    "only_strings": frozenset({str}).issuperset,
}

_BOTH_STRINGS = "type(A1) is type(B1) is str"
_FIXED = {
    "!_": "not A if type(A1) is bool else SLOW",
    "size": "len(A) if type(A1) in sized else SLOW",
    ".size": "len(A) if type(A1) in sized else SLOW",
    ".lowerAscii": "A.lower() if type(A1) is str and len(A) < 512 and A.isascii() else SLOW",
}
_FIXED_BINARY = {
    ".startsWith": f"A.startswith(B) if {_BOTH_STRINGS} else SLOW",
    ".endsWith": f"A.endswith(B) if {_BOTH_STRINGS} else SLOW",
    ".contains": f"B in A if {_BOTH_STRINGS} and len(A) < 512 else SLOW",
    "_%_": f"A % B if type(A1) is type(B1) is int and {INT_MAX} >= A >= 0 < B else SLOW",
    "_/_": f"A // B if type(A1) is type(B1) is int and {INT_MAX} >= A >= 0 < B else SLOW",
    "_[_]": "A[B] if (type(A1) is list) & (type(B1) is int) and 0 <= B < len(A)"
    " or type(A) is dict and type(B) is str and B in A else SLOW",
    **{
        f"_{operator}_": f"R if type(A1) is type(B1) is int and {INT_MIN} <= (R := A {operator} B) <= {INT_MAX}"
        f" else A {operator} B if type(A) is type(B) is float else SLOW"
        for operator in "+-*"
    },
}
_FIXED_BINARY["_+_"] = _FIXED_BINARY["_+_"].replace(
    "is float else", "is float or type(A) is type(B) is str and len(A) + len(B) < 512 else"
)


def fast_path(name: str, constants: Sequence[Any]) -> tuple[str, Any] | None:
    """Return the inline template for a call and the value for its `C`, or `None` if there is no fast path.

    `constants` has each operand's value, or `UNKNOWN` if the operand is not a constant.
    """
    if len(constants) == 1:
        return (_FIXED[name], None) if name in _FIXED else None
    if len(constants) != 2:
        return None
    if name in ("matches", ".matches") and type(constants[1]) is str and (start := required_start(constants[1])):
        return "False if type(A1) is str and not A.startswith(C) else SLOW", start
    if name == "_in_":
        return _membership(constants[1])
    if name in ("_<_", "_<=_", "_>_", "_>=_", "_==_", "_!=_"):
        return _comparison(name.strip("_"), *constants), None
    return (_FIXED_BINARY[name], None) if name in _FIXED_BINARY else None


def _is_exact_number(value: Any) -> bool:
    """Whether comparing with it gives the same answer before and after an int is rounded to a double."""
    return type(value) in (int, float) and abs(value) < 2**53


def _comparison(operator: str, left: Any, right: Any) -> str:
    constant, side = (right, "A") if right is not UNKNOWN else (left, "B")
    if _is_exact_number(constant):
        guard = f"type({side}1) is int or type({side}) is float and {side} == {side}"
    elif type(constant) in (str, bool):
        guard = f"type({side}1) is {type(constant).__name__}"
    elif operator in ("==", "!="):
        guard = f"{side}1 is None or type({side}) in simple" if constant is None else "type(A1) is type(B1) in simple"
    else:
        guard = "type(A1) is type(B1) is int or type(A) is type(B) is float and A == A and B == B"
    return f"A {operator} B if {guard} else SLOW"


def _membership(items: Any) -> tuple[str, Any]:
    if type(items) in (list, dict):
        if all(type(item) is str for item in items):
            return "A in C if type(A1) is str else SLOW", frozenset(items)
        if all(map(_is_exact_number, items)):
            return "A in C if type(A1) is int or type(A) is float else SLOW", frozenset(items)
    in_map = "(type(A1) is str) & (type(B1) is dict) and B.get(A) is not None"
    in_strings = "type(A) is str and type(B) is list and len(B) < 32 and only_strings(map(type, B))"
    return f"True if {in_map} else A in B if {in_strings} else SLOW", None
