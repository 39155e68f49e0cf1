"""Equality, membership and order, in the specification's form and in the strict form that policies use."""

from collections.abc import Iterable
from typing import Any

from guardrails.cel.errors import CelError
from guardrails.cel.runtime.decimals import LongDecimal
from guardrails.cel.runtime.dispatch import MismatchError
from guardrails.cel.runtime.frame import MAX_VALUE_DEPTH, TOO_DEEP, Frame
from guardrails.cel.runtime.interop import kind_of, readable
from guardrails.cel.runtime.values import KINDS, NOTHING, NUMBERS, UINT_MAX, BoolKey, Opaque

ABSENT: Any = object()
ORDERED = frozenset({"number", "bool", "string", "bytes", "timestamp", "duration"})
_STEPS_PER_PAIR = 6
_ONLY_STRINGS = frozenset({str})


def family(kind: str) -> str:
    """The comparison group of a kind. Only kinds in the same group can be compared with each other."""
    return "number" if kind in NUMBERS else kind


def comparable_numbers(left: Any, right: Any) -> tuple[Any, Any]:
    """Prepare two numbers for comparison. As in CEL, an integer compared with a double is converted to a double."""
    if isinstance(left, float) == isinstance(right, float) or not (abs(left) <= UINT_MAX + 1 >= abs(right)):
        return left, right
    return (left, right) if LongDecimal in (type(left), type(right)) else (float(left), float(right))


def equal(frame: Frame, left: Any, right: Any, depth: int = 0) -> bool:
    left, right = readable(left), readable(right)
    kind = family(KINDS[type(left)])
    if kind != family(KINDS[type(right)]):
        if not frame.strict or left is None or right is None:
            return False
        raise CelError(f"cannot compare {kind_of(left)} with {kind_of(right)} inside") if depth else MismatchError
    if kind == "number":
        left, right = comparable_numbers(left, right)
    elif kind == "optional_type":
        return left is right if left is NOTHING or right is NOTHING else equal(frame, left.value, right.value, depth)
    elif kind in ("list", "map"):
        if len(left) != len(right):
            return False
        if depth >= MAX_VALUE_DEPTH:
            raise CelError(TOO_DEEP)
        frame.spend(len(left) * _STEPS_PER_PAIR)
        pairs: Iterable[tuple[Any, Any]]
        pairs = zip(left, right, strict=True) if kind == "list" else ((left[key], find(right, key)) for key in left)
        return all(other is not ABSENT and equal(frame, one, other, depth + 1) for one, other in pairs)
    return bool(left == right)


def find(mapping: dict[Any, Any], key: Any) -> Any:
    """The value under `key`, or `ABSENT`."""
    key = readable(key)
    if type(key) is bool and BoolKey(key) in mapping:
        return mapping[BoolKey(key)]
    if type(key) is list or type(key) is dict or isinstance(key, Opaque):
        raise MismatchError
    value = mapping.get(key, ABSENT)
    # A dict treats `True` and `1` as the same key, so check which of them is really stored.
    if value is not ABSENT and key in (0, 1) and (type(key) is bool) != any(each is bool(key) for each in mapping):
        return ABSENT
    return value


def is_present(frame: Frame, key: Any, found: Any) -> bool:
    """Whether the value `found` under `key` counts as present (see `Frame.null_defaults`)."""
    return found is not ABSENT and not (found is None and key in frame.null_defaults)


def positions(frame: Frame, items: list[Any], value: Any) -> Iterable[int]:
    """Yield each index at which `value` occurs in `items`."""
    frame.spend(len(items) * _STEPS_PER_PAIR)
    value = readable(value)
    kind = family(KINDS[type(value)])
    for index, item in enumerate(items):
        if family(kind_of(item)) == kind and equal(frame, value, item, 1):
            yield index
    _require_same_kind(frame, value, items)


def in_list(frame: Frame, value: Any, items: list[Any]) -> bool:
    if type(value) is str and _ONLY_STRINGS.issuperset(map(type, items)):
        frame.spend(len(items))
        return value in items
    return any(True for _ in positions(frame, items, value))


def in_map(frame: Frame, key: Any, mapping: dict[Any, Any]) -> bool:
    if is_present(frame, key, find(mapping, key)):
        return True
    _require_same_kind(frame, key, mapping)
    return False


def _require_same_kind(frame: Frame, value: Any, items: Iterable[Any]) -> None:
    if not frame.strict or value is None:
        return
    kind, other = kind_of(value), None
    for item in items:
        if item is not None and family(other := kind_of(item)) == family(kind):
            return
    if other:
        raise CelError(f"cannot look for {kind} among items of kind {other}")


def sort_keys(frame: Frame, items: list[Any]) -> list[Any]:
    """Return a key for each item, such that Python sorts the keys in CEL's order."""
    frame.spend(len(items) * _STEPS_PER_PAIR)
    values = [readable(item) for item in items]
    families = {family(KINDS[cls]) for cls in set(map(type, values))}
    if len(families) > 1 or not families <= ORDERED:
        raise CelError("the items must all be of one kind that has an order")
    if any(value != value for value in values):
        raise CelError("NaN has no order")
    return [value.value if isinstance(value, Opaque) else value for value in values]
